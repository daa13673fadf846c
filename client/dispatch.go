package client

import (
	"github.com/gannetmq/gannet/codec"
	"github.com/gannetmq/gannet/queue"
)

// firstBodyBytes is the most memory that is set aside for a split message on
// its announcement alone. It grows fourfold as packets fill it.
const firstBodyBytes = 1<<20 + codec.MaxHeaderBytes

// dispatcher turns data frames into calls of handlers, and grants credit as they return.
type dispatcher struct {
	conn    *Conn
	meter   queue.Meter
	message Message
	// settled counts the verdicts that forgetSettled may forget.
	settled int

	// The rest starts afresh with each link.
	link         *link
	origin       codec.Origin
	stored       codec.Stored
	subscription *Subscription // origin's, or nil if it has ended
	recent       [64]*Subscription
	unfinished   codec.Reassembler[unfinished]
	lineup       lineup
	tempo        tempo
	// buffer holds the frames that are being read.
	buffer *queue.Buffer
	// readBytes is the length of all frames so far, and patchedBytes what they have used of the credit beyond that.
	readBytes, patchedBytes uint64
	// worked is the time spent up to workingSince.
	worked, workedAtGrant, workingSince queue.Time
	failed                              bool
}

// unfinished is what has arrived of a split message.
type unfinished struct {
	frame, body  *queue.Buffer
	origin       codec.Origin
	stored       codec.Stored
	subscription *Subscription
}

func newDispatcher(c *Conn) *dispatcher {
	return &dispatcher{conn: c, message: Message{subjects: &subjects{limit: maxKnownSubjects}}}
}

func (d *dispatcher) forgetLink() {
	for _, u := range d.unfinished.All() {
		d.release(u.Kept)
	}
	*d = dispatcher{conn: d.conn, message: d.message, settled: d.settled}
}

func (d *dispatcher) consume(e *event) {
	c, l := d.conn, e.link
	d.link, d.buffer, d.workingSince = l, e.buffer, c.now()
	granted := false
	for frames := e.frames; len(frames) > 0 && !d.failed; {
		frame := codec.First(frames)
		frames = frames[len(frame):]
		if offset := frame.Optionless(); offset > 0 && !d.tempo.behind {
			if frame.Class().Persistent() {
				d.message.stored = d.nextStored()
			}
			d.deliver(d.subscription, d.origin, frame[:offset], nil, frame[offset:])
			d.origin.ID++
		} else if err := d.handleFrame(frame); err != nil {
			d.failed = true
			c.mu.Lock()
			l.close(err)
			c.mu.Unlock()
		}
		if d.readBytes += uint64(len(frame)); d.position() >= l.creditDue.Load() && d.lineup.filled == 0 {
			d.look()
			d.grant()
			granted = true
		} else if d.tempo.isDue() {
			d.look()
		}
	}
	// The writer has probably not run yet. Telling it of the rest as well costs no
	// write, and brings a whole window back in one read.
	if d.look(); granted {
		d.grant()
	}
}

// position returns how much credit the frames so far have used, and consumed how much of that is before all that waits.
func (d *dispatcher) position() uint64 { return d.readBytes + d.patchedBytes }
func (d *dispatcher) consumed() uint64 { return d.lineup.oldest(d.position()) }

// look reads the clock.
func (d *dispatcher) look() {
	now := d.conn.now()
	d.worked, d.workingSince = d.worked+now-d.workingSince, now
	d.tempo.look(d.worked, d.readBytes-d.lineup.bytes, d.link.receivedBytes.Load())
}

// grant follows a look.
func (d *dispatcher) grant() {
	c, l := d.conn, d.link
	c.mu.Lock()
	l.window.Consumed, l.window.Behind = d.consumed(), d.lineup.count > 0
	l.window.Worked(d.worked - d.workedAtGrant)
	c.grant(l, d.workingSince)
	c.mu.Unlock()
	d.workedAtGrant = d.worked
}

func (d *dispatcher) handleFrame(frame codec.Frame) (err error) {
	switch t := frame.Type(); {
	case t == codec.TypeOrigin:
		d.origin, err = codec.ParseOrigin(frame)
		d.subscription = d.find(d.origin.Subscription)
		if d.subscription != nil && d.origin.ID > codec.MaxPersistentID {
			d.subscription.streams = true
		}
		return err
	case t == codec.TypeStored:
		d.stored, err = codec.ParseStored(frame)
		return err
	case t == codec.TypePacket:
		return d.packet(frame)
	case t == codec.TypeAbort:
		aborted, err := d.unfinished.Abort(frame)
		d.release(aborted)
		return err
	case t == codec.TypePatch && d.link.lossy:
		return d.patch(frame)
	case t.IsMessage():
		err = d.begin(frame)
		d.origin.ID++
		return err
	default:
		return codec.Errorf(codec.CodeProtocol, "there is no frame of type 0x%02x", uint8(t))
	}
}

// nextStored returns what the broker has said of the next persistent message.
func (d *dispatcher) nextStored() codec.Stored {
	next := d.stored
	d.stored.Number++
	return next
}

// find returns a subscription, most often without taking the lock.
func (d *dispatcher) find(id uint32) *Subscription {
	recent := &d.recent[id%uint32(len(d.recent))]
	if *recent == nil || (*recent).id != id {
		d.conn.mu.Lock()
		*recent = d.conn.subscriptions[id]
		d.conn.mu.Unlock()
	}
	return *recent
}

// begin handles a message frame that has options, is split, or has to wait.
func (d *dispatcher) begin(frame codec.Frame) error {
	var e codec.Envelope
	body, err := e.Parse(frame)
	if err != nil {
		return err
	}
	if err := e.CheckSize(codec.MaxPayloadBytes); err != nil {
		return err
	}
	a := arrival{head: frame[:len(frame)-len(body)], body: body, origin: d.origin, subscription: d.subscription}
	if e.Class.Persistent() {
		a.stored = d.nextStored()
	}
	switch {
	case e.Split:
		u, err := d.unfinished.Begin(&e)
		if err != nil {
			return err
		}
		u.Kept = unfinished{d.meter.Copy(frame), d.meter.Take(min(e.BodyBytes, firstBodyBytes)), a.origin, a.stored, a.subscription}
	case d.tempo.behind:
		d.lineup.add(&waiting{a, d.buffer.Retain(), nil, d.position(), uint64(len(frame))})
	default:
		d.unpackAs(&a, &e)
	}
	return nil
}

func (d *dispatcher) packet(frame codec.Frame) error {
	u, data, err := d.unfinished.Add(frame)
	if err != nil {
		return err
	}
	if u.Kept.body.Room() < len(data) {
		u.Kept.body = d.meter.Grow(u.Kept.body, min(4*u.ReceivedBytes, u.BodyBytes))
	}
	u.Kept.body.B = append(u.Kept.body.B, data...)
	if !u.Whole() {
		return nil
	}
	whole := d.unfinished.End(u)
	a := arrival{whole.frame.B, whole.body.B, whole.origin, whole.stored, whole.subscription}
	if d.tempo.behind {
		d.lineup.add(&waiting{a, whole.frame, whole.body, d.position(), uint64(len(frame))})
		return nil
	}
	d.unpack(&a)
	d.release(whole)
	d.forgetSettled()
	return nil
}

func (d *dispatcher) release(u unfinished) {
	d.meter.Release(u.frame)
	d.meter.Release(u.body)
}

// unpack delivers a message whose frame begin has checked.
func (d *dispatcher) unpack(a *arrival) {
	var e codec.Envelope
	_, _ = e.Parse(a.head) // fills in e, and may then miss the body
	d.unpackAs(a, &e)
}

func (d *dispatcher) unpackAs(a *arrival, e *codec.Envelope) {
	s, headers, payload := a.subscription, a.body[e.AlsoBytes:e.PayloadOffset()], a.body[e.PayloadOffset():]
	if d.message.stored = a.stored; e.Compression != codec.Uncompressed && s != nil {
		plain := d.meter.Take(e.PlainBytes)
		defer d.meter.Release(plain)
		if err := e.Compression.Decompress(plain.B[:e.PlainBytes], payload); err != nil {
			d.conn.mu.Lock()
			d.conn.lose(Loss{s, 1, Undecodable})
			if e.Class.Persistent() && a.stored.Owed {
				d.conn.judge(s, a.stored, codec.Failed, 0)
			} else if !e.Class.Persistent() {
				s.judgeStreamed(codec.Working, 1)
			}
			d.conn.mu.Unlock()
			return
		}
		payload = plain.B[:e.PlainBytes]
	}
	d.deliver(s, a.origin, a.head, headers, payload)
}

func (d *dispatcher) deliver(s *Subscription, origin codec.Origin, head codec.Frame, headers, payload []byte) {
	if s == nil || s.ended.Load() {
		return
	}
	m := &d.message
	d.tempo.calls++
	// The capacity is cut, so that a handler that appends overwrites nothing.
	m.Data, m.head, m.headers, m.origin = payload[:len(payload):len(payload)], head, headers, origin
	switch {
	case head.Class().Persistent() && !s.begin(m, d.link):
	case s.workers != nil:
		s.workers.give(s, m)
	default:
		s.handle(m)
	}
}
