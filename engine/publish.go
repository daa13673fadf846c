package engine

import (
	"github.com/gannetmq/gannet/codec"
	"github.com/gannetmq/gannet/queue"
)

// publish handles a message frame. It returns only errors that are fatal.
func (c *conn) publish(frame codec.Frame) error {
	l := c.loop
	if c.pacer == nil {
		c.pacer = new(pacer)
	}
	if offset := frame.Bare(); offset > 0 && c.takesBare(frame, offset) {
		if found, err := l.routes.Lookup(c.namespace, frame.Address()); err == nil && c.mayWrite(frame.Address(), found.Notes) {
			l.gathering.add(c, frame, offset, 0, found.Buckets)
			return nil
		}
	}

	var e codec.Envelope
	body, err := e.Parse(frame)
	if err != nil {
		return err
	}
	claim, err := c.claimOf(&e)
	if err != nil {
		return err
	}
	if e.Split {
		l.gathering.dispatch()
		return c.beginSplit(&e, claim, frame)
	}
	if len(body) > c.packetBytes {
		return codec.Errorf(codec.CodeProtocol, "a body of %d bytes was not split into packets of %d", len(body), c.packetBytes)
	}
	buckets, err := c.check(&e)
	if err == nil {
		err = c.checkBody(&e, body)
	}
	if err != nil || claim.persistent || e.Any || e.Token != 0 || e.AlsoBytes > 0 {
		l.gathering.dispatch()
		switch {
		case err != nil:
		case claim.persistent:
			err = c.propose(&e, claim.sequence, frame, body)
		default:
			c.publishAlone(&e, frame, body)
		}
		return c.conclude(claim, err)
	}
	l.gathering.add(c, frame, len(frame)-len(body), l.deadline(&e), buckets)
	if e.HeaderBytes > 0 {
		l.gathering.head = nil // the next body needs checking too
	}
	return nil
}

// takesBare is check for a bare message. When it says no, check says why.
func (c *conn) takesBare(frame codec.Frame, payloadOffset int) bool {
	return frame.Class().Streams() && len(frame)-payloadOffset <= c.largestPayload() && !c.loop.refusing
}

// largestPayload returns the largest payload that passes in one frame without question.
func (c *conn) largestPayload() int { return min(c.packetBytes, c.loop.config.MaxPayloadBytes) }

// check returns what a message's address matches, or the reason to refuse the
// message if its envelope gives one.
func (c *conn) check(e *codec.Envelope) ([]*bucket, error) {
	l := c.loop
	if l.refusing {
		return nil, errShuttingDown
	}
	if e.Class.Persistent() && l.port == nil {
		return nil, errNoStore
	}
	found, err := l.routes.Lookup(c.namespace, e.Address)
	if err != nil {
		return nil, err
	}
	if !c.mayWrite(e.Address, found.Notes) {
		return nil, c.deny("write", e.Address)
	}
	return found.Buckets, e.Check(l.config.MaxPayloadBytes)
}

// claim is what a publisher knows a message's answer by.
type claim struct {
	sequence   uint64
	token      uint32
	persistent bool
}

// conclude tells the publisher what became of a message, unless the store will, and passes on a fatal error.
func (c *conn) conclude(m claim, refusal error) error {
	l := c.loop
	switch {
	case refusal == nil:
		if m.token != 0 {
			c.answer(m.token, nil)
		}
	case coded(refusal).Code.Fatal():
		return refusal
	case m.persistent && coded(refusal).Code == codec.CodeForbidden:
		c.proposeDenied(m.sequence, refusal)
	case m.persistent:
		(*peer)(c).Refuse(codec.Refuse{Sequence: m.sequence, Count: 1, Failure: coded(refusal)})
	case m.token != 0:
		l.stats.Refused++
		c.answer(m.token, refusal)
	default:
		if l.stats.Refused++; c.refusedAt != l.now { // one says enough about a batch
			c.refusedAt = l.now
			c.answer(0, refusal)
		}
	}
	return nil
}

func (l *loop) deadline(e *codec.Envelope) queue.Time {
	if e.TTL == 0 {
		return 0
	}
	return l.now + e.TTL
}

// newMessages counts messages as published, and returns the first one's ID.
func (l *loop) newMessages(count int32) (firstID uint64) {
	firstID = l.nextID
	l.nextID += uint64(count)
	l.stats.Published += uint64(count)
	return firstID
}

// publishAlone routes a checked message that cannot be part of a longer run.
func (c *conn) publishAlone(e *codec.Envelope, frame codec.Frame, body []byte) {
	l := c.loop
	id, deadline, rewrite := l.newMessages(1), l.deadline(e), e.AlsoBytes > 0
	also, body := body[:e.AlsoBytes], body[e.AlsoBytes:]
	for range e.EachAddress(also) {
		if rewrite {
			l.rewritten = append(e.Append(l.rewritten[:0]), body...)
			frame = l.rewritten
		}
		run := queue.Run{Frames: frame, Count: 1, Class: e.Class, Deadline: deadline}
		l.route(&delivery{Run: run, source: c, id: id, largestBody: len(body)}, e.Any)
	}
}
