package engine

import (
	"github.com/gannetmq/gannet/codec"
	"github.com/gannetmq/gannet/queue"
)

var errCutShort = codec.Errorf(codec.CodeTooSlow, "a large message was taken back while it was being sent, and MQTT cannot abort a packet")

// transfer is the payload of a large PUBLISH, which is sent as the socket takes it.
type transfer struct {
	body      queue.Cursor
	leftBytes int
	// plain holds one that was compressed. Any other stays in the outbox meanwhile.
	plain *queue.Buffer
	// held has the packets that wait for its end.
	held *queue.Buffer
}

func (c *conn) isTransferring() bool { return c.jam != nil && c.jam.transfer.leftBytes > 0 }

func (t *transfer) hold(c *conn, packet []byte) {
	size := t.held.Len() + len(packet)
	if size > maxUnreadBytes {
		c.hangUpOnUnread()
		return
	}
	t.held = c.loop.outboxMeter.Grow(t.held, size)
	t.held.B = append(t.held.B, packet...)
}

// unreadBytes returns the size of what waits for the client outside its outbox.
func (m *mqttConn) unreadBytes() int {
	if j := m.conn.jam; j != nil {
		return m.stream.unsent() + j.transfer.held.Len()
	}
	return m.stream.unsent()
}

func (t *transfer) release(l *loop) {
	l.unfinishedMeter.Release(t.plain)
	l.outboxMeter.Release(t.held)
	*t = transfer{}
}

// mayTransfer reports whether a large message can begin. It must come from the outbox, and have room to be decompressed.
func (m *mqttConn) mayTransfer(o *outgoing) bool {
	l := m.conn.loop
	return !o.offered && (o.Compression == codec.Uncompressed || l.mqtt.unpacked.id == o.id+uint64(o.place) || !l.isShortOfPlain())
}

func (l *loop) isShortOfPlain() bool { return l.unfinishedBytes() > l.config.BudgetBytes/2 }

func (m *mqttConn) beginTransfer(o *outgoing) {
	t := &m.conn.jam.transfer
	if t.body, t.leftBytes = o.chain, o.size(); o.Compression != codec.Uncompressed {
		t.plain = m.conn.loop.mqtt.unpacked.plain.Retain()
	}
}

// continueTransfer reports whether none is under way any longer.
func (m *mqttConn) continueTransfer() bool {
	c, j := m.conn, m.conn.jam
	t := &j.transfer
	if t.leftBytes == 0 {
		return true
	}
	if t.plain == nil && !j.Begun() {
		c.fail(errCutShort)
	}
	for t.leftBytes > 0 && m.hasRoom() {
		n := min(t.leftBytes, int(m.stream.burstBytes))
		c.put(t.body.Append(c.reserve(n), n))
		t.leftBytes -= n
	}
	if t.leftBytes > 0 {
		return false
	}
	if t.plain == nil {
		j.Finish()
	}
	if t.held != nil {
		c.putFrames(t.held.B)
		c.oweCredit() // in case it was too much
	}
	t.release(c.loop)
	return true
}

// mayFinish reports whether a persistent message that has been begun stays. If the courier
// wants it back, it does as long as the client reads, and may read it.
func (c *conn) mayFinish(e *entry) bool {
	t := &e.Tag
	if c.loop.now-c.lastRead < c.loop.config.StallLimit && t.revocations != t.subscription.revocations && c.session.Grant().Reads.AllowsFrame(e.Frames) {
		t.revocations = t.subscription.revocations
	}
	return t.revocations == t.subscription.revocations
}

// watchUnread ends a connection that has stopped reading what others need the room of, and the budget cannot cut back.
func (m *mqttConn) watchUnread() {
	switch c, l := m.conn, m.conn.loop; {
	case l.now-c.lastRead < l.config.StallLimit:
	case c.isTransferring() && c.jam.transfer.plain != nil && l.isShortOfPlain():
		c.fail(errCutShort)
	case l.outboxLimit == l.config.OutboxBytes:
	case c.isTransferring() && c.jam.HeldBytes()+m.unreadBytes() > l.outboxLimit: // its share of a budget that is tight
		c.fail(errCutShort)
	case m.unreadBytes() > l.outboxLimit:
		c.hangUpOnUnread()
	}
}

// unpacked is the last payload that a loop has decompressed, which its next receiver may need too.
type unpacked struct {
	id    uint64
	plain *queue.Buffer
}

func (u *unpacked) release(l *loop) {
	l.unfinishedMeter.Release(u.plain)
	*u = unpacked{}
}

// unpackPayload sets the chain of a compressed message to its plain payload, and reports whether it has one.
func (l *loop) unpackPayload(o *outgoing) bool {
	u := &l.mqtt.unpacked
	if id := o.id + uint64(o.place); u.id != id || len(u.plain.B) != o.PlainBytes {
		packed := o.payload
		if u.release(l); o.Split {
			whole := queue.Take(o.BodyBytes)
			defer whole.Release()
			packed = o.chain.Append(whole.B, o.BodyBytes-o.HeaderBytes)
		}
		u.plain = l.unfinishedMeter.Take(o.PlainBytes)
		if u.plain.B = u.plain.B[:o.PlainBytes]; o.Compression.Decompress(u.plain.B, packed) != nil {
			return false
		}
		u.id = id
	}
	o.chain = queue.NewCursor(u.plain)
	return true
}
