package engine_test

import (
	"fmt"
	"sync/atomic"
	"testing"
	"time"

	"github.com/gannetmq/gannet/client"
	"github.com/gannetmq/gannet/engine"
	"github.com/gannetmq/gannet/fuzz/rig"
)

// BenchmarkShortRuns has loads in which no two messages in a row go the same way. Broker and clients share the process.
func BenchmarkShortRuns(b *testing.B) {
	for _, load := range []struct {
		name                        string
		receivers, subjects, fanOut int
		option                      func(n int) client.PublishOption
	}{
		{"any of 5", 5, 1, 1, func(int) client.PublishOption { return client.Any() }},
		{"any of 500", 500, 1, 1, func(int) client.PublishOption { return client.Any() }},
		{"15 priorities to 10", 10, 1, 10, func(n int) client.PublishOption { return client.Priority(1 + n%15) }},
		{"5000 subscriptions", 1, 5000, 1, func(int) client.PublishOption { return client.Priority(1) }},
	} {
		b.Run(load.name, func(b *testing.B) {
			broker, ctx := rig.Broker(b, engine.Config{}), b.Context()
			var got atomic.Int64
			count := func(*client.Message) error {
				got.Add(1)
				return nil
			}
			subjects := make([]string, load.subjects)
			for range load.receivers {
				c := rig.Connect(b, broker.Addr())
				for i := range subjects {
					subjects[i] = fmt.Sprint("md.", i)
					rig.Check(b, errorOf(c.Subscribe(ctx, subjects[i], count)))
				}
			}
			const ahead = 8192
			p, payload, n := rig.Connect(b, broker.Addr()), make([]byte, 200), 0
			for ; b.Loop(); n++ {
				if err := p.Publish(ctx, subjects[n%len(subjects)], payload, load.option(n)); err != nil {
					b.Fatal(err)
				}
				for int(got.Load()) < (n-ahead)*load.fanOut {
					time.Sleep(100 * time.Microsecond)
				}
			}
		})
	}
}
