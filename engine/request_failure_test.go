package engine_test

import (
	"context"
	"slices"
	"testing"
	"time"

	"github.com/gannetmq/gannet/client"
	"github.com/gannetmq/gannet/engine"
	"github.com/gannetmq/gannet/fuzz/rig"
)

func TestARequestFailsAtOnceIfNobodyListens(t *testing.T) {
	s := newSite(t, engine.StoreConfig{})
	s.declare("away", "a")
	s.subscribe("other")
	rig.Subscribe(t, rig.Connect(t, "gannet://"+s.Addr()+"/elsewhere"), "a")
	wantNoListener := func() {
		t.Helper()
		for _, size := range []int{8, 50_000} {
			for _, option := range []client.PublishOption{{}, client.Any(), client.Confirm(), client.FireAndForget(), client.AlsoTo("b")} {
				wantError(t, "the request", askEcho(s.ctx, s.c, "a", 0, size, option), client.ErrNoListener)
			}
		}
	}
	wantNoListener()
	wantEqual(t, "published", rig.Settled(t, s.Broker).Published, 0)

	listener := echo(t, s.connect(), "a")
	rig.Check(t, askEcho(s.ctx, s.c, "a", 1, 8))
	rig.Check(t, askEcho(s.ctx, s.c, "b", 2, 8, client.AlsoTo("a")))
	wantAll(t, listener, []int{1, 2})
	wantNoListener()
}

func TestAPersistentRequestWaitsInTheStore(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]struct {
		subject string
		options []client.PublishOption
		terms   []client.SubscribeOption
	}{
		"for a worker":        {"jobs", []client.PublishOption{persistent, queued}, nil},
		"for a durable":       {"owed", []client.PublishOption{persistent}, []client.SubscribeOption{client.Durable("d")}},
		"held by its sender":  {"jobs", []client.PublishOption{client.Hold()}, nil},
		"held by its subject": {"held.a", nil, nil},
	} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t, engine.StoreConfig{})
			s.createTopics(holding)
			s.declare("d", "owed")
			done := aside(func() error { return askEcho(s.ctx, s.c, test.subject, 0, 8, test.options...) })
			rig.Until(t, "it is stored", func() bool { return len(done)+s.queue(test.subject).Owed+s.durable("d").Owed > 0 })
			echo(t, s.connect(), test.subject, test.terms...)
			rig.Check(t, <-done)
		})
	}
}

func TestOnlyItsDeadlineEndsARequestWhoseListenerFails(t *testing.T) {
	s := newSite(t, engine.StoreConfig{})
	listener := s.handle("a", failing)
	ctx, cancel := context.WithCancel(s.ctx)
	done := aside(func() error { return askEcho(ctx, s.c, "a", 0, 8) })
	wantAll(t, listener, []int{0})
	rig.Check(t, s.c.Flush(s.ctx))
	cancel()
	wantError(t, "the request", <-done, context.Canceled)
}

func TestALateReplyIsNotTakenForThatOfTheNextRequest(t *testing.T) {
	s := newSite(t, engine.StoreConfig{})
	service := s.connect()
	requests := rig.Subscribe(t, service, "a")
	for n := 0; n < 4; n += 2 {
		ctx, cancel := context.WithCancel(s.ctx)
		abandoned := aside(func() error { return askEcho(ctx, s.c, "a", n, 8) })
		requests.Await(n + 1)
		cancel()
		wantError(t, "the first request", <-abandoned, context.Canceled)

		size := 8 + n*25_000
		next := aside(func() error { return askEcho(s.ctx, s.c, "a", n+1, size) })
		for i, m := range requests.Await(n + 2)[n:] {
			rig.Check(t, service.Reply(s.ctx, m, rig.Numbered(n+i, size)))
		}
		rig.Check(t, <-next)
	}
	rig.Check(t, service.Flush(s.ctx))
}

func TestAReplyToARequesterThatHasGoneHarmsNobody(t *testing.T) {
	s := newSite(t, engine.StoreConfig{})
	listener, c := echo(t, s.connect(client.NoReconnect()), "a"), s.connect()
	listener.Pause()
	done := aside(func() error { return askEcho(s.ctx, c, "a", 0, 50_000) })
	listener.Await(1)
	rig.Check(t, c.Close())
	wantError(t, "the request", <-done, client.ErrClosed)
	rig.Until(t, "it has gone", func() bool { return rig.Stats(s.Broker).Connections == 2 })
	listener.Resume()
	rig.Check(t, askEcho(s.ctx, s.c, "a", 1, 8))
	rig.Settled(t, s.Broker)
}

func TestABrokenConnectionFailsTheRequestsThatWait(t *testing.T) {
	s := newSite(t, engine.StoreConfig{})
	listener, proxy := echo(t, s.connect(), "a"), rig.NewProxy(t, s.Addr())
	c := rig.Connect(t, proxy.Addr())
	for n := 0; n < 6; n += 2 { // once on each loop
		listener.Pause()
		done := aside(func() error { return askEcho(s.ctx, c, "a", n, 8) })
		listener.Await(n + 1)
		proxy.Cut()
		wantError(t, "the request", <-done, client.ErrDisconnected)
		listener.Resume()
		proxy.Mend()
		rig.Until(t, "it is back", func() bool { return c.ID() != 0 })
		rig.Check(t, askEcho(s.ctx, c, "a", n+1, 8))
	}
}

func TestAReplyMayBeLargerThanAllThatMayWait(t *testing.T) {
	t.Parallel()
	s := startSite(t, patientBroker)
	echo(t, s.connect(), "a")
	rig.Check(t, askEcho(s.ctx, s.c, "a", 0, 20*tinyOutbox))
}

func TestARequestFailsIfTheStoreRefusesToHoldIt(t *testing.T) {
	s := newSite(t, engine.StoreConfig{LimitBytes: smallStore, Transient: true})
	s.createTopics(holding)
	s.fill("held.filler")
	for _, size := range []int{3000, 50_000} {
		for _, option := range []client.PublishOption{{}, client.Confirm(), persistent} {
			wantError(t, "the request", askEcho(s.ctx, s.c, "held.a", 0, size, option), client.ErrStoreFull)
		}
	}
}

func TestAnAbandonedRequestThatIsSentLateCostsNoOtherItsReply(t *testing.T) {
	const pause = 20 * time.Millisecond // in which a request reaches the backlog, and its priority comes to count
	s := newSite(t, engine.StoreConfig{})
	requests, proxy := rig.Subscribe(t, s.c, "a"), rig.NewProxy(t, s.Addr())
	c := rig.Connect(t, proxy.Addr())
	proxy.Cut()
	rig.Until(t, "it is away", func() bool { return c.ID() == 0 })
	ctx, cancel := context.WithTimeout(s.ctx, pause)
	defer cancel()
	wantError(t, "the first request", askEcho(ctx, c, "a", 0, 8), context.DeadlineExceeded)
	urgent := aside(func() error { return askEcho(s.ctx, c, "a", 1, 8, client.Priority(9)) })
	time.Sleep(pause)
	proxy.Mend()
	rig.Until(t, "the second request has come", func() bool { return slices.Contains(rig.Numbers(requests.Await(0)), 1) })
	rig.Check(t, c.Flush(s.ctx))
	for _, m := range requests.All() {
		rig.Check(t, s.c.Reply(s.ctx, m, m.Data))
	}
	rig.Check(t, <-urgent)
}
