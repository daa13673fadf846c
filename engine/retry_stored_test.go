package engine_test

import (
	"testing"
	"time"

	"github.com/gannetmq/gannet/client"
	"github.com/gannetmq/gannet/engine"
	"github.com/gannetmq/gannet/fuzz/rig"
)

func TestARetrierIsListedAmongTheDurables(t *testing.T) {
	s := newSite(t, engine.StoreConfig{})
	for retryCount, expiry := range map[int]time.Duration{0: 24 * time.Hour, 5: 24 * time.Hour, -1: 0} {
		r := s.retrier(retryCount)
		info := r.info()
		wantEqual(t, "its settings", info.Durable, client.DurableConfig{Name: info.Name, Filters: []string{"a"}, Expiry: expiry, RetryCount: &retryCount})
		wantEqual(t, "members and failures", []int{info.Members, info.Failures}, []int{1, 0})
		rig.Check(t, r.Unsubscribe(s.ctx))
		r.awaitRemoval()
	}
}

func TestARestartIsNoFailureAndKeepsTheCount(t *testing.T) {
	r := newSite(t, engine.StoreConfig{}).retrier(2)
	publish(t, r.s.c, "a", 1, 3, 8)
	r.awaitFailures(2)
	for range 2 {
		r.s.restart()
		r.comeBack()
		rig.Check(t, r.Err())
		wantEqual(t, "failures", r.info().Failures, 2)
	}
	r.leave() // a failure that only the broker counts
	r.comeBack()
	r.wantExhausted()
}

func TestARetrierThatWasExhaustedWhileAwayLearnsItAfterARestart(t *testing.T) {
	r := newSite(t, engine.StoreConfig{}).retrier(0)
	r.leave()
	r.s.restart()
	r.comeBack()
	r.wantExhausted()
}

func TestARetrierKeepsNothingAfterARestartUntilItIsBack(t *testing.T) {
	rig.Alone(t, "a new leader waits some seconds for members")
	r := newSite(t, engine.StoreConfig{}).retrier(0)
	r.s.Stop()
	r.proxy.Cut()
	r.s.restart()
	r.s.store("a", 7, 8, 8)
	r.comeBack()
	r.succeed(persistent)
	wantAll(t, r.Inbox, []int{0})
}

func TestALostConnectionDropsWhatARetrierHadNotAcknowledged(t *testing.T) {
	s := newSite(t, engine.StoreConfig{})
	r := s.retrier(5, client.ManualAck())
	s.store("a", 0, 1, 8)
	s.store("a", 0, 1, 8, queued)
	r.Await(2)
	wantEqual(t, "owed", r.info().Owed, 1)
	r.leave()
	rig.Until(t, "it is owed nothing", func() bool { return r.info().Owed == 0 })
	wantEqual(t, "in the queue", s.queue("a").Owed, 1)
	r.comeBack()
	r.Await(3)
	wantEqual(t, "what came again is the queue's", each(r.All()[2:], (*client.Message).Queued), []bool{true})
}

func TestARetrierThatIsAwayIsNoSubscriberForAHeldMessage(t *testing.T) {
	s := newSite(t, engine.StoreConfig{})
	r := s.retrier(5)
	r.leave()
	s.store("a", 0, 1, 8, client.Hold())
	wantAll(t, s.subscribe("a"), []int{0})
}

func TestEndingARetrierInGoodOrderRemovesIt(t *testing.T) {
	t.Parallel()
	for name, end := range map[string]func(*retrier) error{
		"Unsubscribe":        func(r *retrier) error { return r.Unsubscribe(r.s.ctx) },
		"Subscription.Drain": func(r *retrier) error { return r.Drain(r.s.ctx) },
		"Conn.Drain":         func(r *retrier) error { return r.c.Drain(r.s.ctx) },
		"Close":              func(r *retrier) error { return r.c.Close() },
	} {
		t.Run(name, func(t *testing.T) {
			r := newSite(t, engine.StoreConfig{}).retrier(-1)
			r.succeed(persistent)
			rig.Check(t, end(r))
			rig.Check(t, r.Err())
			r.awaitRemoval()
			r.s.restart()
			wantEqual(t, "after a restart", r.info(), client.DurableInfo{})
		})
	}
}

func TestTheRetrierOfAProcessThatHasDiedExpires(t *testing.T) {
	r := newSite(t, engine.StoreConfig{}).retrier(5, client.IdleExpiry(50*time.Millisecond))
	outlast(50 * time.Millisecond)
	r.succeed()
	r.leave()
	r.awaitRemoval()
}

func TestWhatARetryCountDoesNotGoWith(t *testing.T) {
	s := newSite(t, engine.StoreConfig{Transient: true})
	retries := client.RetryCount(2)
	for name, option := range map[string]client.SubscribeOption{
		"durable": client.Durable("d"), "shared": client.Shared(), "replay": client.FromStart(), "below -1": client.RetryCount(-2),
	} {
		wantError(t, name, errorOf(s.c.Subscribe(s.ctx, "a", ignore, retries, option)), client.ErrOutOfRange)
	}
	channel, err := client.ParseChannel("1234")
	rig.Check(t, err)
	wantError(t, "a channel", errorOf(s.c.SubscribeChannel(s.ctx, channel, ignore, retries)), client.ErrUnsupported)
}
