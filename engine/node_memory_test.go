//go:build !race

package engine_test

import (
	"sync/atomic"
	"testing"

	"github.com/gannetmq/gannet/client"
	"github.com/gannetmq/gannet/codec"
	"github.com/gannetmq/gannet/engine"
	"github.com/gannetmq/gannet/fuzz/rig"
)

// streamAcross returns a function that publishes at one node, until a subscriber at another has it all.
func streamAcross(t testing.TB, from, to string, size int, options ...client.PublishOption) func(count int) {
	var received, published atomic.Int64
	ctx, p, payload := t.Context(), rig.Connect(t, from, client.NoDiscovery()), make([]byte, size)
	s, err := rig.Connect(t, to, client.NoDiscovery()).Subscribe(ctx, "md.>", func(*client.Message) error {
		received.Add(1)
		return nil
	})
	rig.Check(t, err)
	t.Cleanup(func() { rig.Check(t, s.Drain(rig.Context(t))) })
	return func(count int) {
		for range count {
			rig.Check(t, p.Publish(ctx, "md.AAPL", payload, options...))
		}
		published.Add(int64(count))
		rig.Until(t, "all have come", func() bool { return received.Load() == published.Load() })
	}
}

func TestAHopDoesNotAllocate(t *testing.T) {
	rig.OwnTransport(t)
	c := rig.NewCluster(t, 2, engine.Config{Cluster: engine.ClusterConfig{Topology: codec.Replicated}})
	for name, load := range map[string]traffic{
		"plain": {size: 128},
		"any":   {size: 128, options: []client.PublishOption{client.Any(), client.TTL(rig.Patience)}},
		"split": {size: 3100},
	} {
		t.Run(name, func(t *testing.T) {
			stream, count := streamAcross(t, c.Addr(0), c.Addr(1), load.size, load.options...), load.round()/10
			// The heartbeats allocate, the more the slower the machine is.
			fewest, goal := uint64(million), uint64(count/4)
			for round := 0; round < 10 && fewest >= goal; round++ {
				fewest = min(fewest, mallocsDuring(func() { stream(count) }))
			}
			if t.Logf("%d allocations for %d messages", fewest, count); fewest >= goal {
				t.Errorf("want under %d", goal)
			}
		})
	}
}

// Raft allocates for each entry, which holds many messages.
func TestReplicationDoesNotAllocateForEachMessage(t *testing.T) {
	const count = 50_000
	rig.OwnTransport(t)
	c := rig.NewCluster(t, 3, engine.Config{Loops: 1, Cluster: engine.ClusterConfig{Partitions: 3}})
	p, payload, subjects := rig.Connect(t, c.Addr(0)), make([]byte, 8), []string{"a", "b", "c", "d", "e", "f", "g"}
	fewest, goal := uint64(million), uint64(count/2)
	for round := 0; round < 10 && fewest >= goal; round++ {
		fewest = min(fewest, mallocsDuring(func() {
			for i := range count {
				_, err := p.PublishAsync(t.Context(), subjects[i%len(subjects)], payload, client.Persistent())
				rig.Check(t, err)
			}
			rig.Check(t, p.Flush(rig.Context(t)))
		}))
	}
	if t.Logf("%d allocations for %d messages", fewest, count); fewest >= goal {
		t.Errorf("want under %d", goal)
	}
}

func BenchmarkHop(b *testing.B) {
	c := rig.NewCluster(b, 2, engine.Config{Loops: 1})
	for name, to := range map[string]int{"same node": 0, "another node": 1} {
		b.Run(name, func(b *testing.B) {
			stream := streamAcross(b, c.Addr(0), c.Addr(to), 128)
			b.ReportAllocs()
			b.ResetTimer()
			stream(b.N)
		})
	}
}
