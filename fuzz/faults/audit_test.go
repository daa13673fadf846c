//go:build system

package faults

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/gannetmq/gannet/client"
)

// A breach is a way in which a delivery can go wrong.
type breach string

const (
	lost        breach = "confirmed and lost"
	storedTwice breach = "stored twice"
	repeated    breach = "delivered again"
	disordered  breach = "out of order"
	renamed     breach = "delivered under another ID than was confirmed"
	unwanted    breach = "refused and stored"
	garbled     breach = "not as published"
	withdrawn   breach = "delivered and then lost"
	ambiguous   breach = "under the ID of another message"
)

// findings has the numbers of the messages for each breach.
type findings map[breach][]int

func (f findings) String() string {
	var lines []string
	for _, b := range slices.Sorted(maps.Keys(f)) {
		lines = append(lines, fmt.Sprintf("%d %s, from %v", len(f[b]), b, f[b][:min(len(f[b]), 10)]))
	}
	return strings.Join(lines, "; ")
}

// audit compares arrivals with the answers to the messages from first on.
func (f *feed) audit(first int, arrivals []arrival) findings {
	found := findings{}
	ids := map[int]uint64{}
	lastConfirmed, lastID := -1, uint64(0)
	for _, a := range arrivals {
		id, seen := ids[a.number]
		if a.number >= 0 && a.number < first {
			id, seen = f.answers[a.number].id, true
		}
		var b breach
		switch {
		case a.number < 0 || a.number >= len(f.answers) || a.size != f.size:
			b = garbled
		case seen && id != a.id:
			b = storedTwice
		case seen:
			b = repeated
		case f.answers[a.number].refused():
			b = unwanted
		case f.answers[a.number].stored() && f.answers[a.number].id != a.id:
			b = renamed
		case a.id <= lastID || f.answers[a.number].confirmed() && a.number < lastConfirmed:
			b = disordered
		}
		if b != garbled && f.answers[a.number].confirmed() {
			lastConfirmed = a.number
		}
		if b != "" {
			found[b] = append(found[b], a.number)
		}
		ids[a.number], lastID = a.id, a.id
	}
	for n := first; n < len(f.answers); n++ {
		if _, seen := ids[n]; !seen && f.answers[n].confirmed() {
			found[lost] = append(found[lost], n)
		} else if !seen && f.answers[n].stored() {
			found[withdrawn] = append(found[withdrawn], n)
		}
	}
	return found
}

// check checks that, from first on, each confirmed message came once and in
// order, and that no refused one came.
func (f *feed) check(t *testing.T, first int, arrivals []arrival) {
	t.Helper()
	if found := f.audit(first, arrivals); len(found) > 0 {
		t.Fatalf("of messages %d to %d on %s: %v", first, len(f.answers)-1, f.subject, found)
	}
}

// byID is for the arrivals of a queue, whose redeliveries and workers keep no order.
func byID(arrivals ...[]arrival) []arrival {
	return slices.SortedStableFunc(slices.Values(slices.Concat(arrivals...)), func(a, b arrival) int { return cmp.Compare(a.id, b.id) })
}

func TestAuditFindsEachBreach(t *testing.T) {
	f := &feed{answers: []answer{{id: 10}, {id: 11}, {id: 12}, {err: client.ErrStoreFull}, {err: client.ErrUnknownOutcome}}}
	came := func(number int, id uint64) arrival { return arrival{number: number, id: id} }
	one, two := came(1, 11), came(2, 12)
	for _, c := range []struct {
		want     findings
		arrivals []arrival
	}{
		{findings{}, []arrival{one, two}},
		{findings{}, []arrival{one, two, came(4, 13)}},
		{findings{lost: {1}}, []arrival{two}},
		{findings{storedTwice: {2}}, []arrival{one, two, came(2, 13)}},
		{findings{storedTwice: {0}}, []arrival{one, two, came(0, 13)}},
		{findings{repeated: {0, 2}}, []arrival{came(0, 10), one, two, two}},
		{findings{disordered: {1}}, []arrival{two, one}},
		{findings{renamed: {2}}, []arrival{one, came(2, 13)}},
		{findings{unwanted: {3}}, []arrival{one, two, came(3, 13)}},
		{findings{garbled: {-1, 5}}, []arrival{one, two, came(-1, 13), came(5, 14)}},
	} {
		if found := f.audit(1, c.arrivals); !maps.EqualFunc(found, c.want, slices.Equal) {
			t.Errorf("%v: found %q, want %q", c.arrivals, found, c.want)
		}
	}
}
