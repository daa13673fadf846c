//go:build system

package faults

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/gannetmq/gannet/client"
)

// testimony is what a durable, the workers at a queue or a replay got of each feed that was due to it.
type testimony struct {
	witness  string
	arrivals map[*feed][]arrival
}

// crossExamine audits each testimony against the publishers' answers and against the others.
// It returns a line for each that is wrong.
func crossExamine(testimonies []testimony) (wrongs []string) {
	for _, t := range testimonies {
		for f, arrivals := range t.arrivals {
			f.learn(arrivals)
		}
	}
	owners := owners{}
	for _, t := range testimonies {
		for _, f := range slices.SortedFunc(maps.Keys(t.arrivals), func(a, b *feed) int { return strings.Compare(a.subject, b.subject) }) {
			found := f.audit(0, t.arrivals[f])
			if numbers := owners.claim(f, t.arrivals[f]); numbers != nil {
				found[ambiguous] = numbers
			}
			if len(found) > 0 {
				wrongs = append(wrongs, fmt.Sprintf("%s, of %d on %s: %v", t.witness, len(f.answers), f.subject, found))
			}
		}
	}
	return wrongs
}

// learn notes that a message whose outcome was unknown is stored, as it was delivered. Everybody must then have it.
func (f *feed) learn(arrivals []arrival) {
	for _, a := range arrivals {
		if a.number >= 0 && a.number < len(f.answers) && !f.answers[a.number].stored() && !f.answers[a.number].refused() {
			f.answers[a.number].id = a.id
		}
	}
}

// owners has the message that was first seen under each ID.
type owners map[uint64]owner

type owner struct {
	*feed
	number int
}

// claim returns the numbers of the arrivals whose IDs are taken.
func (o owners) claim(f *feed, arrivals []arrival) (numbers []int) {
	for _, a := range arrivals {
		if first, taken := o[a.id]; !taken {
			o[a.id] = owner{f, a.number}
		} else if first != (owner{f, a.number}) {
			numbers = append(numbers, a.number)
		}
	}
	return numbers
}

// together returns what two workers got. Both may get a message, if one is told that it is not the first.
func together(one, other []arrival) []arrival {
	deliveries := map[uint64]int{}
	for _, a := range one {
		deliveries[a.id] = a.deliveries
	}
	return byID(one, slices.DeleteFunc(other, func(a arrival) bool { return deliveries[a.id] > 0 && max(deliveries[a.id], a.deliveries) > 1 }))
}

func TestClusterCheckerFindsEachDoctoredHistory(t *testing.T) {
	came := func(number int, id uint64) arrival { return arrival{number: number, id: id, deliveries: 1} }
	zero, two, again := came(0, 10), came(2, 12), arrival{number: 2, id: 12, deliveries: 2}
	for name, c := range map[string]struct {
		first, second []arrival
		want          breach
	}{
		"without the unknown one":       {[]arrival{zero, two}, []arrival{zero, two}, ""},
		"with it":                       {[]arrival{zero, came(1, 11), two}, []arrival{zero, came(1, 11), two}, ""},
		"with it, late":                 {[]arrival{zero, two, came(1, 13)}, []arrival{zero, two, came(1, 13)}, ""},
		"with a redelivery to a worker": {[]arrival{zero, two}, together([]arrival{zero, two}, []arrival{again}), ""},
		"a node lacks one":              {[]arrival{zero, two}, []arrival{zero}, lost},
		"a node lacks the unknown one":  {[]arrival{zero, two}, []arrival{zero, came(1, 11), two}, withdrawn},
		"it has two IDs":                {[]arrival{zero, came(1, 11), two}, []arrival{zero, two, came(1, 13)}, renamed},
		"it has another subject's ID":   {[]arrival{zero, two, came(1, 20)}, []arrival{zero, two, came(1, 20)}, ambiguous},
		"a resend is stored":            {[]arrival{zero, two}, []arrival{zero, two, came(2, 13)}, storedTwice},
		"two have changed places":       {[]arrival{zero, two}, []arrival{two, zero}, disordered},
		"the refused one is there":      {[]arrival{zero, two}, []arrival{zero, two, came(3, 13)}, unwanted},
		"two workers get one as new":    {[]arrival{zero, two}, together([]arrival{zero, two}, []arrival{two}), repeated},
	} {
		a := &feed{subject: "a", answers: []answer{{id: 10}, {err: client.ErrUnknownOutcome}, {id: 12}, {err: client.ErrNoMajority}}}
		b, ofB := &feed{subject: "b", answers: []answer{{id: 20}}}, []arrival{came(0, 20)}
		verdict := strings.Join(crossExamine([]testimony{
			{"first", map[*feed][]arrival{a: c.first, b: ofB}},
			{"second", map[*feed][]arrival{a: c.second, b: ofB}},
		}), "\n")
		if (verdict == "") != (c.want == "") || !strings.Contains(verdict, string(c.want)) {
			t.Errorf("%s: found %q, want %q", name, verdict, c.want)
		}
	}
}
