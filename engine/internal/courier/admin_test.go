package courier

import (
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"

	"pgregory.net/rapid"
)

func TestPagesListAllOnceAndInOrder(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		count := max(rapid.IntRange(0, 4).Draw(t, "pages")*pageItems+rapid.IntRange(-2, 2).Draw(t, "more"), 0)
		var names []string
		for _, n := range rand.New(rand.NewPCG(rapid.Uint64().Draw(t, "seed"), 0)).Perm(count) {
			names = append(names, strconv.Itoa(n))
		}
		all := func(yield func(string, string) bool) {
			for _, name := range names {
				yield(name, name)
			}
		}
		after := ""
		for want := range slices.Chunk(slices.Sorted(slices.Values(names)), pageItems) {
			if got := page(after, all); !slices.Equal(got, want) {
				t.Fatalf("the page after %q has %d names, and is not the %d from %q on", after, len(got), len(want), want[0])
			}
			after = want[len(want)-1]
		}
		if got := page(after, all); len(got) > 0 {
			t.Fatalf("%q follow the last name", got)
		}
	})
}
