//go:build !race

package engine_test

import (
	"context"
	"testing"

	"github.com/gannetmq/gannet/client"
	"github.com/gannetmq/gannet/codec"
	"github.com/gannetmq/gannet/engine"
	"github.com/gannetmq/gannet/fuzz/rig"
)

// wantNoMallocsEach wants a round of count operations to allocate far less than once for each. The first rounds fill the pools.
func wantNoMallocsEach(t *testing.T, count uint64, round func()) {
	t.Helper()
	goal, fewest := count/100, count
	for i := 0; i < 20 && fewest >= goal; i++ {
		fewest = min(fewest, mallocsDuring(round))
	}
	if t.Logf("%d allocations for %d", fewest, count); fewest >= goal {
		t.Errorf("want under %d", goal)
	}
}

func TestARequestAndItsReplyDoNotAllocate(t *testing.T) {
	rig.Alone(t, "it counts the process's allocations")
	rig.OwnTransport(t)
	const count = 2000
	for name, load := range map[string]struct {
		loops, size int
		option      client.PublishOption
	}{
		"one loop":      {loops: 1, size: 128},
		"several loops": {loops: 3, size: 128},
		"any":           {loops: 3, size: 128, option: client.Any()},
		"split":         {loops: 3, size: 3100},
	} {
		t.Run(name, func(t *testing.T) {
			b, ctx := rig.Broker(t, engine.Config{Loops: load.loops}), rig.Context(t)
			service, c := rig.Connect(t, b.Addr()), rig.Connect(t, b.Addr())
			rig.Check(t, errorOf(service.Subscribe(ctx, "price.*", func(m *client.Message) error { return service.Reply(ctx, m, m.Data) })))
			payload, reply := make([]byte, load.size), new(client.Message)
			wantNoMallocsEach(t, count, func() {
				for range count {
					if err := c.RequestInto(ctx, reply, "price.SAP", payload, load.option); err != nil || len(reply.Data) != load.size {
						t.Fatalf("got %d bytes, %v", len(reply.Data), err)
					}
				}
			})
		})
	}
}

// It is here because the race detector makes so many goroutines costly.
func TestAConnectionHasALimitOfOpenRequests(t *testing.T) {
	s := newSite(t, engine.StoreConfig{Transient: true})
	rig.Check(t, errorOf(s.connect().Subscribe(s.ctx, "silent", ignore)))
	echo(t, s.connect(), "echo")
	ctx, cancel := context.WithCancel(s.ctx)
	defer cancel()
	ended := make(chan error, codec.MaxRequests)
	for range codec.MaxRequests {
		go func() { ended <- errorOf(s.c.Request(ctx, "silent", nil, client.FireAndForget())) }()
	}
	rig.Until(t, "all are open", func() bool { return rig.Stats(s.Broker).Published+uint64(len(ended)) == codec.MaxRequests })
	wantError(t, "one more", askEcho(s.ctx, s.c, "echo", 0, 8), client.ErrBusy)
	cancel()
	for range codec.MaxRequests {
		wantError(t, "one that was open", <-ended, context.Canceled)
	}
	rig.Check(t, askEcho(s.ctx, s.c, "echo", 0, 8))
}
