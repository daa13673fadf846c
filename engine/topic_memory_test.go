//go:build !race

package engine_test

import (
	"fmt"
	"sync/atomic"
	"testing"

	"github.com/gannetmq/gannet/client"
	"github.com/gannetmq/gannet/engine"
	"github.com/gannetmq/gannet/fuzz/rig"
)

func TestAMessageUnderATopicDoesNotAllocate(t *testing.T) {
	rig.Alone(t, "it counts the process's allocations")
	rig.OwnTransport(t)
	const count = 50_000
	subjects := []string{"md.AAPL", "md.MSFT", "fx.EURUSD"}
	for name, load := range map[string]struct {
		topic client.Topic
		size  int
	}{
		"disconnect": {client.Topic{Overflow: client.OverflowDisconnect}, 128},
		"block":      {client.Topic{Overflow: client.OverflowBlock}, 128},
		"s2":         {client.Topic{Compression: client.S2}, 128},
		"zstd":       {client.Topic{Compression: client.Zstd}, 128},
		"s2, split":  {client.Topic{Compression: client.S2}, 3100},
		"hold":       {client.Topic{Hold: true, TTL: engine.DefaultTTL / 2}, 128},
	} {
		t.Run(name, func(t *testing.T) {
			s := startSite(t, engine.Config{LagLimit: rig.Patience, Store: engine.StoreConfig{Transient: true}})
			load.topic.Name = "md.*"
			s.createTopics(load.topic)
			for n := range 100 {
				s.createTopics(client.Topic{Name: fmt.Sprint("md.", n, ".>")})
			}
			var received atomic.Int64
			rig.Check(t, errorOf(s.connect().Subscribe(s.ctx, ">", func(m *client.Message) error {
				if len(m.Data) == load.size {
					received.Add(1)
				}
				return nil
			})))
			payload := make([]byte, load.size)
			wantNoMallocsEach(t, count, func() {
				received.Store(0)
				for n := range count {
					rig.Check(t, s.c.Publish(s.ctx, subjects[n%len(subjects)], payload))
				}
				rig.Until(t, "all have come", func() bool { return received.Load() == count })
			})
		})
	}
}
