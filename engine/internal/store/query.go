package store

import (
	"github.com/gannetmq/gannet/codec"
	"github.com/gannetmq/gannet/queue"
)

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
