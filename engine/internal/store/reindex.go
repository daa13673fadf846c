package store

import (
	"errors"
	"maps"

	"github.com/gannetmq/gannet/codec"
	"github.com/gannetmq/gannet/queue"
)

var errForeignRows = errors.New("an index does not fit the checkpoint")

// Files returns the files that the checkpoint names.
func (r *Restoration) Files() []*File { return r.state.files }

// Describe adds the next record of a file to its index, for want of an index file.
func (r *Restoration) Describe(f *File, p *Publish, offset int64) (err error) {
	if p.Number < f.Span().To {
		return errForeignRows
	}
	s := r.state
	var m Message
	for rest, number, id := p.Messages, p.Number, p.ID; len(rest) > 0; id++ {
		if rest, err = m.Parse(rest); err != nil {
			return err
		}
		for place, address := range m.Addresses() {
			values := s.describe(s.openSpace(p.Space), nil, p, &m, address, p.termsOf(&m, place), offset)
			values[numberField], values[idField], values[userField] = number, id, s.users.intern(p.User)
			f.add(&values)
			number++
		}
	}
	return nil
}

// Finish returns the state, and how many of its messages no index had.
func (r *Restoration) Finish() (s *State, missing int, err error) {
	s = r.state
	var end uint64
	for i, f := range s.files {
		if r.live[i].Len() == 0 { // such a file may be anywhere in the list
			f.pages = nil
		}
		f.close()
		if span := f.Span(); !span.Empty() {
			if span.From < end || span.To > s.NextNumber {
				return nil, 0, errForeignRows
			}
			end = span.To
		}
	}
	s.listPages()
	for i, f := range s.files {
		for span := range r.live[i].Spans(f.Span()) {
			for row := range s.rows(span, 0) {
				if !s.knowsNamesOf(row) {
					return nil, 0, errForeignRows
				}
				s.enliven(row)
			}
		}
		missing += r.live[i].Len() - f.Live
	}
	for d := range s.durables {
		d.Lost.Dropped += uint64(s.reclaim(&d.Ledger))
	}
	for _, subject := range s.byID {
		if subject != nil {
			s.reclaim(subject.Queue)
			s.reclaim(subject.Dead)
			s.Queued += subject.Queue.Len() + subject.Dead.Len()
			s.dropIfUnused(subject, new(Effects))
		}
	}
	for span := range r.retained.Spans(queue.Everything) { // after the ledgers, which go by who else has a claim
		for row := range s.Rows(span) {
			s.retain(row)
		}
	}
	maps.DeleteFunc(s.deadlines, func(number uint64, deadline int64) bool {
		for row := range s.Rows(codec.Span{From: number, To: number + 1}) {
			row.page.due = min(row.page.due, deadline)
			return false
		}
		return true
	})
	return s, missing, nil
}

func (s *State) knowsNamesOf(row Row) bool {
	knows := func(id uint64) bool { return id < uint64(len(s.byID)) && s.byID[id] != nil }
	notify := row.field(notifyField)
	return knows(row.field(subjectField)) && (notify == 0 || knows(notify)) && row.Priority() > 0 && row.field(userField) < uint64(len(s.users.list))
}

// reclaim claims the rows of a ledger, which may be nil. It drops the numbers
// that have none, and returns how many.
func (s *State) reclaim(l *Ledger) (dropped int) {
	if l == nil {
		return 0
	}
	for _, lane := range l.Lanes {
		var gaps []codec.Span
		for span := range lane.Owed.Spans(queue.Everything) {
			for row := range s.Rows(span) {
				if l.Subject != nil && (row.Owed() || s.Subject(row) != l.Subject || row.Priority() != lane.Priority) {
					continue
				}
				s.claim(row, 1)
				if number := row.Number(); number > span.From {
					gaps = append(gaps, codec.Span{From: span.From, To: number})
				}
				span.From = row.Number() + 1
			}
			if !span.Empty() {
				gaps = append(gaps, span)
			}
		}
		for _, gap := range gaps {
			dropped += lane.Owed.Remove(gap)
		}
	}
	return dropped
}
