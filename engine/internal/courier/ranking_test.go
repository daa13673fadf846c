package courier

import (
	"maps"
	"slices"
	"testing"

	"pgregory.net/rapid"
)

func TestRankingGivesTheLowest(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var (
			r     ranking[int]
			items [16]ranked[int]
			ranks = map[*ranked[int]]uint64{}
		)
		draw := func(t *rapid.T) *ranked[int] { return &items[rapid.IntRange(0, len(items)-1).Draw(t, "item")] }
		wantFirst := func(t *rapid.T) {
			first := r.first()
			if len(r) != len(ranks) || (first == nil) != (len(ranks) == 0) {
				t.Fatalf("it has %d and the first is %v, want %d", len(r), first, len(ranks))
			}
			if rank, in := ranks[first]; first != nil && (!in || rank != slices.Min(slices.Collect(maps.Values(ranks)))) {
				t.Fatalf("the first is %+v, of %v", first, ranks)
			}
		}
		remove := func(item *ranked[int]) {
			r.remove(item)
			delete(ranks, item)
		}
		t.Repeat(map[string]func(*rapid.T){
			"put": func(t *rapid.T) {
				item := draw(t)
				ranks[item] = rapid.Uint64Range(0, 20).Draw(t, "rank")
				r.put(item, ranks[item])
			},
			"remove": func(t *rapid.T) { remove(draw(t)) },
			"":       wantFirst,
		})
		for len(ranks) > 0 {
			remove(r.first())
			wantFirst(t)
		}
	})
}
