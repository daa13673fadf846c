package store

import (
	"iter"
	"slices"

	"github.com/gannetmq/gannet/codec"
	"github.com/gannetmq/gannet/queue"
)

// slicePages makes a slice some milliseconds of work.
const slicePages = 16

// Since returns the numbers of the messages from an ID on.
func (s *State) Since(id uint64) codec.Span {
	return codec.Span{From: s.numberOf(id, s.NextNumber), To: s.NextNumber}
}

// Slice returns the start of some numbers, which has a bounded count of messages.
func (s *State) Slice(numbers codec.Span) codec.Span {
	if at := s.search(numbers.From) + slicePages; at < len(s.pages) {
		numbers.To = min(numbers.To, s.pages[at].number(0))
	}
	return numbers
}

// Matching yields the messages of a namespace, among some numbers, whose subject matches one of some patterns.
func (s *State) Matching(space *Space, patterns []string, numbers codec.Span) iter.Seq[Row] {
	var addresses []codec.Address
	for _, pattern := range patterns {
		addresses = append(addresses, codec.AppendSubject(nil, pattern))
	}
	return s.Under(numbers, func(subject *Subject) bool {
		return subject.Space == space && slices.ContainsFunc(addresses, func(a codec.Address) bool { return a.Matches(subject.Address) })
	})
}

// Under yields the messages, among some numbers, whose subject is wanted. It asks once for each subject.
func (s *State) Under(numbers codec.Span, wanted func(*Subject) bool) iter.Seq[Row] {
	return func(yield func(Row) bool) {
		const unknown, yes, no = 0, 1, 2
		verdicts := make([]uint8, len(s.byID))
		for row := range s.Rows(numbers) {
			id := row.field(subjectField)
			if verdicts[id] == unknown {
				if verdicts[id] = no; wanted(s.byID[id]) {
					verdicts[id] = yes
				}
			}
			if verdicts[id] == yes && !yield(row) {
				return
			}
		}
	}
}

// Backlog describes a ledger, which may be nil.
func (s *State) Backlog(l *Ledger) codec.Backlog {
	backlog := codec.Backlog{Owed: l.Len()}
	if backlog.Owed == 0 {
		return backlog
	}
	oldest := uint64(codec.MaxPersistentID)
	for _, lane := range l.Lanes {
		for row := range s.Rows(lane.Owed.First(queue.Everything)) {
			oldest = min(oldest, row.ID())
			break
		}
	}
	backlog.Oldest = codec.IDTime(oldest)
	return backlog
}

// Expiring returns messages whose time is up, each of them once. It stops after
// about a million, and then says that there may be more.
func (s *State) Expiring(now int64) (spans []codec.Span, more bool) {
	const mostPages = 256
	looked := 0
	for _, p := range s.pages {
		if p.due > now {
			continue
		}
		if looked++; looked > mostPages {
			return spans, true
		}
		p.due = never
		for row := range s.Rows(codec.Span{From: p.number(0), To: p.end()}) {
			if deadline := s.Deadline(row); deadline <= now {
				spans = Extend(spans, row.Span())
			} else {
				p.due = min(p.due, deadline)
			}
		}
	}
	return spans, false
}

// ReviewExpiry has Expiring return again what it has returned, if that is still stored.
func (s *State) ReviewExpiry() {
	for _, p := range s.pages {
		p.due = 0
	}
}
