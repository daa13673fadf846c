//go:build !race

package engine_test

import (
	"runtime"
	"sync/atomic"
	"testing"
	"time"

	"github.com/gannetmq/gannet/client"
	"github.com/gannetmq/gannet/engine"
	"github.com/gannetmq/gannet/fuzz/rig"
)

// mallocsDuring returns how often the whole process allocates while f runs.
func mallocsDuring(f func()) uint64 {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	f()
	runtime.ReadMemStats(&after)
	return after.Mallocs - before.Mallocs
}

func TestPersistentMessagesRarelyAllocate(t *testing.T) {
	rig.Alone(t, "it counts the process's allocations")
	rig.OwnTransport(t)
	const count = 300_000
	durable := []client.SubscribeOption{client.Durable("d")}
	for name, load := range map[string]struct {
		subjects []string
		option   client.PublishOption
		terms    []client.SubscribeOption
		workers  int
	}{
		"durable":          {[]string{"a"}, persistent, durable, 1},
		"several subjects": {[]string{"a", "b", "c"}, client.TTL(time.Hour), durable, 1},
		"queue":            {[]string{"a"}, queued, nil, 8},
	} {
		t.Run(name, func(t *testing.T) {
			b, ctx := rig.NewSite(t, engine.Config{}), t.Context()
			p, payload := rig.Connect(t, b.Addr()), make([]byte, 128)
			rig.Check(t, p.PutDurable(ctx, client.DurableConfig{Name: "d", Filters: []string{"*"}}))
			var workers []*client.Conn
			for range load.workers {
				workers = append(workers, rig.Connect(t, b.Addr()))
			}
			publish := func() {
				for n := range count {
					rig.Check(t, errorOf(p.PublishAsync(ctx, load.subjects[n%len(load.subjects)], payload, persistent, load.option)))
				}
				rig.Check(t, p.Flush(ctx))
			}
			drain := func() {
				var received atomic.Int64
				for _, c := range workers {
					s, err := c.Subscribe(ctx, "*", func(*client.Message) error {
						received.Add(1)
						return nil
					}, load.terms...)
					rig.Check(t, err)
					defer func() { rig.Check(t, s.Drain(ctx)) }()
				}
				rig.Until(t, "all have come", func() bool { return received.Load() == count })
			}

			publishing, draining := uint64(count), uint64(count)
			for round := 0; round < 5 && max(publishing, draining) >= count/100; round++ { // the first fills the pools
				publishing = min(publishing, mallocsDuring(publish))
				draining = min(draining, mallocsDuring(drain))
			}
			t.Logf("allocations for each message: %.4f to publish, %.4f to drain", float64(publishing)/count, float64(draining)/count)
			if max(publishing, draining) >= count/100 {
				t.Error("want under 0.01")
			}
		})
	}
}
