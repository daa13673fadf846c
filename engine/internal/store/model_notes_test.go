package store_test

import (
	"cmp"
	"iter"
	"maps"
	"math"
	"slices"

	"github.com/gannetmq/gannet/codec"
	"github.com/gannetmq/gannet/engine/internal/store"
)

// within yields the stored messages of some spans.
func (m *model) within(spans []codec.Span) iter.Seq2[uint64, *row] {
	return func(yield func(uint64, *row) bool) {
		for _, span := range spans {
			for number := span.From; number < min(span.To, m.nextNumber); number++ {
				if r := m.rows[number]; r != nil && !yield(number, r) {
					return
				}
			}
		}
	}
}

func (m *model) matching(space string, patterns []string, from uint64) (numbers []uint64) {
	for number, r := range m.within([]codec.Span{{To: m.nextNumber}}) {
		if r.subject.space == space && r.id >= from && matches(patterns, r.subject.text) {
			numbers = append(numbers, number)
		}
	}
	return numbers
}

func (m *model) putDurable(space string, config codec.Durable, owner string, onlyNew bool, now int64) {
	of, from := named(space, config.Name), config.From
	config.From = 0
	if d := m.durables[of]; d != nil {
		if !onlyNew {
			d.config = config
		}
		return
	}
	m.durables[of] = &durable{config: config, owner: owner, mark: store.Mark{IdleSince: now}, session: newSession()}
	for _, number := range m.matching(space, config.Filters, from) {
		if r := m.rows[number]; from != 0 && m.mayRead(owner, r.subject) && !r.toAny && !m.inQueue(number) {
			m.owe(laneKey{"durable", of, r.priority}, number)
		}
	}
}

func (m *model) removeDurable(of name) {
	m.release(of)
	delete(m.durables, of)
	for k := range m.lanes {
		if k.kind == "durable" && k.of == of {
			delete(m.lanes, k)
			m.effects.add("gone", k)
		}
	}
}

func (m *model) markDurable(of name, mark store.Mark) {
	d := m.durables[of]
	if d.mark = mark; d.keepsNothing() {
		d.lost.Dropped += m.release(of)
	}
}

// release ends what a durable is owed, and returns how much that was.
func (m *model) release(of name) (count uint64) {
	for priority := codec.MaxPriority; priority > 0; priority-- {
		l := cmp.Or(m.lanes[laneKey{"durable", of, priority}], new(lane))
		for _, number := range slices.Sorted(maps.Keys(l.failures)) {
			count++
			if delete(l.failures, number); !m.owed(number) {
				m.giveUp(m.rows[number], codec.NoReceiver)
			}
		}
	}
	return count
}

// owing yields the lanes that a verdict of a durable, or of a queue's receiver, is for.
func (m *model) owing(by name, spans []codec.Span) iter.Seq2[uint64, laneKey] {
	return func(yield func(uint64, laneKey) bool) {
		for number, r := range m.within(spans) {
			for _, k := range []laneKey{{"durable", by, r.priority}, r.lane("queue"), r.lane("dead")} {
				if k.of.space == by.space && m.lanes[k].owes(number) && !yield(number, k) {
					return
				}
			}
		}
	}
}

func (m *model) ack(by name, spans []codec.Span) {
	for number, k := range m.owing(by, spans) {
		delete(m.lanes[k].failures, number)
		r := m.rows[number]
		r.needsNoticeIfGivenUp = false
		if k.kind == "dead" {
			r.deadline = storedAt(r.id) + r.ttl
		}
	}
}

func (m *model) withhold(from name, spans []codec.Span) {
	for _, span := range spans {
		for priority := codec.MaxPriority; priority > 0; priority-- {
			for number, k := range m.owing(from, []codec.Span{span}) {
				if k.kind != "durable" || k.priority != priority {
					continue
				}
				m.durables[from].lost.Dropped++
				m.effects.once("bereft", from)
				if delete(m.lanes[k].failures, number); !m.owed(number) {
					m.giveUp(m.rows[number], codec.NoReceiver)
				}
			}
		}
	}
}

func (m *model) fail(by name, failures uint32, spans []codec.Span) {
	for number, k := range m.owing(by, spans) {
		m.lanes[k].failures[number] = failures
	}
}

func (m *model) move(space, from, to string, spans []codec.Span, moved func(*row)) {
	for number, r := range m.within(spans) {
		if l := m.lanes[r.lane(from)]; r.subject.space == space && l.owes(number) {
			delete(l.failures, number)
			m.owe(r.lane(to), number)
			m.effects.add("moved", number, r.lane(to))
			moved(r)
		}
	}
}

func (m *model) bury(space string, spans []codec.Span) {
	m.move(space, "queue", "dead", spans, func(r *row) {
		r.deadline = math.MaxInt64
		m.giveUp(r, codec.DeadLettered)
	})
}

func (m *model) revive(space string, now int64, spans []codec.Span) {
	m.move(space, "dead", "queue", spans, func(r *row) { r.deadline = now + r.ttl })
}

func (m *model) remove(cause store.Cause, now int64, spans []codec.Span) {
	var first name
	owed := 0
	for number, r := range m.within(spans) {
		if cause == store.Cleaned && m.kept(number) || cause == store.Expired && m.deadline(number) > now {
			continue
		}
		// A value that has its time, or that somebody removes, is no loss.
		lost := m.owed(number) || m.isRetained(number) && cause != store.Expired && cause != store.Purged
		if m.isRetained(number) {
			delete(m.retained, r.topic())
		}
		if lost {
			if owed++; owed == 1 {
				first = r.subject
			}
			m.giveUp(r, codec.Reason(cause.String()))
			m.writeOff(number, cause)
		}
		delete(m.rows, number)
		m.effects.add("removed", number)
	}
	m.effects.add("removal", cause, owed, first)
	used := m.subjects()
	for k := range m.lanes {
		if k.kind != "durable" && !used[k.of] {
			delete(m.lanes, k)
			m.effects.add("gone", k)
		}
	}
}

func (m *model) writeOff(number uint64, cause store.Cause) {
	for k, l := range m.lanes {
		if l.owes(number) && k.kind == "durable" {
			if lost := &m.durables[k.of].lost; cause == store.Expired {
				lost.Expired++
			} else {
				lost.Dropped++
			}
			m.effects.once("bereft", k.of)
		}
		delete(l.failures, number)
	}
}
