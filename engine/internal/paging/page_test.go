package paging

import (
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"

	"pgregory.net/rapid"

	"github.com/gannetmq/gannet/codec"
)

func TestPagesListAllOnceAndInOrder(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		limit, copies := rapid.SampledFrom([]int{1, 7, codec.MaxPageItems}).Draw(t, "limit"), rapid.IntRange(1, 3).Draw(t, "copies")
		count := max(rapid.IntRange(0, 4).Draw(t, "pages")*limit+rapid.IntRange(-2, 2).Draw(t, "more"), 0)
		var names []string
		for _, n := range rand.New(rand.NewPCG(rapid.Uint64().Draw(t, "seed"), 0)).Perm(count) {
			names = append(names, strconv.Itoa(n))
		}
		names = slices.Repeat(names, copies)
		page := func(after string) []string {
			p := New[string](after, limit%codec.MaxPageItems)
			for _, name := range names {
				p.Add(name, name)
			}
			return p.Items()
		}
		after := ""
		for want := range slices.Chunk(slices.Sorted(slices.Values(names)), limit*copies) {
			if got := page(after); !slices.Equal(got, want) {
				t.Fatalf("the page after %q has %d names, and is not the %d from %q on", after, len(got), len(want), want[0])
			}
			after = want[len(want)-1]
		}
		if got := page(after); len(got) > 0 {
			t.Fatalf("%q follow the last name", got)
		}
	})
}
