package store

import (
	"iter"
	"slices"

	"github.com/gannetmq/gannet/codec"
	"github.com/gannetmq/gannet/queue"
)

// Ledger is what a durable subscription, a subject's queue or its dead letters are owed.
type Ledger struct {
	Space *Space
	// One of Durable and Subject is set.
	Durable *Durable
	Subject *Subject
	Dead    bool
	// Lanes is by falling priority.
	Lanes []*Lane
}

// Lane is a ledger's messages of one priority.
type Lane struct {
	Ledger   *Ledger
	Priority int
	Owed     queue.Set
	// Lease is above every number that may be with a receiver. After a crash, it
	// tells the messages that have surely never been delivered from the others.
	Lease uint64

	failures map[uint64]uint32
	grown    bool
}

// Failures returns how often the delivery of a message has failed.
func (l *Lane) Failures(number uint64) uint32 { return l.failures[number] }

// Len returns how many messages a ledger, which may be nil, is owed.
func (l *Ledger) Len() (n int) {
	if l != nil {
		for _, lane := range l.Lanes {
			n += lane.Owed.Len()
		}
	}
	return n
}

func (l *Ledger) lane(priority int) *Lane {
	if l != nil {
		for _, lane := range l.Lanes {
			if lane.Priority == priority {
				return lane
			}
		}
	}
	return nil
}

func (l *Ledger) openLane(priority int) *Lane {
	lane := l.lane(priority)
	if lane == nil {
		lane = &Lane{Ledger: l, Priority: priority}
		l.Lanes = append(l.Lanes, lane)
		slices.SortFunc(l.Lanes, func(a, b *Lane) int { return b.Priority - a.Priority })
	}
	return lane
}

// owe adds messages to a ledger. The caller claims their rows.
func (s *State) owe(l *Ledger, priority int, span codec.Span, fx *Effects) *Lane {
	lane := l.openLane(priority)
	if lane.Owed.Add(span); l.Subject != nil {
		s.Queued += span.Len()
	}
	if !lane.grown {
		lane.grown, fx.Grown = true, append(fx.Grown, lane)
	}
	return lane
}

// release takes out of a lane some messages that it has.
func (s *State) release(lane *Lane, span codec.Span) {
	if lane.Owed.Remove(span); lane.Ledger.Subject != nil {
		s.Queued -= span.Len()
	}
	if d := lane.Ledger.Durable; d != nil && d.Session != nil {
		d.Session.Replayed.Remove(span)
	}
	for row := range s.Rows(span) {
		s.claim(row, -1)
		if len(lane.failures) > 0 {
			delete(lane.failures, row.Number())
		}
		if lane.Ledger.Dead {
			delete(s.deadlines, row.Number())
			row.page.due = 0
		}
	}
	if len(lane.failures) == 0 {
		lane.failures = nil
	}
}

// Owing yields the parts of a span that a durable, which may be nil, or the queues
// of a namespace are owed. What it has yielded may be released meanwhile.
func (s *State) Owing(space *Space, d *Durable, span codec.Span) iter.Seq2[*Lane, codec.Span] {
	return func(yield func(*Lane, codec.Span) bool) {
		left := span.Len()
		each := func(lane *Lane, bounds codec.Span) bool {
			if lane == nil {
				return true
			}
			for part := range Parts(&lane.Owed, bounds) {
				if left -= part.Len(); !yield(lane, part) {
					return false
				}
			}
			return true
		}
		for i := 0; d != nil && i < len(d.Lanes); i++ {
			if !each(d.Lanes[i], span) {
				return
			}
		}
		if left == 0 || s.Queued == 0 { // no message is owed both to a durable and to a queue
			return
		}
		for run := range s.runs(span) {
			if run.Subject.Space == space && (!each(run.Subject.Queue.lane(run.Priority), run.Span) || !each(run.Subject.Dead.lane(run.Priority), run.Span)) {
				return
			}
		}
	}
}

// runs yields the owed messages of a span.
func (s *State) runs(span codec.Span) iter.Seq[Run] {
	return func(yield func(Run) bool) {
		var run Run
		for row := range s.rows(span, 2) {
			next := Run{Span: row.Span(), Subject: s.Subject(row), Priority: row.Priority()}
			if run.takes(&next) {
				continue
			}
			if !run.Empty() && !yield(run) {
				return
			}
			run = next
		}
		if !run.Empty() {
			yield(run)
		}
	}
}

// takes lengthens a run by another, if that continues it.
func (r *Run) takes(next *Run) bool {
	if r.To != next.From || r.Subject != next.Subject || r.Priority != next.Priority || r.Queued != next.Queued {
		return false
	}
	r.To = next.To
	return true
}
