package engine

import (
	"math/bits"

	"github.com/gannetmq/gannet/codec"
	"github.com/gannetmq/gannet/queue"
)

// Replies do not wait for the credit that handlers grant. A large one has a credit of
// its own, which the client's reader grants, so that it fills no socket in front of others.

// replyOutboxes is how many times the outbox's size a connection's replies may take while
// they wait. Those of all connections may take half of the budget, and an eighth more is for a
// connection's only one, if that is modest.
const (
	replyOutboxes    = 8
	modestReplyBytes = 256 << 10
)

// replies is those that wait, by priority and then in order.
type replies struct {
	rings [codec.MaxPriority + 1]*queue.Ring[reply]
	// occupied has a bit for each ring that is not empty.
	occupied uint16
	bytes    int
	movedAt  queue.Time
}

type reply struct {
	queue.Run
	// head is that of the last part, and body is at the next. Frames is nil once the first has left.
	head codec.Reply
	body queue.Cursor
	// takenBytes is its part of the broker's sum.
	takenBytes int64
}

func (r *reply) leftBytes() int { return len(r.Frames) + r.head.LeftBytes }

// front returns the next to send. There must be one.
func (r *replies) front() *reply { return r.rings[bits.Len16(r.occupied)-1].Front() }

func (c *conn) waitingReplyBytes() int {
	if c.jam == nil {
		return 0
	}
	return c.jam.replies.bytes
}

// takeReply passes on a message, unless its request has had a reply or was never made.
func (c *conn) takeReply(d *delivery) {
	l := c.loop
	_, request, _ := codec.ParsePrivate(codec.Frame(d.Frames).Address().Subject())
	if c.state != open || !c.custody.asker.closeRequest(request) {
		return
	}
	r := reply{Run: d.Run, head: codec.Reply{Request: request, Connection: d.source.id, ID: d.id, LeftBytes: int(d.SplitBytes)}}
	if l.stats.Offered++; d.SplitBytes == 0 && !c.socketFull {
		c.countSentAtOnce(1)
		c.putReply(append(r.head.AppendHead(c.reserve(codec.ReplyHeadBytes+len(d.Frames)), len(d.Frames)), d.Frames...))
		return
	}
	bytes, own, all := r.leftBytes(), c.waitingReplyBytes(), int(l.broker.replyBytes.Load())
	most := l.config.BudgetBytes / 2
	if own == 0 && bytes <= modestReplyBytes {
		most += l.config.BudgetBytes / 8
	}
	if own > 0 && own+bytes > replyOutboxes*l.config.OutboxBytes || all > 0 && all+bytes > most {
		c.lose(&l.drops.Overflow, d.Class, 1)
		c.unanswered(request, codec.Errorf(codec.CodeBusy, "the reply was dropped, as %d bytes of others wait to be read, %d of them by this connection", all, own))
		return
	}
	d.Keep(&l.outboxMeter)
	r.Run, r.body, r.takenBytes = d.Run, queue.NewCursor(d.Buffer.Retain().Next), int64(bytes)
	c.enqueueReply(&r)
}

func (c *conn) enqueueReply(r *reply) {
	if c.jam == nil {
		c.beginJam()
	}
	l, all, priority := c.loop, &c.jam.replies, r.Class.Priority()
	if all.rings[priority] == nil {
		all.rings[priority] = queue.NewRing[reply]()
	}
	if all.bytes == 0 {
		all.movedAt = l.now
	}
	all.rings[priority].Push(r)
	all.occupied, all.bytes = all.occupied|1<<priority, all.bytes+r.leftBytes()
	l.broker.replyBytes.Add(r.takenBytes)
	l.stats.Waiting++
	c.markDirty()
}

func (c *conn) unanswered(request uint64, refusal error) {
	if failure := codec.Coded(refusal); c.state == open {
		c.put(codec.Unanswered{Request: request, Failure: failure}.Append(c.reserve(controlBytes + len(failure.Cause))))
	}
}

func (c *conn) putReply(out []byte) {
	c.custody.asker.allowance.Sent += uint64(len(out) - len(c.out.B))
	c.putMessages(out)
}

func (c *conn) replyCredit(frame codec.Frame) error {
	credit, err := codec.ParseCredit(frame)
	if err != nil || c.custody == nil || c.custody.asker == nil {
		return err
	}
	if _, err = c.custody.asker.allowance.Update(credit); c.jam != nil {
		c.markDirty()
	}
	return err
}

// pumpReplies moves replies to the write buffer. Only the body of a split one needs credit.
func (c *conn) pumpReplies() {
	l, all := c.loop, &c.jam.replies
	for all.occupied != 0 && !c.socketFull && c.state == open {
		r := all.front()
		if r.Frames != nil && r.Expired(l.now) {
			c.dropReply(&l.drops.Expired, errReplyExpired)
			continue
		}
		if r.Frames == nil && c.custody.asker.allowance.Room() <= 0 {
			return
		}
		n := len(r.Frames)
		out := c.reserve(min(2*all.bytes, writeBytes) + codec.MaxFrameBytes)
		if r.Frames != nil {
			out, r.Frames = append(r.head.AppendHead(out, n), r.Frames...), nil
		} else {
			n = min(r.head.LeftBytes, codec.MaxPacketBytes)
			r.head.LeftBytes -= n
			out = r.body.Append(r.head.AppendHead(out, n), n)
		}
		if all.bytes, all.movedAt, c.lastRead = all.bytes-n, l.now, l.now; r.head.LeftBytes == 0 {
			l.stats.Delivered++
			c.retireReply()
		}
		c.putReply(out)
	}
}

var (
	errReplyExpired = codec.Errorf(codec.CodeTimeout, "the reply's TTL ended while it waited")
	errReplyUnread  = codec.Errorf(codec.CodeBusy, "the reply was dropped, as the connection did not read it")
)

// reviewReplies drops those of a connection that has stopped reading.
func (c *conn) reviewReplies() {
	if l := c.loop; l.now-c.jam.replies.movedAt >= l.config.StallLimit {
		c.dropReplies()
	}
}

func (c *conn) dropReplies() {
	for c.jam.replies.occupied != 0 {
		c.dropReply(c.whyDropped(nil), errReplyUnread)
	}
}

func (c *conn) dropReply(reason *codec.ByQoS, cause error) {
	r := c.jam.replies.front()
	c.unanswered(r.head.Request, cause)
	c.lose(reason, r.Class, 1)
	c.retireReply()
}

// retireReply takes out the first.
func (c *conn) retireReply() {
	l, all := c.loop, &c.jam.replies
	r := all.front()
	priority := r.Class.Priority()
	all.bytes -= r.leftBytes()
	l.broker.replyBytes.Add(-r.takenBytes)
	l.outboxMeter.Release(r.Buffer)
	if all.rings[priority].Pop(); all.rings[priority].Front() == nil {
		all.occupied &^= 1 << priority
	}
	l.stats.Waiting--
}

// clearJam drops all that waits.
func (c *conn) clearJam() {
	c.jam.Clear()
	c.dropReplies()
}
