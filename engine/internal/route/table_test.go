package route

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/gannetmq/gannet/codec"
)

func TestTailsAndTeamsAreFoundWhateverTheOrderOfChanges(t *testing.T) {
	var table Table[int]
	ns, pattern, r := table.Open(Name{}), codec.AppendSubject(nil, "a"), rand.New(rand.NewPCG(1, 2))
	members := make([]Member[int], 24)
	for step := range 5000 {
		if m := &members[r.IntN(len(members))]; m.bucket != nil {
			table.Remove(ns, m)
		} else {
			m.Team, m.Tail = []string{"", "", "x", "y", "z"}[r.IntN(5)], r.IntN(3) == 0
			table.Add(ns, pattern, r.IntN(3), m)
		}
		for i := range members {
			m := &members[i]
			if b := m.bucket; b != nil && (b.Members[m.index] != m || slices.Contains(b.Tails(), m) != m.Tail ||
				b.node.buckets[b.index] != b || b.node.findBucket(b.Loop, nil, m.Team) != b) {
				t.Fatalf("after step %d, member %d is out of place", step, i)
			}
		}
	}
}
