package client

import (
	"math"
	"time"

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
	// persistentPatience keeps a burst of persistent messages in the order of publishing,
	// though it waits for the disk. Past it, the connection is jammed, and priority acts.
	persistentPatience = time.Second
)

// tag is what the client knows of an entry in its backlog.
type tag struct {
	request *request
	// sequence is the number of the entry's next message, if they are persistent.
	sequence uint64
	need     orderNeed
}

type entry = queue.Entry[tag]

// backlog holds the messages that cannot go to the writer yet, for lack of
// credit or of a link, and those too large for one write. It is the outbox that
// the broker uses too, but nothing is shed from it. The Conn's mutex guards it.
type backlog struct {
	queue.Outbox[tag]
	ordering
	conn  *Conn
	meter queue.Meter
	// gathering is a run that is still growing, and comes after all in the outbox.
	gathering    queue.Run
	gatheringTag tag
	// movedBytes is how much has gone to the writer.
	movedBytes int
	now        queue.Time
	// streamed says that this pump has sent a message that is not persistent.
	streamed bool
	scratch  []byte
}

func (b *backlog) open(c *Conn) {
	b.conn, b.PersistentPatience = c, persistentPatience
	b.Open(b, &b.meter, math.MaxInt)
}

func (b *backlog) empty() bool { return b.gathering.Count == 0 && b.Empty() }

func (b *backlog) hasRoom(d *draft) bool {
	if d.Class.Persistent() {
		return b.conn.hasRoomForPersistent(d)
	}
	if b.empty() {
		return true
	}
	gathered := len(b.gathering.Frames)
	if l := b.conn.link; l != nil && !l.refusing && d.Class.Mode() != codec.FireAndForget {
		rank := b.rank(d.Class, d.need)
		if b.rank(b.gathering.Class, b.gatheringTag.need) < rank {
			gathered = 0
		}
		return b.BytesAhead(rank)+gathered < min(aheadBytes, b.conn.settings.bufferBytes)
	}
	// A split message that is being sent does not count, so others can overtake it.
	return b.Bytes()+gathered+d.BodyBytes <= b.conn.settings.bufferBytes || b.Bytes()+gathered == 0
}

// add adds a non-persistent message that fits one packet.
func (b *backlog) add(d *draft, deadline queue.Time, r *request) {
	if deadline == 0 && r == nil {
		b.gather(d)
	} else {
		b.scratch = d.appendFrames(b.scratch[:0], b.conn.settings.packetBytes)
		b.addAlone(d, queue.Run{Frames: b.scratch, Count: 1, Class: d.Class, Deadline: deadline}, tag{request: r})
	}
	b.nudge()
}

// gather adds a message to the run that is growing, or to a new one, and returns the run's length.
func (b *backlog) gather(d *draft) int32 {
	g := &b.gathering
	if g.Count == 0 || g.Class != d.Class || b.gatheringTag.need != d.need || g.Buffer.Room() < codec.MaxEnvelopeBytes+d.BodyBytes {
		b.seal()
		*g, b.gatheringTag = queue.Run{Buffer: b.meter.Take(gatherBytes), Class: d.Class}, tag{need: d.need}
	}
	b.chain(d)
	g.Buffer.B = d.appendFrames(g.Buffer.B, b.conn.settings.packetBytes)
	g.Frames, g.Count = g.Buffer.B, g.Count+1
	return g.Count
}

// nudge wakes the writer if it could send something.
func (b *backlog) nudge() {
	if l := b.conn.link; l.room() > 0 {
		l.put(l.out)
	}
}

// lend adds a message that has to be split, without copying its payload. It
// returns a reference to the link that points at the payload.
func (b *backlog) lend(d *draft, deadline queue.Time, r *request) (payload *queue.Buffer) {
	payload = b.meter.Take(0)
	payload.B = d.payload
	body := b.meter.Take(d.PayloadOffset())
	body.B, body.Next = append(append(body.B, d.also...), d.headers...), payload.Retain()
	b.addAlone(d, queue.SplitRun(&b.meter, &d.Envelope, body, deadline), tag{request: r})
	return payload
}

// addAlone adds a message as a run of its own.
func (b *backlog) addAlone(d *draft, run queue.Run, t tag) {
	b.seal()
	b.chain(d)
	t.need = d.need
	b.push(run, t)
}

func (b *backlog) push(run queue.Run, t tag) {
	run.Keep(&b.meter)
	if run.Class.Persistent() {
		b.conn.unconfirmed.keep(run, t.sequence)
	}
	priority := run.Class.Priority()
	run.Class = run.Class.WithPriority(b.rank(run.Class, t.need))
	if b.Push(&run, t, b.conn.now()); t.need == someOrdered && run.Class.Priority() < priority {
		b.KeepOrder() // or on its other subjects, a later one of the same priority would overtake it
	}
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
	b.push(run, b.gatheringTag)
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
	b.now, b.streamed = b.conn.now(), false
	out := b.Fill(l.out, room, b.conn.settings.packetBytes, b.now)
	b.movedBytes += len(out) - len(l.out)
	streamedTo := l.streamedTo
	if l.putData(out); !b.streamed {
		l.streamedTo = streamedTo
	}
}

func (b *backlog) sweep() {
	if now := b.conn.now(); b.HasExpired(now) {
		b.Sweep(now)
	}
}

func (b *backlog) discard() {
	b.seal()
	b.Clear()
	b.Rewind()
}

// Wanted is for the outbox. The rest of a split message that was refused is not sent.
func (b *backlog) Wanted(e *entry) bool {
	if e.Class.Persistent() {
		return b.conn.unconfirmed.wants(e)
	}
	return e.Tag.request == nil || e.Tag.request.err == nil
}

// Encode is for the outbox. A message goes out with what is left of its TTL.
func (b *backlog) Encode(dst []byte, e *entry, frames []byte, count int32) []byte {
	if e.Class.Persistent() {
		dst = b.conn.appendSequence(dst, e.Tag.sequence, count)
	}
	dst = append(dst, frames...)
	if e.Deadline != 0 {
		codec.SetTTLs(dst[len(dst)-len(frames):], e.Deadline-b.now)
	}
	return dst
}

// Retire is for the outbox.
func (b *backlog) Retire(e *entry, count int32, fate queue.Fate) {
	if e.Tag.need != noneOrdered {
		b.chained -= int(count)
	}
	switch r := e.Tag.request; {
	case e.Class.Persistent():
		if fate == queue.Expired {
			b.conn.giveUp(codec.Span{From: e.Tag.sequence, To: e.Tag.sequence + uint64(count)}, ErrExpired)
		}
		e.Tag.sequence += uint64(count)
	case fate == queue.Sent:
		if b.streamed = true; r != nil {
			b.conn.markSent(r)
		}
	case fate == queue.Expired && r != nil:
		b.conn.resolve(r.token, ErrExpired)
	case fate == queue.Expired:
		b.conn.fail(ErrExpired)
	}
}
