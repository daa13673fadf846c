package client

import (
	"math"

	"github.com/gannetmq/gannet/codec"
	"github.com/gannetmq/gannet/queue"
)

const (
	// aheadBytes is how much may wait in front of a message, while there is a
	// link, before Publish waits too. It is kept small because pacing cannot
	// call back what is buffered: a jammed receiver's outbox has to take it.
	aheadBytes = 256 << 10
	// gatherBytes is the size of the buffers that small messages are gathered in.
	gatherBytes = 32 << 10
)

type entry = queue.Entry[*Confirmation]

// backlog holds the messages that cannot go to the writer yet, for lack of
// credit or of a link, and those too large for one write. It is the outbox that
// the broker uses too, but nothing is shed from it. The Conn's mutex guards it.
type backlog struct {
	queue.Outbox[*Confirmation]
	conn  *Conn
	meter queue.Meter
	// gathering is a run that is still growing, and comes after all in the outbox.
	gathering queue.Run
	// movedBytes is how much has gone to the writer.
	movedBytes int
	now        queue.Time
	scratch    []byte
}

func (b *backlog) open(c *Conn) {
	b.conn = c
	b.Open(b, &b.meter, math.MaxInt)
}

func (b *backlog) empty() bool { return b.gathering.Count == 0 && b.Empty() }

func (b *backlog) hasRoom(d *draft) bool {
	if b.empty() {
		return true
	}
	gathered := len(b.gathering.Frames)
	if l := b.conn.link; l != nil && !l.refusing && d.Class.Mode() != codec.FireAndForget {
		if b.gathering.Class.Priority() < d.Class.Priority() {
			gathered = 0
		}
		return b.BytesAhead(d.Class.Priority())+gathered < min(aheadBytes, b.conn.settings.bufferBytes)
	}
	// A split message that is being sent does not count, so others can overtake it.
	return b.Bytes()+gathered+d.BodyBytes <= b.conn.settings.bufferBytes || b.Bytes()+gathered == 0
}

// add adds a message that fits one packet.
func (b *backlog) add(d *draft, deadline queue.Time, r *Confirmation) {
	g, packetBytes := &b.gathering, b.conn.settings.packetBytes
	alone := deadline != 0 || r != nil
	if g.Count > 0 && (alone || g.Class != d.Class || g.Buffer.Room() < codec.MaxEnvelopeBytes+d.BodyBytes) {
		b.seal()
	}
	if alone {
		b.scratch = d.appendFrames(b.scratch[:0], packetBytes)
		b.push(queue.Run{Frames: b.scratch, Count: 1, Class: d.Class, Deadline: deadline}, r)
	} else {
		if g.Count == 0 {
			g.Buffer, g.Class = b.meter.Take(gatherBytes), d.Class
		}
		g.Buffer.B = d.appendFrames(g.Buffer.B, packetBytes)
		g.Frames, g.Count = g.Buffer.B, g.Count+1
	}
	if l := b.conn.link; l.room() > 0 {
		l.put(l.out) // the writer fills it
	}
}

// lend adds a message that has to be split, without copying its payload. It
// returns a reference to the link that points at the payload.
func (b *backlog) lend(d *draft, deadline queue.Time, r *Confirmation) (payload *queue.Buffer) {
	b.seal()
	payload = b.meter.Take(0)
	payload.B = d.payload
	body := b.meter.Take(d.PayloadOffset())
	body.B, body.Next = append(append(body.B, d.also...), d.headers...), payload.Retain()
	b.push(queue.SplitRun(&b.meter, &d.Envelope, body, deadline), r)
	return payload
}

func (b *backlog) push(run queue.Run, r *Confirmation) {
	run.Keep(&b.meter)
	b.Push(&run, r, b.conn.now())
	b.meter.Release(run.Buffer)
}

// seal moves the gathering run into the outbox.
func (b *backlog) seal() {
	run := b.gathering
	if run.Count == 0 {
		return
	}
	b.gathering = queue.Run{}
	if len(run.Frames) < gatherBytes/2 { // a short run must not pin a whole buffer
		defer b.meter.Release(run.Buffer)
		run.Buffer = nil
	}
	b.push(run, nil)
}

func (b *backlog) mark() queue.Mark {
	b.seal()
	return b.Mark()
}

// pump moves messages to the link as far as there is credit, up to a write's worth.
func (b *backlog) pump(l *link) {
	if l.room() <= 0 || len(l.out) >= writeBytes || b.empty() {
		return
	}
	room := min(l.room(), writeBytes-len(l.out))
	b.seal()
	b.now = b.conn.now()
	out := b.Fill(l.out, room, b.conn.settings.packetBytes, b.now)
	b.movedBytes += len(out) - len(l.out)
	l.putData(out)
}

func (b *backlog) sweep() {
	if now := b.conn.now(); b.HasExpired(now) {
		b.Sweep(now)
	}
}

func (b *backlog) discard() {
	b.seal()
	b.Trim(0)
	b.Rewind()
}

// Wanted is for the outbox. The rest of a split message that was refused is not sent.
func (*backlog) Wanted(e *entry) bool { return e.Tag == nil || e.Tag.err == nil }

// Encode is for the outbox. A message goes out with what is left of its TTL.
func (b *backlog) Encode(dst []byte, e *entry, frames []byte, _ int32) []byte {
	dst = append(dst, frames...)
	if e.Deadline != 0 {
		codec.SetTTL(dst[len(dst)-len(frames):], e.Deadline-b.now)
	}
	return dst
}

// Retire is for the outbox.
func (b *backlog) Retire(e *entry, _ int32, fate queue.Fate) {
	switch r := e.Tag; {
	case fate == queue.Sent && r != nil:
		b.conn.markSent(r)
	case fate == queue.Expired && r != nil:
		b.conn.resolve(r.token, ErrExpired)
	case fate == queue.Expired:
		b.conn.fail(ErrExpired)
	}
}
