package store

import (
	"slices"
	"testing"

	"pgregory.net/rapid"
)

func TestAColumnFindsWhatAListWould(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		value := rapid.SampledFrom([]uint64{1, 2, 257, 258, 513, 1<<16 + 1, 1<<16 + 256, 1 << 30})
		values, wanted := rapid.SliceOfN(value, 1, 40).Draw(t, "values"), value.Draw(t, "wanted")
		var c column
		for i, v := range values {
			c.add(i, v)
		}
		from := rapid.IntRange(0, len(values)).Draw(t, "from")
		to := rapid.IntRange(from, len(values)).Draw(t, "to")
		if got, want := c.find(wanted, from, to), from+slices.Index(append(slices.Clip(values[from:to]), wanted), wanted); got != want {
			t.Fatalf("it is at %d, not at %d", want, got)
		}
	})
}
