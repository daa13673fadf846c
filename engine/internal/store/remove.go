package store

import (
	"slices"

	"github.com/gannetmq/gannet/codec"
	"github.com/gannetmq/gannet/queue"
)

// Cause is why messages are removed.
type Cause uint8

// The causes.
const (
	// Cleaned messages were owed to nobody when space was needed.
	Cleaned Cause = iota
	Expired
	Evicted
	Purged
	Damaged
)

var reasons = [...]codec.Reason{codec.NoReceiver, codec.Expired, codec.Evicted, codec.Purged, codec.Damaged}

func (c Cause) String() string { return string(reasons[c]) }

// Count adds to the losses of a subscription.
func (l *Losses) Count(cause Cause, n int) {
	if cause == Expired {
		l.Expired += uint64(n)
	} else {
		l.Dropped += uint64(n)
	}
}

// Removal is the messages that one record removed.
type Removal struct {
	Cause   Cause
	Numbers queue.Set
	// Owed is how many of them were owed, and Subject is the first such one's.
	Owed    int
	Subject *Subject
	// Subjects has those of all, unless they are Many. A look at everybody then adds little to each.
	Subjects map[*Subject]struct{}
	Many     bool
	// Bereft is the durables that were owed any.
	Bereft []*Durable
}

// manySubjects is the most that a Removal names.
const manySubjects = 1024

func (r *Removal) name(subject *Subject) {
	if r.Subjects == nil {
		r.Subjects = map[*Subject]struct{}{}
	}
	r.Subjects[subject] = struct{}{}
	r.Many = len(r.Subjects) > manySubjects
}

func (s *State) applyRemove(r *reader, fx *Effects) {
	removal, now := Removal{Cause: Cause(r.atMost(uint64(Damaged)))}, r.int()
	var (
		spans, owed []codec.Span
		last        *Subject
	)
	for span := range r.spans() {
		for row := range s.Rows(span) {
			if removal.Cause == Cleaned && row.Owed() || removal.Cause == Expired && s.Deadline(row) > now {
				continue
			}
			if removal.Cause == Expired || removal.Cause == Purged { // which is no loss to tell of
				s.unretain(row)
			}
			if subject := s.Subject(row); subject != last && !removal.Many {
				removal.name(subject)
				last = subject
			}
			if spans = Extend(spans, row.Span()); row.Owed() {
				owed = Extend(owed, row.Span())
			}
		}
	}
	s.writeOff(owed, &removal)
	for _, span := range spans {
		removal.Numbers.Add(span)
		for row := range s.Rows(span) {
			s.kill(row, fx)
		}
	}
	fx.Removals, fx.Bereft = append(fx.Removals, removal), append(fx.Bereft, removal.Bereft...)
}

// writeOff takes messages out of all ledgers.
func (s *State) writeOff(spans []codec.Span, removal *Removal) {
	var owed queue.Set
	for _, span := range spans {
		owed.Add(span)
		s.giveUp(span, reasons[removal.Cause], true)
		for run := range s.runs(span) {
			if removal.Subject == nil {
				removal.Subject = run.Subject
			}
			for lane, part := range s.Owing(run.Subject.Space, nil, run.Span) {
				s.release(lane, part)
			}
		}
	}
	if removal.Owed = owed.Len(); removal.Owed == 0 {
		return
	}
	if !removal.Many {
		for d := range s.durablesOfAll(removal.Subjects) {
			s.bereave(d, &owed, removal)
		}
	}
	if slices.ContainsFunc(spans, s.hasReceivers) { // a durable may have had other filters or rules
		for d := range s.durables {
			s.bereave(d, &owed, removal)
		}
	}
}

// durablesOfAll returns those that match any of some subjects. It gives up once a look at all would be no more work.
func (s *State) durablesOfAll(subjects map[*Subject]struct{}) map[*Durable]struct{} {
	found, work := map[*Durable]struct{}{}, 0
	for subject := range subjects {
		for _, d := range s.durablesOf(subject) {
			found[d], work = struct{}{}, work+1
		}
		if work > len(s.durables) {
			break
		}
	}
	return found
}

func (s *State) hasReceivers(span codec.Span) bool {
	for row := range s.rows(span, 2) {
		if s.hasReceiver(row) {
			return true
		}
	}
	return false
}

// bereave takes from a durable what it is owed of some messages.
func (s *State) bereave(d *Durable, removed *queue.Set, removal *Removal) {
	before := d.Lost
	for _, lane := range d.Lanes {
		for part := range Common(&lane.Owed, removed) {
			s.release(lane, part)
			d.Lost.Count(removal.Cause, part.Len())
		}
	}
	if d.Lost != before {
		removal.Bereft = append(removal.Bereft, d)
	}
}

// kill undoes enliven.
func (s *State) kill(row Row, fx *Effects) {
	s.unretain(row)
	row.setClaims(0)
	row.File().Live--
	row.File().liveSize -= int64(row.Size())
	s.Messages--
	s.Subject(row).rows--
	if len(s.deadlines) > 0 {
		delete(s.deadlines, row.Number())
	}
	for _, id := range [...]uint64{row.field(subjectField), row.field(notifyField)} {
		if id != 0 {
			s.byID[id].uses--
			s.dropIfUnused(s.byID[id], fx)
		}
	}
}
