package store

import (
	"bytes"
	"iter"
	"slices"

	"github.com/gannetmq/gannet/codec"
	"github.com/gannetmq/gannet/queue"
)

// Matching yields the messages of a namespace from an ID on whose subject matches one of some patterns.
func (s *State) Matching(space *Space, patterns []string, from uint64) iter.Seq[Row] {
	return func(yield func(Row) bool) {
		var addresses []codec.Address
		for _, pattern := range patterns {
			addresses = append(addresses, codec.AppendSubject(nil, pattern))
		}
		const unknown, yes, no = 0, 1, 2
		verdicts := make([]uint8, len(s.byID))
		for row := range s.Rows(codec.Span{From: s.numberOf(from, s.NextNumber), To: s.NextNumber}) {
			id := row.field(subjectField)
			if verdicts[id] == unknown {
				subject := s.byID[id]
				if verdicts[id] = no; subject.Space == space && slices.ContainsFunc(addresses, func(a codec.Address) bool { return a.Matches(subject.Address) }) {
					verdicts[id] = yes
				}
			}
			if verdicts[id] == yes && !yield(row) {
				return
			}
		}
	}
}

// Queues yields the queues of a namespace, which may be nil, or their dead letters,
// whose subject matches a pattern.
func (space *Space) Queues(pattern codec.Address, dead bool) iter.Seq[*Ledger] {
	return func(yield func(*Ledger) bool) {
		each := func(subject *Subject) bool {
			return subject == nil || subject.Ledger(dead) == nil || !pattern.Matches(subject.Address) || yield(subject.Ledger(dead))
		}
		switch {
		case space == nil:
		case !bytes.ContainsAny(pattern.Subject(), "*>"):
			each(space.subjects[string(pattern)])
		default:
			for subject := range space.queues {
				if !each(subject) {
					return
				}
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
