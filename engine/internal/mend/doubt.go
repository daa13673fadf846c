package mend

import (
	"math"
	"slices"
	"time"

	"github.com/gannetmq/gannet/codec"
	"github.com/gannetmq/gannet/engine/internal/disk"
)

// nearNumbers is less than a broker skips when it starts.
const nearNumbers = 1 << codec.IDCounterBits

// mark is a place in the order of all messages, in which numbers and IDs both rise.
type mark struct{ number, id uint64 }

var endOfTime = mark{math.MaxUint64, math.MaxUint64}

// markAt returns where a broker that starts at a time begins.
func markAt(t time.Time) mark {
	id := codec.FirstID(t)
	return mark{id >> (codec.IDTimeShift - codec.IDCounterBits), id}
}

func (m mark) atMost(other mark) bool { return m.number <= other.number && m.id <= other.id }

func (m mark) atLeast(other mark) mark {
	return mark{max(m.number, other.number), max(m.id, other.id)}
}

// continuedBy reports whether the numbers up to a later one were all given out.
// If not, a broker may have started in between, at a number from the clock.
func (m mark) continuedBy(number uint64) bool {
	return number-m.number < nearNumbers || number < markAt(codec.IDTime(m.id)).number
}

// believed returns the records but for the doubtful and broken ones that do not
// fit between their neighbours. Two marks stand for those in other files.
func (s *sheet) believed(before, after mark) []record {
	floors := make([]mark, len(s.records))
	for i, r := range s.records {
		if floors[i] = before; r.isSure() {
			before = before.atLeast(r.to)
		}
	}
	// From the back, because the true records come after the payload that held false ones.
	kept := make([]record, 0, len(s.records))
	for i, r := range slices.Backward(s.records) {
		if r.publish && !r.isSure() && !s.fits(r, floors[i], after) {
			continue
		}
		if kept = append(kept, r); r.publish && !r.broken {
			after = r.from
		}
	}
	slices.Reverse(kept)
	return kept
}

func (r *record) isSure() bool { return r.publish && !r.doubtful && !r.broken }

func (s *sheet) fits(r record, before, after mark) bool {
	switch {
	case !before.atMost(r.from) || !r.to.atMost(after):
		return false
	case !r.doubtful:
		return true
	case r.found && r.from.number == before.number: // it may pose as the record that held it
		return false
	}
	// Only a side file leaves numbers out.
	return s.name.Kind == disk.Side || r.to.number == after.number || r.from.number-before.number < nearNumbers
}

// extent is the messages of a file, as far as that alone tells. It is zero if there are none.
type extent struct {
	// first is surely among them, and none is below least.
	first, least, end mark
}

func (s *sheet) extent() (e extent) {
	e.least = endOfTime
	for _, r := range slices.Backward(s.records) {
		if !r.publish || r.broken {
			continue
		}
		if e.end == (mark{}) {
			e.first, e.end = r.from, r.to
		}
		if r.isSure() || r.to.number == e.first.number {
			e.first = r.from
		}
		e.least = mark{min(e.least.number, r.from.number), min(e.least.id, r.from.id)}
	}
	if e.end == (mark{}) {
		return extent{}
	}
	return e
}
