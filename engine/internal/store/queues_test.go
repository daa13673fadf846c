package store

import (
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/gannetmq/gannet/codec"
)

func TestQueueIndexOffersAllThatMatchAndFewOthers(t *testing.T) {
	draw := func(t *rapid.T, words ...string) codec.Address {
		return codec.AppendSubject(nil, strings.Join(rapid.SliceOfN(rapid.SampledFrom(words), 1, indexedLevels+2).Draw(t, "levels"), "."))
	}
	rapid.Check(t, func(t *rapid.T) {
		x, all := queueIndex{}, []*Subject{}
		t.Repeat(map[string]func(*rapid.T){
			"add": func(t *rapid.T) {
				all = append(all, &Subject{Address: draw(t, "a", "b")})
				x.add(all[len(all)-1])
			},
			"remove": func(t *rapid.T) {
				if i := rapid.IntRange(0, len(all)).Draw(t, "which"); i < len(all) {
					x.remove(all[i])
					all = slices.Delete(all, i, i+1)
				}
			},
			"": func(t *rapid.T) {
				pattern := draw(t, "a", "b", "*")
				got := x.candidates(pattern)
				for _, s := range all {
					if pattern.Matches(s.Address) && !slices.Contains(got, s) {
						t.Fatalf("%s is no candidate for %s", s.Address, pattern)
					}
				}
				if others := x.candidates(codec.AppendSubject(nil, "*.c.>")); len(others) > 0 {
					t.Fatalf("%d are candidates for a level that none has", len(others))
				}
			},
		})
		for _, s := range all {
			x.remove(s)
		}
		if len(x) > 0 {
			t.Fatalf("an empty index has %v", x)
		}
	})
}
