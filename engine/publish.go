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
		if found, err := l.routes.Lookup(c.namespace, frame.Address()); err == nil && c.passesAsItIs(frame.Address(), found) {
			l.gathering.add(c, frame, offset, 0, found)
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
	found, err := c.check(&e)
	if err == nil {
		err = c.checkBody(&e, body)
	}
	topic := found.Topic()
	alone := err != nil || claim.persistent || e.Any && found.Linked() || e.Token != 0 || e.AlsoBytes > 0 || found.Shapes() || e.Address.IsPrivate()
	if !alone && claim.request != 0 {
		err = c.checkRequest(&e, body)
		found, _ = l.routes.Lookup(c.namespace, e.Address) // as that may have looked up others
	}
	if !alone && err == nil {
		l.gathering.add(c, frame, len(frame)-len(body), l.deadline(&e), found)
		if e.HeaderBytes > 0 {
			l.gathering.head = nil // the next body needs checking too
		}
		return nil
	}

	if l.gathering.dispatch(); err == nil && (found.Shapes() || c.holdsAny(topic, &e, body)) {
		frame, body = c.shape(topic, &e, &claim, body)
	}
	if err == nil && claim.request != 0 {
		err = c.checkRequest(&e, body)
	}
	switch {
	case err != nil:
	case claim.persistent:
		err = c.propose(&e, claim.sequence, frame, body, topic, found.Policy)
	default:
		err = c.publishAlone(&e, frame, body)
	}
	return c.conclude(claim, err)
}

// takesBare is check for a bare message. When it says no, check says why.
func (c *conn) takesBare(frame codec.Frame, payloadOffset int) bool {
	return frame.Class().Streams() && len(frame)-payloadOffset <= c.largestPayload() && !c.loop.refusing
}

// largestPayload returns the largest payload that passes in one frame without question.
func (c *conn) largestPayload() int { return min(c.packetBytes, c.loop.config.MaxPayloadBytes) }

// check returns what a message's address matches, or the reason to refuse the
// message if its envelope gives one.
func (c *conn) check(e *codec.Envelope) (found matches, err error) {
	switch l := c.loop; {
	case l.refusing:
		return found, errShuttingDown
	case e.Class.Persistent() && l.port == nil:
		return found, errNoStore
	case e.Address.IsPrivate(): // of which there are too many for the cache
		err = c.checkWrite(e.Address)
	default:
		if found, err = l.routes.Lookup(c.namespace, e.Address); err == nil && !c.mayWrite(e.Address, found) {
			err = c.deny("write", e.Address)
		}
	}
	if err != nil {
		return found, err
	}
	return found, e.Check(c.loop.config.MaxPayloadBytes)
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

// publishAlone routes a checked message that cannot be part of a longer run, or returns why not.
func (c *conn) publishAlone(e *codec.Envelope, frame codec.Frame, body []byte) error {
	l, rewrite := c.loop, e.AlsoBytes > 0
	also, body := body[:e.AlsoBytes], body[e.AlsoBytes:]
	return c.routeEach(e, also, len(body), func() queue.Run {
		if rewrite {
			l.rewritten = append(e.Append(l.rewritten[:0]), body...)
			frame = l.rewritten
		}
		return queue.Run{Frames: frame, Count: 1, Class: e.Class, Deadline: l.deadline(e)}
	})
}

// routeEach routes a message at each of its addresses, as the run that next makes of e at the time.
func (c *conn) routeEach(e *codec.Envelope, also []byte, largestBody int, next func() queue.Run) (err error) {
	var private *subscription
	isPrivate := e.Address.IsPrivate()
	if isPrivate {
		if private, err = c.findPrivate(e); err != nil || private == nil && !c.loop.broker.isNode() {
			return err
		}
	}
	l, id := c.loop, c.loop.newMessages(1)
	for range e.EachAddress(also) {
		d := delivery{Run: next(), source: c, id: id, largestBody: largestBody, hasOriginal: len(e.Original) > 0}
		if !isPrivate {
			l.route(&d, c.namespace, e.Any)
			continue
		}
		if d.via = viaPrivate; private == nil {
			l.passOnReply(&d)
		}
		l.offerTo(private, &d)
		l.outboxMeter.Release(d.Buffer)
	}
	return nil
}
