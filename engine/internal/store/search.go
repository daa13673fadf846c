package store

import (
	"bytes"
	"iter"
	"maps"
	"slices"

	"github.com/gannetmq/gannet/codec"
	"github.com/gannetmq/gannet/engine/internal/route"
	"github.com/gannetmq/gannet/queue"
)

// There is no list of each subject's messages, which would double the index. A search goes through
// the column of subjects, and if they are few, only from the first message of each to its last.

const (
	// slicePages makes a slice some milliseconds of work.
	slicePages = 16
	// fewSubjects is the most that a slice looks at to find out which it wants.
	fewSubjects = 4096
)

// Search is for the messages of some subjects.
type Search struct {
	// Wanted is asked once for each subject in a slice.
	Wanted func(*Subject) bool
	// Unless Pattern is nil, all that are wanted are under it in Space, or wait in one of its links.
	Space   SpaceKey
	Pattern codec.Address
}

// Since returns the numbers of the messages from an ID on.
func (s *State) Since(id uint64) codec.Span {
	return codec.Span{From: s.numberOf(id, s.NextNumber), To: s.NextNumber}
}

// Next yields what a search finds among a bounded count of the first of some numbers, and takes those from them.
func (s *State) Next(q *Search, numbers *codec.Span) iter.Seq[Row] {
	subjects, areFew := s.candidates(q)
	if !areFew {
		pages := slicePages
		return s.scan(s.takeSlice(numbers, *numbers, &pages), s.finderOf(q.Wanted))
	}
	var bounds queue.Set
	subjects = slices.DeleteFunc(subjects, func(subject *Subject) bool {
		return subject.rows == 0 || subject.numbers.Within(*numbers).Empty() || !q.Wanted(subject)
	})
	for _, subject := range subjects {
		bounds.Add(subject.numbers)
	}
	find, pages := finderAmong(subjects), 4*slicePages
	if len(subjects) == 1 {
		pages = 16 * slicePages
	}
	var parts []codec.Span
	for span := bounds.First(*numbers); pages > 0; span = bounds.First(*numbers) {
		if span.Empty() {
			numbers.From = numbers.To
			break
		}
		parts = append(parts, s.takeSlice(numbers, span, &pages))
	}
	return func(yield func(Row) bool) {
		for _, part := range parts {
			for row := range s.scan(part, find) {
				if !yield(row) {
					return
				}
			}
		}
	}
}

// takeSlice returns as much of a span as is on some pages, and counts off those that it goes beyond. It takes all up to its end from some numbers.
func (s *State) takeSlice(numbers *codec.Span, span codec.Span, pages *int) codec.Span {
	first := s.search(span.From)
	if at := first + *pages; at < len(s.pages) && s.pages[at].number(0) < span.To {
		span.To = s.pages[at].number(0)
	}
	numbers.From, *pages = span.To, *pages-(s.search(span.To)-first)
	return span
}

// candidates returns some subjects, among which are all that a search wants, if they are few.
func (s *State) candidates(q *Search) (subjects []*Subject, areFew bool) {
	if q.Pattern == nil {
		return nil, false
	}
	start, isLiteral := q.Pattern.Subject(), true
	if wildcard := bytes.IndexAny(start, "*>"); wildcard >= 0 {
		start, isLiteral = start[:wildcard], false
	}
	if space := s.Space(q.Space); space != nil {
		for subject := range space.subjectOrder.From(func(other *Subject) bool { return bytes.Compare(other.Address.Subject(), start) >= 0 }) {
			if rest, found := bytes.CutPrefix(subject.Address.Subject(), start); !found || isLiteral && len(rest) > 0 {
				break
			}
			if subjects = append(subjects, subject); len(subjects) > fewSubjects {
				return nil, false
			}
		}
	}
	home := q.Space.Name()
	for space := range s.linkSpaces {
		if route.Home(space.Name) != home {
			continue
		}
		if len(subjects)+len(space.subjects) > fewSubjects {
			return nil, false
		}
		subjects = slices.AppendSeq(subjects, maps.Values(space.subjects))
	}
	return subjects, true
}

// finder returns the first of some rows of a page that may be wanted, or their end.
type finder func(p *page, from, to int) int

// finderAmong wants some subjects that have messages.
func finderAmong(subjects []*Subject) finder {
	if len(subjects) == 1 {
		id := uint64(subjects[0].id)
		return func(p *page, from, to int) int { return p.columns[subjectField].find(id, from, to) }
	}
	const bits = 1 << 15 // which tell most of the others without a search
	var (
		ids   []uint64
		maybe [bits / 64]uint64
	)
	for _, subject := range subjects {
		ids = append(ids, uint64(subject.id))
		maybe[subject.id%bits/64] |= 1 << (subject.id % 64)
	}
	slices.Sort(ids)
	return func(p *page, from, to int) int {
		for column := &p.columns[subjectField]; from < to; from++ {
			if id := column.at(from); maybe[id%bits/64]&(1<<(id%64)) != 0 {
				if _, wanted := slices.BinarySearch(ids, id); wanted {
					break
				}
			}
		}
		return from
	}
}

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
