package relay

import (
	"cmp"
	"slices"

	"github.com/gannetmq/gannet/codec"
	"github.com/gannetmq/gannet/engine/internal/courier"
	"github.com/gannetmq/gannet/engine/internal/store"
	"github.com/gannetmq/gannet/queue"
)

// receiving is a member's messages that await a verdict.
type receiving struct {
	// unjudged has those that the loop has been given.
	unjudged queue.Set
	// carried has those that it had from an earlier leader, which the present one need not send again.
	carried queue.Set
	// held waits for its join to be answered, or for room: each partition keeps to the most prefetch, and all together must.
	held       []courier.Delivery
	progressAt queue.Time
}

func spanOf(d *courier.Delivery) codec.Span {
	return codec.Span{From: d.Number, To: d.Number + uint64(d.Count)}
}

// deliver takes over the buffer. It applies the rules again, as the leader's node may not have the newest.
func (f *front) deliver(m *member, partition int, d *courier.Delivery) {
	if !d.Owed && !d.Retained && !m.terms.Peek {
		m.placesIn(partition)[d.Class.Priority()] = spanOf(d).To
	}
	d.Number, d.Tenure, f.readers[m.client] = codec.InPartition(partition, d.Number), f.stays[partition].tenure, struct{}{}
	if (!d.Owed || m.carried.First(spanOf(d)).Empty()) && m.client.mayRead(d) {
		f.admit(m, d)
		return
	}
	defer d.Buffer.Release()
	for ; d.Count > 0; d.Count, d.Number, d.ID = d.Count-1, d.Number+1, d.ID+1 {
		one := *d
		one.Frames, one.Count = codec.First(d.Frames), 1
		if d.Frames = d.Frames[len(one.Frames):]; d.Count > 1 {
			one.HeldBytes = 0
		}
		r := courier.Request{Kind: courier.ToRetire, Fate: courier.Done, Span: spanOf(&one), Priority: one.Class.Priority(), Count: int(one.HeldBytes)}
		switch {
		case d.Owed && m.carried.Remove(r.Span) > 0:
			r.Fate = courier.Sent
		case m.client.mayRead(&one):
			one.Buffer.Retain()
			f.admit(m, &one)
			continue
		case d.Owed:
			r.Fate = courier.Unsent
		}
		f.askAbout(m, r)
	}
}

// mayRead has nothing to add for a client of one partition, which is at the leader's node.
func (c *client) mayRead(d *courier.Delivery) bool {
	rules, frames := c.Session.Grant().Reads, d.Frames
	if c.Only != nil || rules.AllowsAll() {
		return true
	}
	for range d.Count {
		frame := codec.First(frames)
		if frames = frames[len(frame):]; !rules.AllowsStored(frame.Address(), frame.Original(), d.Dead) {
			return false
		}
	}
	return true
}

func (f *front) admit(m *member, d *courier.Delivery) {
	if d.Owed && (len(m.held) > 0 || !m.hasRoomFor(d)) {
		m.held, f.gated[m] = append(m.held, *d), struct{}{}
		f.release(m)
	} else {
		f.pass(m, d)
	}
}

func (m *member) hasRoomFor(d *courier.Delivery) bool {
	most := m.terms.MostPrefetch
	if m.terms.Ordered {
		most = 1
	}
	switch {
	case m.join != nil && (m.join.task != nil || m.join.changing > 0):
		return false
	case most == 0 || m.paused || m.scope == only(m.home):
		return true
	}
	return m.unjudged.Len() == 0 || m.unjudged.Len()+int(d.Count) <= most || m.unjudged.Contains(d.Number)
}

func (f *front) pass(m *member, d *courier.Delivery) {
	if d.Owed {
		if m.unjudged.Len() == 0 {
			m.progressAt = f.now
		}
		m.unjudged.Add(spanOf(d))
	}
	m.consumer.Deliver(d)
}

// release passes on what has room by now: the most urgent first, and then the oldest. Each partition's stay in order.
func (f *front) release(m *member) {
	for len(m.held) > 0 {
		var (
			next int
			seen set
		)
		for i := range m.held {
			d, best := &m.held[i], &m.held[next]
			partition, _ := codec.PartitionOf(d.Number)
			if !seen.has(partition) && cmp.Or(cmp.Compare(best.Class.Priority(), d.Class.Priority()), cmp.Compare(d.ID, best.ID)) < 0 {
				next = i
			}
			seen |= only(partition)
		}
		if !m.hasRoomFor(&m.held[next]) {
			return
		}
		f.pass(m, &m.held[next])
		m.held = slices.Delete(m.held, next, next+1)
	}
	delete(f.gated, m)
}

// openGate passes on all that is held, for the loop to send or give back.
func (f *front) openGate(m *member) {
	if m.join == nil || m.join.task == nil {
		for i := range m.held {
			f.pass(m, &m.held[i])
		}
		m.held = nil
		delete(f.gated, m)
	}
}

// reviewGates stops counting what has had no verdict for the ack timeout, which an earlier leader may have taken back.
func (f *front) reviewGates() {
	for m := range f.gated {
		if f.now-m.progressAt >= f.relay.ackTimeout {
			m.unjudged = queue.Set{}
			f.release(m)
		}
	}
}

func (m *member) dropHeld(from, to uint64) {
	m.held = slices.DeleteFunc(m.held, func(d courier.Delivery) bool {
		drops := from <= d.Number && d.Number < to
		if drops {
			d.Buffer.Release()
		}
		return drops
	})
}

// carryOver follows the loss of a partition's leader.
func (m *member) carryOver(partition int) {
	numbers := numbersOf(partition)
	m.dropHeld(numbers.From, numbers.To)
	m.carried.Remove(numbers)
	for span := range m.unjudged.Spans(numbers) {
		m.carried.Add(span)
	}
}

// retire passes on that messages have left the outbox.
func (f *front) retire(m *member, r *courier.Request) {
	partition, own := locate(r.Span)
	s, unclaimed := &f.stays[partition], r.Fate == courier.Unclaimed || r.Fate == courier.UnclaimedValue
	if r.Fate == courier.Unsent {
		m.unjudged.Remove(r.Span)
		m.carried.Remove(r.Span)
		f.release(m)
	}
	switch current := s.leader != nil && s.tenure == r.Token; {
	case current:
		if r.Fate == courier.Unclaimed {
			at := &m.placesIn(partition)[r.Priority]
			*at, s.floor = min(*at, own.From), min(s.floor, own.From)
		}
		f.askAbout(m, *r)
	case unclaimed:
		m.tellLosses(store.Losses{Dropped: uint64(r.Span.Len())})
	case r.Fate == courier.Unsent: // which the present leader may have been told is sent
		f.askAbout(m, courier.Request{Kind: courier.ToJudge, Verdict: codec.Deferred, Span: r.Span})
	}
}
