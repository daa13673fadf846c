package mend

import (
	"cmp"
	"math"
	"slices"

	"github.com/gannetmq/gannet/engine/internal/disk"
)

// arrange sorts all segments and side files into the order of their messages. Where
// a file repeats another, because a crash has left both, the state takes the first.
func (j *job) arrange(sources []source) error {
	j.totalBytes += j.Volume.Bytes()
	places, next := map[disk.File]uint64{}, uint64(math.MaxUint64)
	for i := range sources {
		if err := j.measure(&sources[i]); err != nil {
			return err
		}
	}
	// Segments keep their order. One without messages goes as late as it can, as it may acknowledge those of side files.
	for _, f := range slices.Backward(sources) {
		first := f.extent.first.number
		if f.name.Kind == disk.Segment {
			next = min(next, cmp.Or(first, next))
			first = next
		}
		places[f.name] = first
	}
	slices.SortStableFunc(sources, func(a, b source) int { return cmp.Compare(places[a.name], places[b.name]) })
	return nil
}
