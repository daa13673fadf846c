package store_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/gannetmq/gannet/engine/internal/store"
	"github.com/gannetmq/gannet/queue"
)

func TestASearchLooksOnlyAtTheSubjectsThatItsPatternMayMatch(t *testing.T) {
	const others = 100_000
	s, fx := store.New(), new(store.Effects)
	for n := range others / 100 {
		p := store.Publish{Space: spaces[0], Number: s.NextNumber, ID: max(s.NextID, idAt(start))}
		for i := range 100 {
			p.Messages = to(fmt.Sprint("other.", n, ".", i)).append(p.Messages)
		}
		if n%100 == 0 {
			p.Messages = to(fmt.Sprint("rare.", n%300, ".x")).append(p.Messages)
		}
		must(t, apply(s, p.Append(nil, unpacked{}), store.Place{File: segment(1), Offset: int64(n) << 12}, fx))
		fx.Reset()
	}
	for pattern, mostLooks := range map[string]int{
		"rare.>": 3, "rare.*.x": 3, "rare.100.x": 1, "rare.1": 0, "none.>": 0, "other.7.*": 100, "other.*.7": 2 * others, "*.0.*": 2 * others,
	} {
		under, looks := address(pattern), 0
		q := &store.Search{Space: spaces[0], Pattern: under, Wanted: func(subject *store.Subject) bool {
			looks++
			return under.Matches(subject.Address)
		}}
		var got, want []uint64
		for numbers := s.Since(0); !numbers.Empty(); {
			for row := range s.Next(q, &numbers) {
				got = append(got, row.Number())
			}
		}
		for row := range s.Rows(queue.Everything) {
			if under.Matches(s.Subject(row).Address) {
				want = append(want, row.Number())
			}
		}
		if !slices.Equal(got, want) || looks > mostLooks {
			t.Errorf("%s: it has found %d of %d messages, with %d looks at a subject", pattern, len(got), len(want), looks)
		}
	}
}
