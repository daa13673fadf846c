package store

import (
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
}

func (s *State) applyRemove(r *reader, fx *Effects) {
	removal, now := Removal{Cause: Cause(r.atMost(uint64(Damaged)))}, r.int()
	var spans, owed []codec.Span
	for span := range r.spans() {
		for row := range s.Rows(span) {
			if removal.Cause == Cleaned && row.Owed() || removal.Cause == Expired && s.Deadline(row) > now {
				continue
			}
			if removal.Cause == Expired || removal.Cause == Purged { // which is no loss to tell of
				s.unretain(row)
			}
			if spans = Extend(spans, row.Span()); row.Owed() {
				owed = Extend(owed, row.Span())
			}
		}
	}
	s.writeOff(owed, &removal, fx)
	for _, span := range spans {
		removal.Numbers.Add(span)
		for row := range s.Rows(span) {
			s.kill(row, fx)
		}
	}
	fx.Removals = append(fx.Removals, removal)
}

// writeOff takes messages out of all ledgers.
func (s *State) writeOff(spans []codec.Span, removal *Removal, fx *Effects) {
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
	for d := range s.durables {
		before := d.Lost
		for _, lane := range d.Lanes {
			for part := range Common(&lane.Owed, &owed) {
				s.release(lane, part)
				d.Lost.Count(removal.Cause, part.Len())
			}
		}
		if d.Lost != before {
			fx.Bereft = append(fx.Bereft, d)
		}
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
