package paging

import (
	"cmp"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"
)

type number int

func (n number) Compare(other number) int { return cmp.Compare(n, other) }

func TestIndexAgainstModel(t *testing.T) {
	var x Index[number]
	random, model := rand.New(rand.NewPCG(1, 2)), map[number]bool{}
	for step := range 60_000 {
		n, grows := number(random.IntN(2000)), step/20_000 != 1
		if grows && !model[n] {
			x.Add(n)
			model[n] = true
		} else if model[n] && (!grows || step%4 == 0) {
			x.Remove(n)
			delete(model, n)
		}
		if step%100 == 0 {
			want := slices.DeleteFunc(slices.Sorted(maps.Keys(model)), func(other number) bool { return other < n })
			if got := slices.Collect(x.From(func(other number) bool { return other >= n })); !slices.Equal(got, want) {
				t.Fatalf("step %d: from %d on it has %v, want %v", step, n, got, want)
			}
		}
	}
}

func TestIndexFindsAPlaceWithoutALookAtAll(t *testing.T) {
	var x Index[number]
	for n := range number(1 << 17) {
		x.Add(n)
	}
	looks := 0
	for range x.From(func(n number) bool {
		looks++
		return n >= 100_000
	}) {
		break
	}
	if looks > 20 {
		t.Errorf("it has looked at %d items", looks)
	}
}
