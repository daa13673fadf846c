package admin_test

import (
	"cmp"
	"context"
	"net/http"
	"sync"
	"testing"
	"time"

	"github.com/gannetmq/gannet/client"
	"github.com/gannetmq/gannet/codec"
	"github.com/gannetmq/gannet/engine"
	"github.com/gannetmq/gannet/engine/internal/admin"
	"github.com/gannetmq/gannet/fuzz/rig"
)

func TestAPeekIsNoTraffic(t *testing.T) {
	t.Parallel()
	c := start(t, engine.Config{})
	conn, ctx := c.connect(), rig.Context(t)
	for range 2000 {
		_, err := conn.PublishAsync(ctx, "jobs", make([]byte, 2<<10), client.Persistent(), client.Any())
		rig.Check(t, err)
	}
	rig.Check(t, conn.Flush(ctx))
	for _, path := range []string{"/queues/messages", "/messages"} {
		same(t, len(c.list[admin.Message](path+"?pattern=jobs&limit=1")), 1)
	}
	rig.Until(t, "the peeks have ended", func() bool { return c.broker.Status().Subscriptions == 0 })
	s := c.broker.Status()
	same(t, s.Drops, codec.Drops{})
	same(t, s.Delivered, 0)
	same(t, s.Delay, codec.Histogram{})
}

func TestLookingAtTheStoreTakesNothingFromReceivers(t *testing.T) {
	t.Parallel()
	c := start(t, engine.Config{})
	conn, worker := c.connect(), rig.Subscribe(t, c.connect(), "jobs")
	ctx, enough := context.WithCancel(t.Context())
	counted := make(chan int, 1)
	go func() {
		n := 0
		for ; n == 0 || ctx.Err() == nil; n++ {
			_, err := conn.PublishAsync(t.Context(), "held", nil, client.Hold())
			if err = cmp.Or(err, conn.Publish(t.Context(), "jobs", nil, client.Any()), conn.Flush(t.Context())); err != nil {
				t.Error(err)
				break
			}
		}
		counted <- n
	}()
	published := sync.OnceValue(func() int {
		enough()
		return <-counted
	})
	defer published()
	for range 100 {
		c.do("GET /messages?pattern=>&limit=1").is(http.StatusOK)
	}
	n := published()
	same(t, c.list[codec.QueueInfo]("/queues")[0].Owed, n)
	worker.Await(n)
}

func TestAStalledTailHoldsUpNoShutdown(t *testing.T) {
	t.Parallel()
	c := start(t, engine.Config{})
	c.tail("loud&payload_limit=65536")
	var delivered, idleRounds uint64
	rig.Until(t, "the tail has stalled, or has been cut off for that", func() bool {
		c.send("POST /publish?subject=loud", string(make([]byte, 64<<10))).is(http.StatusOK) // six times as much in JSON
		time.Sleep(20 * time.Millisecond)
		s := c.broker.Stats()
		if idleRounds++; s.Waiting == 0 || s.Delivered != delivered {
			delivered, idleRounds = s.Delivered, 0
		}
		return idleRounds == 10 || s.Subscriptions == 0
	})
	ctx, cancel := context.WithTimeout(t.Context(), 3*time.Second) // which is before a tail is cut off
	defer cancel()
	rig.Check(t, c.broker.Shutdown(ctx))
}
