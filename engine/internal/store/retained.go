package store

import (
	"bytes"
	"slices"

	"github.com/gannetmq/gannet/codec"
	"github.com/gannetmq/gannet/engine/internal/route"
)

// A retained value has a claim on its row, as a ledger would, and so stays while others are cleaned up.

// retention is what a message does to its subject's retained value.
type retention uint8

const (
	leavesValue retention = iota
	setsValue
	clearsValue
)

func retentionOf(m *Message) retention {
	switch {
	case !m.Retain:
		return leavesValue
	case m.ClearsValue():
		return clearsValue
	}
	return setsValue
}

// values is a tree of a namespace's retained values, by level.
type values struct {
	// number is that of the value which ends here, or 0.
	number uint64
	below  map[string]*values
}

// set gives a subject a number, or with 0 takes it out, and returns the one that it had.
func (v *values) set(subject []byte, number uint64) (old uint64) {
	if len(subject) == 0 {
		old, v.number = v.number, number
		return old
	}
	level, rest, _ := bytes.Cut(subject, []byte("."))
	child := v.below[string(level)]
	if child == nil {
		if child = new(values); v.below == nil {
			v.below = map[string]*values{}
		}
		v.below[string(level)] = child
	}
	if old = child.set(rest, number); child.number == 0 && len(child.below) == 0 {
		delete(v.below, string(level))
	}
	return old
}

// match appends the numbers that the rest of a pattern matches from here. V may be nil.
func (v *values) match(dst []uint64, pattern []byte) []uint64 {
	switch level, rest, _ := bytes.Cut(pattern, []byte(".")); {
	case v == nil:
	case len(pattern) == 0:
		if v.number != 0 {
			dst = append(dst, v.number)
		}
	case string(level) == "*" || string(level) == ">":
		for _, child := range v.below {
			if dst = child.match(dst, rest); string(level) == ">" {
				dst = child.match(dst, pattern)
			}
		}
	default:
		dst = v.below[string(level)].match(dst, rest)
	}
	return dst
}

// Retained returns, oldest first, the retained values of a namespace, which may be nil, that match a pattern.
// Guarded is as in a route.Member.
func (s *State) Retained(space *Space, pattern codec.Address, guarded bool) (rows []Row) {
	if space == nil {
		return nil
	}
	numbers := space.values.match(nil, pattern.Subject())
	slices.Sort(numbers)
	for _, number := range numbers {
		for row := range s.Rows(codec.Span{From: number, To: number + 1}) {
			if !guarded || !route.Hides(pattern, s.Subject(row).Address) {
				rows = append(rows, row)
			}
		}
	}
	return rows
}

// IsRetained reports whether a message is its subject's retained value.
func (s *State) IsRetained(row Row) bool { return s.retained.Contains(row.Number()) }

// hasReceiver is Owed, but leaves out the claim of a retained value.
func (s *State) hasReceiver(row Row) bool {
	return row.claims() > 2 || row.Owed() && !s.IsRetained(row)
}

// retain makes a message its subject's value.
func (s *State) retain(row Row) {
	s.replaceValue(s.Subject(row), row.Number())
	s.retained.Add(row.Span())
	s.claim(row, 1)
}

// unretain takes a message from its subject, if it is its value.
func (s *State) unretain(row Row) {
	if s.retained.Len() > 0 && s.IsRetained(row) {
		s.replaceValue(s.Subject(row), 0)
	}
}

func (s *State) replaceValue(subject *Subject, number uint64) {
	old := subject.Space.values.set(subject.Address.Subject(), number)
	for row := range s.Rows(codec.Span{From: old, To: old + 1}) {
		s.claim(row, -s.retained.Remove(row.Span()))
	}
}

// applyRetention follows the arrival of a run, of which only the last message counts.
func (s *State) applyRetention(run *Run, r retention) {
	for row := range s.Rows(codec.Span{From: run.To - 1, To: run.To}) {
		if r == setsValue {
			s.retain(row)
		} else {
			s.replaceValue(run.Subject, 0)
		}
	}
}
