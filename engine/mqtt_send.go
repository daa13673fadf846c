package engine

import (
	"github.com/gannetmq/gannet/codec"
	"github.com/gannetmq/gannet/engine/internal/mqtt"
	"github.com/gannetmq/gannet/queue"
)

// outgoing is a message on its way into a PUBLISH.
type outgoing struct {
	codec.Envelope
	tag
	run queue.Run
	// place is among the run's messages.
	place int32
	frame codec.Frame
	// The payload is at the end of the frame, or else at chain.
	payload []byte
	chain   queue.Cursor
}

func (o *outgoing) number() uint64 { return o.label.Number + uint64(o.place) }

// size returns that of the payload as the client gets it.
func (o *outgoing) size() int {
	if o.Compression != codec.Uncompressed {
		return o.PlainBytes
	}
	return o.BodyBytes - o.HeaderBytes
}

// outcome is what becomes of an outgoing message.
type outcome uint8

const (
	// A message that waits stays where it is. All others leave.
	waits outcome = iota
	// left is for one that is sent, under way or passed over.
	left
	// repeatable is for one that is sent, and whose like can follow with the same head.
	repeatable
)

// pump is that of a connection. Persistent messages that wait for the client's acknowledgements hold up no others.
func (m *mqttConn) pump() {
	c, l, j := m.conn, m.conn.loop, m.conn.jam
	for persistentToo := true; m.continueTransfer() && c.room() > 0 && !j.tooSlow; {
		e := j.Front(persistentToo, l.now)
		if c.report(); e == nil {
			break
		}
		frames, count, hadRoom := m.sendDripping(e.Run, &e.Tag)
		if !hadRoom || count == 0 && !e.Class.Persistent() {
			break
		}
		switch t := &j.transfer; {
		case count == 0:
			persistentToo = false
		case t.leftBytes > 0 && t.plain == nil:
			e.Tag.begun = true
			j.Begin(e)
		default:
			j.Pass(e, frames, count)
		}
	}
	l.mqtt.verdicts.finish()
}

// sendRun sends the first messages of a run, until one has to wait, and returns them.
func (m *mqttConn) sendRun(run *queue.Run, t *tag) (frames []byte, count int32) {
	c, scratch := m.conn, &m.conn.loop.mqtt
	rest, o := run.Frames, outgoing{run: *run, tag: *t}
	for len(rest) > 0 && c.room() > 0 && !c.isTransferring() {
		o.frame = codec.First(rest)
		outcome := m.sendMessage(&o)
		if outcome == waits {
			break
		}
		rest, o.place = rest[len(o.frame):], o.place+1
		for start := o.frame.Head(len(o.frame) - len(o.payload)); outcome == repeatable && len(rest) > 0 && m.hasRoom(); {
			ahead := min(len(rest), int(m.stream.burstBytes))
			out := c.reserve(ahead + len(scratch.head) + codec.MaxFrameBytes)
			out, taken, repeats := m.AppendRepeats(out, rest, start, scratch.delivery.Flags, scratch.head, len(out)+ahead)
			if c.put(out); repeats == 0 {
				break
			}
			rest, o.place = rest[taken:], o.place+repeats
		}
		m.hasRoom()
	}
	return run.Frames[:len(run.Frames)-len(rest)], o.place
}

// hasRoom writes what makes a burst, and reports whether the socket takes more.
func (m *mqttConn) hasRoom() bool {
	c := m.conn
	if c.out != nil && (len(c.out.B) >= int(m.stream.burstBytes) || c.loop.writeMeter > maxBufferedBytes) {
		c.write()
	}
	return c.room() > 0
}

func (m *mqttConn) sendMessage(o *outgoing) outcome {
	c, l := m.conn, m.conn.loop
	d := m.prepare(o)
	if o.source != nil && o.grant != c.grant.Stamp && !c.grant.Reads.AllowsFrame(o.frame) { // it has waited through a change of rules
		return m.drop(o)
	}
	if wanted := m.match(d, &o.tag, &o.Envelope); !m.isResend(o, d) && !wanted {
		return m.decline(o)
	}
	if m.stream.isLarge(o.size()) && !m.mayTransfer(o) || d.QoS > 0 && !m.findPacketID(o, d) {
		return waits
	}
	fits, isNewAlias := m.writeHead(o, d)
	if !fits || o.Compression != codec.Uncompressed && !l.unpackPayload(o) {
		return m.drop(o)
	}
	if m.sendPayload(o, d); d.QoS > 0 {
		m.beginFlight(o, d)
		return left
	}
	if o.label.Owed || isNewAlias || o.Split || o.Compression != codec.Uncompressed {
		return m.judge(o, codec.Handled)
	}
	return repeatable
}

// prepare parses a message, and begins its delivery.
func (m *mqttConn) prepare(o *outgoing) *mqtt.Delivery {
	l := m.conn.loop
	d := &l.mqtt.delivery
	body, _ := o.Parse(o.frame) // checked on arrival
	if o.Split {
		o.chain = queue.NewCursor(o.run.Buffer.Next)
		l.mqtt.headers = o.chain.Append(l.mqtt.headers[:0], o.HeaderBytes)
		body = l.mqtt.headers
	}
	*d = mqtt.Delivery{Subject: o.Address.Subject(), Reply: o.Reply, Headers: body[:o.HeaderBytes], SubscriptionIDs: d.SubscriptionIDs[:0]}
	if o.payload = body[o.HeaderBytes:]; o.TTL != 0 && o.run.Deadline != 0 {
		d.TTL = o.run.Deadline - l.now
	}
	return d
}

// writeHead makes the loop's head, and reports whether the client takes the packet. If so it may have been given an alias.
func (m *mqttConn) writeHead(o *outgoing, d *mqtt.Delivery) (fits, isNewAlias bool) {
	scratch := &m.conn.loop.mqtt
	if m.Aliases > 0 {
		if d.Alias = m.aliases[string(d.Subject)]; d.Alias != 0 {
			d.Subject = nil
		} else if len(m.aliases) < int(m.Aliases) {
			d.Alias, isNewAlias = uint16(len(m.aliases)+1), true
		}
	}
	for {
		scratch.head, fits = m.AppendHead(scratch.head[:0], d)
		if fits = fits && m.Takes(len(scratch.head)+o.size()); fits || d.Alias == 0 {
			return fits, isNewAlias
		}
		d.Subject, d.Alias, isNewAlias = o.Address.Subject(), 0, false
	}
}

// sendPayload sends the packet, or the start of a large one.
func (m *mqttConn) sendPayload(o *outgoing, d *mqtt.Delivery) {
	c, size, head := m.conn, o.size(), m.conn.loop.mqtt.head
	if d.Alias != 0 && d.Subject != nil {
		if m.aliases == nil {
			m.aliases = map[string]uint16{}
		}
		m.aliases[string(d.Subject)] = d.Alias
	}
	out := d.AppendPublish(c.reserve(mqtt.MaxStartBytes+len(head)+min(size, writeBytes)), head, size)
	switch {
	case m.stream.isLarge(size):
		m.beginTransfer(o)
	case o.Split || o.Compression != codec.Uncompressed:
		out = o.chain.Append(out, size)
	default:
		out = append(out, o.payload...)
	}
	c.put(out)
}

// drop counts a message as lost, which is about to be retired as sent.
func (m *mqttConn) drop(o *outgoing) outcome {
	if o.label.Queued {
		return m.decline(o)
	}
	if m.conn.jam == nil {
		m.conn.beginJam()
	}
	m.conn.dropAfterAll(o.subscription, o.Class, 1)
	return m.judge(o, codec.Handled)
}

// decline takes back the offer of a message. One from a queue has failed here, and can go to another.
func (m *mqttConn) decline(o *outgoing) outcome {
	stats := &m.conn.loop.stats
	if stats.Offered, stats.Delivered = stats.Offered-1, stats.Delivered-1; o.label.Queued {
		return m.judge(o, codec.Failed)
	}
	return m.judge(o, codec.Handled)
}

// judge gives a verdict for a client that will not.
func (m *mqttConn) judge(o *outgoing, verdict codec.Verdict) outcome {
	if o.label.Owed {
		m.conn.loop.mqtt.verdicts.add(o.subscription, o.number(), verdict)
	}
	return left
}
