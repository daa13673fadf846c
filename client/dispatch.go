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
	consumed     uint64
	// workTime is the time spent since the last grant, up to workingSince.
	workTime, workingSince queue.Time
	failed                 bool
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

func (d *dispatcher) consume(l *link, frames []byte) {
	c := d.conn
	d.link, d.workingSince = l, c.now()
	granted := false
	for len(frames) > 0 && !d.failed {
		frame := codec.First(frames)
		frames = frames[len(frame):]
		if offset := frame.Optionless(); offset > 0 {
			if frame.Class().Persistent() {
				d.nextStored()
			}
			d.deliver(d.subscription, d.origin, frame[:offset], nil, frame[offset:])
			d.origin.ID++
		} else if err := d.handleFrame(frame); err != nil {
			d.failed = true
			c.mu.Lock()
			l.close(err)
			c.mu.Unlock()
		}
		if d.consumed += uint64(len(frame)); d.consumed >= l.creditDue.Load() {
			d.grant(l)
			granted = true
		}
	}
	// The writer has probably not run yet. Telling it of the rest as well costs no
	// write, and brings a whole window back in one read.
	if granted {
		d.grant(l)
	}
	d.workTime += c.now() - d.workingSince
}

func (d *dispatcher) grant(l *link) {
	c := d.conn
	now := c.now()
	c.mu.Lock()
	l.window.Consumed = d.consumed
	l.window.Worked(d.workTime + now - d.workingSince)
	c.grant(l, now)
	c.mu.Unlock()
	d.workTime, d.workingSince = 0, now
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

// nextStored gives the message what the broker said of the next persistent one.
func (d *dispatcher) nextStored() {
	d.message.stored = d.stored
	d.stored.Number++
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

// begin handles a message frame that has options or is split.
func (d *dispatcher) begin(frame codec.Frame) error {
	var e codec.Envelope
	body, err := e.Parse(frame)
	if err != nil {
		return err
	}
	if err := e.CheckSize(codec.MaxPayloadBytes); err != nil {
		return err
	}
	if e.Class.Persistent() {
		d.nextStored()
	}
	if !e.Split {
		d.unpack(d.subscription, d.origin, frame[:len(frame)-len(body)], &e, body)
		return nil
	}
	u, err := d.unfinished.Begin(&e)
	if err == nil {
		u.Kept = unfinished{d.meter.Copy(frame), d.meter.Take(min(e.BodyBytes, firstBodyBytes)), d.origin, d.message.stored, d.subscription}
	}
	return err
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
	if u.Whole() {
		whole := d.unfinished.End(u)
		var e codec.Envelope
		_, _ = e.Parse(whole.frame.B) // as it did in begin
		d.message.stored = whole.stored
		d.unpack(whole.subscription, whole.origin, whole.frame.B, &e, whole.body.B)
		d.release(whole)
		d.forgetSettled()
	}
	return nil
}

func (d *dispatcher) release(u unfinished) {
	d.meter.Release(u.frame)
	d.meter.Release(u.body)
}

// unpack delivers a whole message that has options.
func (d *dispatcher) unpack(s *Subscription, origin codec.Origin, head codec.Frame, e *codec.Envelope, body []byte) {
	headers, payload := body[e.AlsoBytes:e.PayloadOffset()], body[e.PayloadOffset():]
	if e.Compression != codec.Uncompressed && s != nil {
		plain := d.meter.Take(e.PlainBytes)
		defer d.meter.Release(plain)
		if err := e.Compression.Decompress(plain.B[:e.PlainBytes], payload); err != nil {
			d.conn.mu.Lock()
			d.conn.lose(Loss{s, 1, Undecodable})
			if stored := d.message.stored; e.Class.Persistent() && stored.Owed {
				d.conn.judge(s, stored, codec.Failed, 0)
			} else if !e.Class.Persistent() {
				s.judgeStreamed(codec.Working, 1)
			}
			d.conn.mu.Unlock()
			return
		}
		payload = plain.B[:e.PlainBytes]
	}
	d.deliver(s, origin, head, headers, payload)
}

func (d *dispatcher) deliver(s *Subscription, origin codec.Origin, head codec.Frame, headers, payload []byte) {
	if s == nil || s.ended.Load() {
		return
	}
	m := &d.message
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
