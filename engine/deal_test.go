package engine_test

import (
	"bytes"
	"testing"

	"github.com/gannetmq/gannet/client"
	"github.com/gannetmq/gannet/engine"
	"github.com/gannetmq/gannet/fuzz/rig"
)

func TestABurstForAnyIsDealtInTurnsAndKeepsItsOrder(t *testing.T) {
	const workers, each = 100, 7 // which is more than one turn writes to
	b := rig.Broker(t, engine.Config{Loops: 2})
	var inboxes []*rig.Inbox
	for range workers {
		inboxes = append(inboxes, rig.Subscribe(t, rig.Connect(t, b.Addr()), "jobs"))
	}
	p := rig.Connect(t, b.Addr())
	for n := range workers * each {
		rig.Check(t, p.Publish(rig.Context(t), "jobs", rig.Numbered(n, 8+n%13), client.Any()))
	}
	ids, seen := map[uint64]bool{}, map[int]bool{}
	for _, in := range inboxes {
		got := in.Await(each) // with no flush to fetch them
		for i, m := range got {
			n := rig.Number(m.Data)
			if n != rig.Number(got[0].Data)+i*workers || !bytes.Equal(m.Data, rig.Numbered(n, 8+n%13)) {
				t.Fatalf("a worker got %v", rig.Numbers(got))
			}
			ids[m.ID()], seen[n] = true, true
		}
	}
	wantEqual(t, "different IDs and messages", []int{len(ids), len(seen)}, []int{workers * each, workers * each})
}
