package engine

import (
	"github.com/gannetmq/gannet/codec"
	"github.com/gannetmq/gannet/engine/internal/route"
	"github.com/gannetmq/gannet/queue"
)

// A link publishes a copy of each message again, with a new head. One to another broker
// does so in a namespace of its own, whose only subscriber is its connection.

type link = route.Link[*subscription]

// crossingBytes is how much of a link's copies is dispatched at a time.
const crossingBytes = 64 << 10

// copyFor returns the envelope of a link's copy of a message that has one subject, and whether
// the link takes it. The Address is appended to room, and is nil if the copy can have none.
func copyFor(k *link, e *codec.Envelope, room []byte) (copied codec.Envelope, taken bool) {
	rights := k.Rights.Load()
	// No reply could come back from another broker.
	if !k.Takes(e.Cost) || !rights.Reads.Allows(e.Address) || k.Remote != "" && codec.IsPrivate(e.Reply) {
		return copied, false
	}
	copied = *e
	copied.Address, copied.Original, copied.Token, copied.Key, copied.Notify = k.AppendTarget(room, e.Address.Subject()), e.Address, 0, nil, nil
	return copied, copied.Address == nil || rights.Writes.Allows(copied.Address)
}

// crossLinks follows the dispatch of non-persistent messages to the same buckets.
func (l *loop) crossLinks(d *delivery, buckets []*bucket, toAny bool) {
	for _, b := range buckets {
		if b.Link != nil && !d.hasOriginal {
			l.cross(d, b.Link, toAny)
		}
	}
}

func (l *loop) cross(d *delivery, k *link, toAny bool) {
	if l.crossed == nil {
		l.crossed = make([]byte, 0, crossingBytes+codec.MaxFrameBytes)
	}
	var (
		g           = &l.crossing
		out         = l.crossed[:0]
		taken, lost int
	)
	for rest := d.Frames; len(rest) > 0; {
		var e codec.Envelope
		frame := codec.First(rest)
		body, _ := e.Parse(frame) // checked on arrival
		bodyOffset, length, count := len(frame)-len(body), len(frame), 1
		if length < len(rest) {
			length, count, _ = codec.Repeats(rest, frame.Head(bodyOffset), codec.MaxFrameBytes)
		}
		same := rest[:length]
		rest = rest[length:]

		copied, takes := copyFor(k, &e, l.target[:0])
		if !takes {
			continue
		}
		var found matches
		if taken += count; copied.Address != nil {
			found, _ = l.routes.Lookup(k.Target, copied.Address) // made of valid parts
		}
		switch topic := found.Topic(); {
		case copied.Address == nil || len(found.Buckets) == 0 && k.Remote != "":
			lost += count
		case toAny || e.Split || topic != nil && topic.Hold:
			g.dispatch()
			for ; len(same) > 0; same = same[len(codec.First(same)):] {
				l.crossAlone(d, k, copied, codec.First(same)[bodyOffset:], topic)
			}
		case len(found.Buckets) > 0:
			out = l.gatherCopies(out, d, k, &copied, same, bodyOffset, found)
		}
	}
	g.dispatch()
	if k.Taken.Add(uint64(taken)); lost > 0 {
		k.Lost.Add(uint64(lost))
	}
}

// gatherCopies appends to out the copies of frames that have the same head, and adds them to the crossing run.
func (l *loop) gatherCopies(out []byte, d *delivery, k *link, e *codec.Envelope, frames []byte, bodyOffset int, found matches) []byte {
	g := &l.crossing
	l.rehead = e.Append(l.rehead[:0])
	head := codec.Frame(l.rehead).Head(len(l.rehead))
	for len(frames) > 0 {
		if len(out) >= crossingBytes {
			g.dispatch()
			found, _ = l.routes.Lookup(k.Target, e.Address) // as the dispatch may have looked up others
			out = out[:0]
		}
		start := len(out)
		frame := codec.First(frames)
		out, frames = codec.AppendWithHead(out, head, frame[bodyOffset:]), frames[len(frame):]
		g.add(d.source, out[start:], len(l.rehead), d.Deadline, found)
		g.via = k
		for start = len(out); len(frames) > 0 && len(out) < crossingBytes; g.Count++ {
			frame = codec.First(frames)
			out, frames = codec.AppendWithHead(out, head, frame[bodyOffset:]), frames[len(frame):]
			g.largestBody = max(g.largestBody, len(frame)-bodyOffset)
		}
		g.Frames = g.Frames[:len(g.Frames)+len(out)-start]
	}
	return out
}

// crossAlone publishes the copy of a message that cannot be part of a longer run. The target's topic may be nil.
func (l *loop) crossAlone(d *delivery, k *link, e codec.Envelope, body []byte, topic *codec.Topic) {
	m := claim{via: k}
	if topic != nil && topic.Hold {
		if l.hasTooManyCopies() {
			k.Lost.Add(1)
			return
		}
		d.source.hold(&e, &m)
	}
	if !e.Split {
		e.BodyBytes = len(body)
	}
	l.rehead = append(e.Append(l.rehead[:0]), body...)
	run := queue.Run{Frames: l.rehead, Count: 1, Class: e.Class, Deadline: d.Deadline}
	switch {
	case m.persistent && e.Split:
		messages, body := queue.Copy(l.rehead), queue.NewCursor(d.Buffer.Next)
		messages.Next = queue.Take(e.BodyBytes) // of its own, since no meter counts what the store has
		messages.Next.B = body.Append(messages.Next.B, e.BodyBytes)
		_ = d.source.conclude(m, d.source.proposeChain(&e, m.sequence, messages, nil, topic))
		return
	case m.persistent:
		_ = d.source.conclude(m, d.source.propose(&e, m.sequence, l.rehead, body, topic, 0))
		return
	case e.Split:
		run = queue.SplitRun(&l.outboxMeter, &e, d.Buffer.Next.Retain(), d.Deadline)
	}
	l.route(&delivery{Run: run, source: d.source, via: k, id: l.newMessages(1), largestBody: len(body), hasOriginal: true}, k.Target, e.Any)
}

// leadsToListener reports whether a link's copy of a request would have a subscription to go to, here.
func (l *loop) leadsToListener(k *link, e *codec.Envelope) bool {
	copied, taken := copyFor(k, e, l.target[:0])
	return taken && copied.Address != nil && l.isHeard(k.Target, &copied, true)
}
