package engine

import (
	"github.com/gannetmq/gannet/codec"
	"github.com/gannetmq/gannet/queue"
)

// Replies need no credit, and wait only for room in the socket.

const (
	// replyOutboxes is how many times the outbox's size a connection's replies may take while they wait.
	replyOutboxes = 8
	// replyTurnBytes is how much of them one turn sends.
	replyTurnBytes = 2 << 20
)

// replies is those that wait, in order.
type replies struct {
	ring  *queue.Ring[reply]
	bytes int
}

type reply struct {
	queue.Run
	// head is that of the last part, and body is at the next. Frames is nil once the first has left.
	head codec.Reply
	body queue.Cursor
}

// takeReply passes on a message, unless its request has had a reply or was never made.
func (c *conn) takeReply(d *delivery) {
	l := c.loop
	_, request, _ := codec.ParsePrivate(codec.Frame(d.Frames).Address().Subject())
	if c.state != open || !c.custody.asker.closeRequest(request) {
		return
	}
	head, bytes := codec.Reply{Request: request, Connection: d.source.id, ID: d.id, LeftBytes: int(d.SplitBytes)}, len(d.Frames)+int(d.SplitBytes)
	waiting := 0
	if c.jam != nil {
		waiting = c.jam.replies.bytes
	}
	switch l.stats.Offered++; {
	case waiting == 0 && d.SplitBytes == 0 && !c.socketFull:
		l.stats.Delivered++
		c.putReply(append(head.AppendHead(c.reserve(codec.ReplyHeadBytes+bytes), bytes), d.Frames...))
	case waiting > 0 && (waiting+bytes > replyOutboxes*l.config.OutboxBytes || l.usedBytes() > l.config.BudgetBytes/4*3):
		l.stats.Dropped++
		c.unanswered(request, codec.Errorf(codec.CodeBusy, "the reply was dropped, as %d bytes of others wait for this connection", waiting))
	default:
		d.Keep(&l.outboxMeter)
		if c.jam == nil {
			c.beginJam()
		}
		r := &c.jam.replies
		if r.ring == nil {
			r.ring = queue.NewRing[reply]()
		}
		r.ring.Push(&reply{d.Run, head, queue.NewCursor(d.Buffer.Retain().Next)})
		r.bytes += bytes
		l.stats.Waiting++
		c.markDirty()
	}
}

func (c *conn) unanswered(request uint64, refusal error) {
	failure := coded(refusal)
	c.put(codec.Unanswered{Request: request, Failure: failure}.Append(c.reserve(controlBytes + len(failure.Cause))))
}

func (c *conn) putReply(out []byte) {
	if c.put(out); len(out) >= writeBytes || c.loop.writeMeter > maxBufferedBytes {
		c.write()
	}
}

// pumpReplies moves replies to the write buffer while the socket has room.
func (c *conn) pumpReplies() {
	l, all := c.loop, &c.jam.replies
	for end := all.bytes - replyTurnBytes; all.bytes > 0 && !c.socketFull && c.state == open; {
		if all.bytes < end {
			l.tickWithin(fullSocketTick)
			return
		}
		r := all.ring.Front()
		if r.Frames != nil && r.Expired(l.now) {
			c.retireReply(&l.stats.Expired)
			continue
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
		if all.bytes, c.lastRead = all.bytes-n, l.now; r.head.LeftBytes == 0 {
			c.retireReply(&l.stats.Delivered)
		}
		c.putReply(out)
	}
}

// retireReply takes out the first, and counts it.
func (c *conn) retireReply(count *uint64) {
	l, all := c.loop, &c.jam.replies
	r := all.ring.Front()
	all.bytes -= len(r.Frames) + r.head.LeftBytes
	l.outboxMeter.Release(r.Buffer)
	all.ring.Pop()
	l.stats.Waiting--
	*count++
}

// clearJam drops all that waits.
func (c *conn) clearJam() {
	for c.jam.Clear(); c.jam.replies.bytes > 0; {
		c.retireReply(&c.loop.stats.Dropped)
	}
}
