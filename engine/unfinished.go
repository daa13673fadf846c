package engine

import (
	"time"

	"github.com/gannetmq/gannet/codec"
	"github.com/gannetmq/gannet/queue"
)

// slowestBytesPerSecond is the least average rate of a split message, beyond its
// timeout. It keeps a trickle of packets from holding memory for ever.
const slowestBytesPerSecond = 8 << 10

// unfinished is what the broker keeps of a split message while it arrives. The
// message is routed only when it is whole.
type unfinished struct {
	// frame is the message frame. It is nil once the message has been refused,
	// and its packets are then passed over.
	frame *queue.Buffer
	body  partBody
	// packing is set while its topic has it compressed.
	packing *packing
	claim
	deadline, began, lastPacket queue.Time
}

// partBody is what there is of a body so far. The loop's meter of unfinished messages counts it.
type partBody struct {
	queue.Chain
	pinned queue.Meter
}

// add appends to a body that is to have so many bytes, and returns the memory that this has taken.
func (b *partBody) add(l *loop, data []byte, bodyBytes int) (taken queue.Meter) {
	b.Append(&taken, data, bodyBytes)
	b.pinned, l.unfinishedMeter = b.pinned+taken, l.unfinishedMeter+taken
	return taken
}

// handTo leaves it empty, and returns its chain, which another meter counts from now on.
func (b *partBody) handTo(l *loop, meter *queue.Meter) *queue.Buffer {
	chain := b.First
	l.unfinishedMeter, *meter = l.unfinishedMeter-b.pinned, *meter+b.pinned
	*b = partBody{}
	return chain
}

func (u *unfinished) release(l *loop) {
	l.readMeter.Release(u.frame)
	l.unfinishedMeter.Release(u.body.First)
	u.stopPacking(l)
	*u = unfinished{}
}

func (c *conn) beginSplit(e *codec.Envelope, m claim, frame codec.Frame) error {
	l := c.loop
	u, err := c.unfinished.Begin(e)
	if err != nil {
		return err
	}
	found, err := c.check(e)
	if err != nil {
		return c.conclude(m, err)
	}
	u.Kept = unfinished{frame: l.readMeter.Copy(frame), claim: m, deadline: l.deadline(e), began: l.now, lastPacket: l.now}
	if topic := found.Topic(); compresses(topic, e) {
		u.Kept.packing = packings.Get().(*packing)
		*u.Kept.packing = packing{compression: topic.Compression, payloadOffset: e.PayloadOffset()}
	}
	return nil
}

func (c *conn) packet(frame codec.Frame) error {
	u, data, err := c.unfinished.Add(frame)
	if err != nil {
		return err
	}
	return c.continueSplit(u, data)
}

// continueSplit takes the data that has just been counted towards a message.
func (c *conn) continueSplit(u *codec.Unfinished[unfinished], data []byte) error {
	if u.Kept.frame != nil {
		c.keepPacket(u, data)
	}
	if !u.Whole() {
		return nil
	}
	whole := c.unfinished.End(u)
	if whole.frame == nil {
		return nil
	}
	refusal := c.publishSplit(&whole)
	err := c.conclude(whole.claim, refusal)
	whole.release(c.loop)
	return err
}

func (c *conn) keepPacket(u *codec.Unfinished[unfinished], data []byte) {
	l, kept := c.loop, &u.Kept
	kept.lastPacket = l.now
	taken := kept.body.add(l, data, u.BodyBytes)
	if kept.packing != nil {
		l.pack(u)
	}
	// Refusing this one frees its memory, so the others have room to finish.
	if budget := l.config.BudgetBytes; taken > 0 && !u.Whole() && l.unfinishedBytes() > budget {
		c.refuseUnfinished(kept, codec.Errorf(codec.CodeBusy, "large messages that are still arriving fill its %d bytes for them; try again", budget))
	}
}

func (c *conn) refuseUnfinished(u *unfinished, refusal error) {
	_ = c.conclude(u.claim, refusal) // not a fatal one
	u.release(c.loop)
}

func (c *conn) abort(frame codec.Frame) error {
	aborted, err := c.unfinished.Abort(frame)
	aborted.release(c.loop)
	return err
}

func (c *conn) expireUnfinished() {
	now, timeout := c.loop.now, c.loop.config.UnfinishedTimeout
	all := c.unfinished.All()
	for i := range all {
		u := &all[i]
		earned := time.Duration(u.ReceivedBytes) * time.Second / slowestBytesPerSecond
		if u.Kept.frame != nil && now > min(u.Kept.lastPacket, u.Kept.began+earned)+timeout {
			c.refuseUnfinished(&u.Kept, codec.Errorf(codec.CodeUnfinished,
				"its packets stopped, or came too slowly, after %d of %d bytes", u.ReceivedBytes, u.BodyBytes))
		}
	}
}

// publishSplit routes a split message whose last packet has come, or returns why not.
func (c *conn) publishSplit(u *unfinished) error {
	l := c.loop
	var e codec.Envelope
	_, _ = e.Parse(u.frame.B) // as it did when the message began
	cursor := queue.NewCursor(u.body.First)
	l.scratch = cursor.Append(l.scratch[:0], e.PayloadOffset())
	found, err := c.check(&e) // as the rules may have changed since
	if err == nil {
		err = c.checkBody(&e, l.scratch)
	}
	if err != nil {
		return err
	}
	topic := found.Topic()
	if c.shapeSplit(topic, &e, u, l.scratch); u.request != 0 {
		if err := c.checkRequest(&e, l.scratch); err != nil {
			return err
		}
	}

	if u.persistent {
		chain := queue.Copy(u.frame.B)
		chain.Next = u.body.handTo(l, new(queue.Meter)) // as none counts what the store has
		return c.proposeChain(&e, u.sequence, chain, l.scratch, topic)
	}
	body := u.body.handTo(l, &l.outboxMeter)
	body.Skip(e.AlsoBytes)
	defer l.outboxMeter.Release(body)
	return c.routeEach(&e, l.scratch[:e.AlsoBytes], 0, func() queue.Run { return queue.SplitRun(&l.outboxMeter, &e, body.Retain(), u.deadline) })
}
