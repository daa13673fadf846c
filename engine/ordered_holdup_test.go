package engine_test

import (
	"testing"
	"time"

	"github.com/gannetmq/gannet/client"
	"github.com/gannetmq/gannet/engine"
	"github.com/gannetmq/gannet/fuzz/rig"
)

// holdUp subscribes to "a", and returns once the broker knows that number 0, which it stores, is refused for a while.
func (s *site) holdUp(c *client.Conn, w work, delay time.Duration, options ...client.PublishOption) *rig.Inbox {
	s.t.Helper()
	in := rig.Subscribe(s.t, c, "a", w.with(client.ManualAck())...)
	s.store("a", 0, 1, 8, append(options, w.option)...)
	rig.Check(s.t, in.Await(1)[0].Refuse(delay))
	rig.Check(s.t, c.Flush(s.ctx))
	return in
}

func TestAnOrderedWorkerKeepsItsOrderOverAReconnect(t *testing.T) {
	s := newSite(t, engine.StoreConfig{Transient: true})
	proxy := rig.NewProxy(t, s.Addr())
	in := s.holdUp(rig.Connect(t, proxy.Addr()), work{queued, []client.SubscribeOption{client.Ordered()}}, 500*time.Millisecond)
	proxy.Cut()
	s.store("a", 1, 3, 8, queued, client.Priority(9))
	proxy.Mend()
	for n := 1; n < 4; n++ {
		rig.Check(t, in.Await(n + 1)[n].Ack())
	}
	wantAll(t, in, []int{0, 0, 1, 2})
}

func TestAPurgeOfWhatHoldsUpAnOrderedSubscriptionFreesIt(t *testing.T) {
	eachKindOfDebt(t, func(s *site, w work) {
		in := s.holdUp(s.connect(), w, time.Hour)
		rig.Check(s.t, errorOf(s.c.Purge(s.ctx, "a")))
		s.store("a", 1, 2, 8, w.option)
		wantMessages(s.t, "the deliveries", in.Await(2), []int{0, 1})
	})
}

func TestTheExpiryOfWhatHoldsUpAnOrderedSubscriptionFreesIt(t *testing.T) {
	eachKindOfDebt(t, func(s *site, w work) {
		in := s.holdUp(s.connect(), w, time.Hour, client.TTL(time.Second))
		s.store("a", 1, 2, 8, w.option)
		wantMessages(s.t, "the deliveries", in.Await(2), []int{0, 1})
	})
}

// The burst waits in the client for longer than queue.JamTime, as it does for a slow disk.
func TestABurstOfPersistentMessagesIsStoredInTheOrderOfPublishing(t *testing.T) {
	const count = 30
	s := newSite(t, engine.StoreConfig{Transient: true})
	in, proxy := s.subscribe("a", client.Ordered()), rig.NewProxy(t, s.Addr())
	c := rig.Connect(t, proxy.Addr())
	proxy.Throttle(2 << 20)
	began := time.Now()
	for n := range count {
		storeAsync(t, c, "a", n, n+1, 2000+n%3*2000, mixedPriority(n))
		rig.Check(t, c.Publish(s.ctx, "other", nil))
	}
	if rig.Check(t, c.Flush(s.ctx)); time.Since(began) >= time.Second {
		t.Skip("the machine is so busy that priority may act")
	}
	wantAll(t, in, rig.Span(0, count))
}
