package engine

import (
	"time"

	"github.com/gannetmq/gannet/codec"
	"github.com/gannetmq/gannet/queue"
)

const (
	// writeBytes is the size at which a write buffer is sent before the turn ends.
	writeBytes = 128 << 10
	// maxBufferedBytes is the same for all write buffers of a loop together.
	maxBufferedBytes = 8 << 20
	// maxUnreadBytes bounds the control frames that a peer may leave unread.
	maxUnreadBytes = 16 << 20
	// controlBytes holds the fixed part of any control frame of the broker's.
	controlBytes = 32
)

// room returns how many bytes of data frames may be sent now.
func (c *conn) room() int {
	if c.socketFull || c.state != open {
		return 0
	}
	return c.allowance.Room()
}

func (c *conn) markDirty() {
	if !c.dirty {
		c.dirty = true
		c.loop.dirty = append(c.loop.dirty, c)
	}
}

// reserve returns the write buffer, with room to append n bytes. The caller
// gives the result to put.
func (c *conn) reserve(n int) []byte {
	switch {
	case c.out == nil:
		c.markDirty()
	case c.out.Room() >= n:
		return c.out.B
	default:
		n += len(c.out.B)
	}
	c.out = c.loop.writeMeter.Grow(c.out, max(n, min(4*n, 2*writeBytes)))
	return c.out.B
}

func (c *conn) reserveControl() []byte { return c.reserve(controlBytes) }

func (c *conn) put(out []byte) { c.out.B = out }

func (c *conn) putFrames(frames []byte) { c.put(append(c.reserve(len(frames)), frames...)) }

// putData is put for data frames, which use up credit.
func (c *conn) putData(out []byte) {
	c.allowance.Sent += uint64(len(out) - len(c.out.B))
	c.lastRead = c.loop.now
	c.putMessages(out)
}

// putMessages is put for what may be much, which is then written before the turn ends.
func (c *conn) putMessages(out []byte) {
	if c.put(out); len(out) >= writeBytes || c.loop.writeMeter > maxBufferedBytes {
		c.write()
	}
}

// answer sends OK, or ERROR if there is a refusal.
func (c *conn) answer(token uint32, refusal error) {
	switch {
	case c.uplink != nil:
		c.uplink.answered(c, token, refusal)
	case c.mqtt != nil:
		c.mqtt.answer(token, refusal)
	case refusal != nil:
		c.sendError(codec.Coded(refusal), token)
	default:
		c.put(codec.OK{Token: token}.Append(c.reserveControl()))
	}
}

func (c *conn) sendLoss(loss codec.Loss) {
	if c.mqtt != nil {
		c.mqtt.sendLoss(loss)
	} else if c.uplink == nil {
		c.put(loss.Append(c.reserveControl()))
	}
}

func (c *conn) sendError(failure *codec.Error, token uint32) {
	c.put(failure.Append(c.reserve(controlBytes+len(failure.Cause)), token))
}

// sendRun sends the first count messages of a delivery.
func (c *conn) sendRun(s *subscription, d *delivery, frames []byte, count int32) {
	c.countSentAtOnce(count)
	s.unjudged += int64(count)
	out := c.reserve(codec.OriginBytes + len(frames))
	c.putData(c.appendRun(out, originOf(s, d.source, d.id), frames, count))
}

// sendSplit sends all of a split message, if it fits into room. Nothing else is
// under way on a connection without a jam, so it can keep stream 0.
func (c *conn) sendSplit(s *subscription, d *delivery, room int) bool {
	size := codec.OriginBytes + len(d.Frames) + codec.PacketsBytes(int(d.SplitBytes), c.packetBytes)
	if size > room {
		return false
	}
	c.countSentAtOnce(1)
	s.unjudged++
	out := c.appendRun(c.reserve(size), originOf(s, d.source, d.id), d.Frames, 1)
	body := queue.NewCursor(d.Buffer.Next)
	for offset, end := 0, int(d.SplitBytes); offset < end; offset += c.packetBytes {
		n := min(c.packetBytes, end-offset)
		out = body.Append(codec.AppendPacketHead(out, 0, offset, n), n)
	}
	c.putData(out)
	return true
}

func originOf(s *subscription, source *conn, id uint64) codec.Origin {
	return codec.Origin{Subscription: s.id, Connection: source.id, ID: id}
}

// appendRun appends messages, after an ORIGIN frame if the peer cannot tell theirs.
func (c *conn) appendRun(dst []byte, origin codec.Origin, frames []byte, count int32) []byte {
	if origin != c.origin && c.uplink == nil {
		dst = origin.Append(dst)
	}
	origin.ID += uint64(count)
	c.origin = origin
	return append(dst, frames...)
}

// flush ends the connection's part in a turn.
func (c *conn) flush() {
	if c.socketFull && c.mqtt != nil && c.state != closed {
		c.mqtt.stream.retry()
	}
	if c.socketFull && c.state == open {
		c.socketFull = c.socket.unsent() > 0
	}
	if c.jam != nil && c.state == open {
		c.pump()
		c.pumpReplies()
		c.settle()
	}
	if c.custody != nil && c.state == open && c.uplink == nil && c.mqtt == nil {
		c.tellSettled()
	}
	if end := c.hopEnd(); end != nil && c.state == open {
		end.flush()
	}
	c.write()
	c.dirty = false
}

// write sends the write buffer and gives it back. What the socket does not take
// stays with the transport, and no more data follows it until it has left.
func (c *conn) write() {
	out, l := c.out, c.loop
	if out == nil {
		return
	}
	c.out = nil
	if c.state != closed && len(out.B) > 0 {
		l.post() // an OK must not overtake the messages that it stands for
		c.socket.write(out.B)
		c.writtenBytes, l.writtenBytes = c.writtenBytes+uint64(len(out.B)), l.writtenBytes+uint64(len(out.B))
	}
	l.writeMeter.Release(out)
	c.checkUnsent()
}

// checkUnsent follows each write to the transport.
func (c *conn) checkUnsent() {
	if c.state == closed {
		return
	}
	unread := c.socket.unsent()
	switch c.socketFull = unread > 0; {
	case unread > maxUnreadBytes:
		c.hangUpOnUnread()
	case c.socketFull && c.mqtt != nil && c.state == open: // nothing but its jam would write the rest
		if c.jam == nil {
			c.beginJam()
		}
		c.awaitSocket()
	}
}

func (c *conn) hangUpOnUnread() {
	if c.state != closed {
		c.log().Warn("closing a connection that does not read its answers")
		c.hangUp()
	}
}

// awaitSocket has a socket that is full looked at again soon, unless it has been for long.
func (c *conn) awaitSocket() {
	if c.socketFull && c.loop.now-c.lastRead < time.Second {
		c.loop.tickWithin(fullSocketTick)
	}
}

// pump moves messages from the outbox to the write buffer while there is credit.
func (c *conn) pump() {
	if c.mqtt != nil {
		c.mqtt.pump()
		return
	}
	j, now := c.jam, c.loop.now
	for c.room() > 0 && j.Ready() && !j.tooSlow {
		c.report()
		held := j.HeldBytes() + j.PersistentBytes() // plus a little for packet heads, so that the buffer fits what waits
		room := min(c.room(), held+held/64+controlBytes, writeBytes)
		c.putData(j.Fill(c.reserve(room+queue.FillSlackBytes), room, c.packetBytes, now))
	}
}
