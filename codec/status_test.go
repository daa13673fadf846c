package codec_test

import (
	"encoding/json"
	"maps"
	"math"
	"testing"
	"time"

	"github.com/gannetmq/gannet/codec"
)

func TestABucketHoldsWhatIsUpToItsBound(t *testing.T) {
	const unit = codec.HistogramUnit
	for duration, bucket := range map[time.Duration]int{
		-1: 0, 0: 0, unit: 0, unit + 1: 1, 2 * unit: 1, 2*unit + 1: 2, unit << 20: 20, unit<<20 + 1: 21, math.MaxInt64: 21,
	} {
		var h codec.Histogram
		if h.Add(duration, 3); h.Counts[bucket] != 3 || h.Count() != 3 {
			t.Errorf("%v is counted as %v, and not in bucket %d", duration, h.Counts, bucket)
		}
	}
}

func TestHistogramsMerge(t *testing.T) {
	var one, other, both codec.Histogram
	one.Add(time.Second, 2)
	other.Add(time.Minute, 1)
	both.Add(time.Second, 2)
	both.Add(time.Minute, 1)
	one.Merge(&other)
	wantEqual(t, one, both)
	wantEqual(t, one.Seconds, 62)
}

func TestDropsMergeByReasonAndClass(t *testing.T) {
	var one, other codec.Drops
	one.Overflow.Add(codec.NewClass(codec.FireAndForget, 1, 9), 2)
	other.Overflow.Add(codec.NewClass(codec.FireAndForget, 1, 1), 3)
	other.Removed.Add(codec.NewClass(codec.Persistent, 3, 1), 4)
	one.Merge(&other)
	wantEqual(t, one, codec.Drops{Overflow: codec.ByQoS{1: 5}, Removed: codec.ByQoS{4: 4}})
}

func TestReasonsAreTheMembersOfTheJSON(t *testing.T) {
	var drops codec.Drops
	var count uint64
	for _, counts := range drops.Reasons() {
		count++
		counts[0] = count
	}
	text, err := json.Marshal(drops)
	wantError(t, err, "")
	var members map[string]*codec.ByQoS
	wantError(t, json.Unmarshal(text, &members), "")
	wantEqual(t, maps.Collect(drops.Reasons()), members)
}
