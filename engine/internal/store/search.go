package store

import (
	"bytes"
	"iter"
	"slices"

	"github.com/gannetmq/gannet/codec"
)

// There is no list of each subject's messages, which would double the index. A search goes through
// the column of subjects, and for one subject only from its first message to its last.

// slicePages makes a slice some milliseconds of work.
const slicePages = 16

// Search is for the messages of some subjects.
type Search struct {
	// Wanted is asked once for each subject in a slice.
	Wanted func(*Subject) bool
	// Unless Pattern is nil, all that are wanted are under it, in Space, or have crossed a link.
	Space   SpaceKey
	Pattern codec.Address
}

// Since returns the numbers of the messages from an ID on.
func (s *State) Since(id uint64) codec.Span {
	return codec.Span{From: s.numberOf(id, s.NextNumber), To: s.NextNumber}
}

// Next yields what a search finds among a bounded count of the first of some numbers, and takes those from them.
func (s *State) Next(q *Search, numbers *codec.Span) iter.Seq[Row] {
	slice, pages := *numbers, slicePages
	only, isLiteral := s.onlySubject(q)
	if isLiteral {
		if slice, pages = slice.Within(only.bounds()), 16*slicePages; slice.Empty() || !q.Wanted(only) {
			numbers.From = numbers.To
			return func(func(Row) bool) {}
		}
	}
	if at := s.search(slice.From) + pages; at < len(s.pages) && s.pages[at].number(0) < slice.To {
		slice.To, numbers.From = s.pages[at].number(0), s.pages[at].number(0)
	} else {
		numbers.From = numbers.To
	}
	if isLiteral {
		return s.scan(slice, func(p *page, from, to int) int { return p.columns[subjectField].find(uint64(only.id), from, to) })
	}
	return s.scan(slice, s.finderOf(q.Wanted))
}

// onlySubject reports whether a search can find but one subject, and returns that, or nil.
func (s *State) onlySubject(q *Search) (only *Subject, isLiteral bool) {
	if q.Pattern == nil || s.crossed > 0 || bytes.ContainsAny(q.Pattern.Subject(), "*>") {
		return nil, false
	}
	if space := s.Space(q.Space); space != nil {
		only = space.subjects[string(q.Pattern)]
	}
	return only, true
}

// bounds has the numbers of all messages of a subject, which may be nil.
func (s *Subject) bounds() codec.Span {
	if s == nil {
		return codec.Span{}
	}
	return s.numbers
}

// finder returns the first of some rows of a page that may be wanted, or their end.
type finder func(p *page, from, to int) int

func (s *State) finderOf(wanted func(*Subject) bool) finder {
	const unknown, yes, no = 0, 1, 2
	verdicts := make([]uint8, len(s.byID))
	return func(p *page, from, to int) int {
		for subjects := &p.columns[subjectField]; from < to; from++ {
			id := subjects.at(from)
			if id >= uint64(len(verdicts)) || verdicts[id] == no || (Row{p, from}).claims() == 0 { // a removed row's subject may be gone
				continue
			}
			if verdicts[id] == unknown && !wanted(s.byID[id]) {
				verdicts[id] = no
				continue
			}
			verdicts[id] = yes
			break
		}
		return from
	}
}

func (s *State) scan(span codec.Span, find finder) iter.Seq[Row] {
	return func(yield func(Row) bool) {
		for _, p := range s.pages[s.search(span.From):] {
			end := p.search(span.To)
			for i := find(p, p.search(span.From), end); i < end; i = find(p, i+1, end) {
				if row := (Row{p, i}); row.claims() > 0 && !yield(row) {
					return
				}
			}
			if end < p.rows {
				return
			}
		}
	}
}

// Matching yields the messages of a namespace, among some numbers, whose subject matches one of some patterns.
func (s *State) Matching(space *Space, patterns []string, numbers codec.Span) iter.Seq[Row] {
	var addresses []codec.Address
	for _, pattern := range patterns {
		addresses = append(addresses, codec.AppendSubject(nil, pattern))
	}
	q := &Search{Wanted: func(subject *Subject) bool {
		return subject.Space == space && slices.ContainsFunc(addresses, func(a codec.Address) bool { return a.Matches(subject.Address) })
	}}
	if len(addresses) == 1 && space != nil {
		q.Space, q.Pattern = space.Key, addresses[0]
	}
	return func(yield func(Row) bool) {
		for !numbers.Empty() {
			for row := range s.Next(q, &numbers) {
				if !yield(row) {
					return
				}
			}
		}
	}
}
