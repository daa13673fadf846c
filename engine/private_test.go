package engine_test

import (
	"strings"
	"testing"

	"github.com/gannetmq/gannet/client"
	"github.com/gannetmq/gannet/codec"
	"github.com/gannetmq/gannet/engine"
	"github.com/gannetmq/gannet/fuzz/rig"
)

func TestAPrivateAddressReachesOnlyItsSubscription(t *testing.T) {
	s := newSite(t, engine.StoreConfig{})
	rig.Check(t, errorOf(s.c.AddLink(s.ctx, client.Link{From: ">", To: "linked"})))
	c := s.connect()
	in := rig.Subscribe(t, c, "a")
	others := []*rig.Inbox{rig.Subscribe(t, c, "a"), s.subscribe("a"), s.subscribe(">"), s.subscribe("*.*"), s.subscribe("linked")}
	n := 0
	for _, p := range []*client.Conn{c, s.connect(), s.connect(), s.connect()} { // its own connection, and one on each loop
		for _, option := range []client.PublishOption{{}, client.Any(), client.Confirm(), client.FireAndForget(), client.Header("k", "v")} {
			publish(t, p, in.Address(), n, n+1, mixedSize(n), option)
			n++
		}
	}
	wantEqual(t, "the subject", wantAll(t, in, rig.Span(0, n))[0].Subject(), in.Address())
	for _, other := range others {
		if wantAll(t, other, nil); other.Address() == in.Address() || !strings.HasPrefix(other.Address(), "_private.") {
			t.Errorf("two addresses are %s and %s", in.Address(), other.Address())
		}
	}
	rig.Settled(t, s.Broker)
}

func TestEachKindOfSubscriptionHasAPrivateAddress(t *testing.T) {
	s := newSite(t, engine.StoreConfig{})
	for _, terms := range [][]client.SubscribeOption{
		nil, {client.Durable("d")}, {client.Durable("shared"), client.Shared()}, {client.Ordered()}, {client.RetryCount(0)}, {client.FromStart()},
	} {
		in := echo(t, s.connect(), "a", terms...)
		rig.Check(t, askEcho(s.ctx, s.c, in.Address(), 0, 8))
		rig.Check(t, askEcho(s.ctx, s.c, in.Address(), 1, 50_000))
		wantAll(t, in, []int{0, 1})
	}
}

func TestNobodyCanSubscribeToAPrivateAddress(t *testing.T) {
	s := newSite(t, engine.StoreConfig{})
	for _, pattern := range []string{s.subscribe("a").Address(), "_private.*", "_private.>"} {
		wantError(t, "subscribing", errorOf(s.c.Subscribe(s.ctx, pattern, ignore)), client.ErrInvalidSubject)
		wantError(t, "a durable", s.c.PutDurable(s.ctx, client.DurableConfig{Name: "d", Filters: []string{pattern}}), client.ErrInvalidSubject)
		wantError(t, "a link", errorOf(s.c.AddLink(s.ctx, client.Link{From: pattern, To: "b"})), client.ErrInvalidSubject)
	}
}

func TestAPrivateAddressOutlastsReconnectsAndRestarts(t *testing.T) {
	s := newSite(t, engine.StoreConfig{})
	proxy, back := rig.NewProxy(t, s.Addr()), make(chan struct{}, 10)
	in := echo(t, rig.Connect(t, proxy.Addr(), client.OnReconnect(func() { back <- struct{}{} })), "a")
	address := in.Address()
	for n := range 3 { // it comes back on another loop each time
		rig.Check(t, askEcho(s.ctx, s.c, address, n, 8))
		proxy.Cut()
		rig.Until(t, "it is away", func() bool { return rig.Stats(s.Broker).Subscriptions == 0 })
		wantError(t, "while it is away", askEcho(s.ctx, s.c, address, 9, 8), client.ErrNoListener)
		proxy.Mend()
		<-back
	}
	s.restart()
	<-back
	rig.Check(t, askEcho(s.ctx, s.c, address, 3, 8))
	wantEqual(t, "the address", in.Address(), address)
	wantAll(t, in, rig.Span(0, 4))
}

func TestAPrivateAddressWithoutItsSubscriptionHasNoListener(t *testing.T) {
	s := newSite(t, engine.StoreConfig{})
	c := s.connect()
	ended, closed := rig.Subscribe(t, s.connect(), "a"), rig.Subscribe(t, c, "a")
	abroad := rig.Subscribe(t, rig.Connect(t, "gannet://"+s.Addr()+"/elsewhere"), "a")
	publish(t, s.c, ended.Address(), 0, 1, 8)
	publish(t, s.c, closed.Address(), 0, 1, 8)
	rig.Check(t, ended.Unsubscribe(s.ctx))
	rig.Check(t, c.Close())
	rig.Until(t, "both have gone", func() bool { return rig.Stats(s.Broker).Subscriptions == 1 })
	for name, address := range map[string]string{"ended": ended.Address(), "closed": closed.Address(), "in another namespace": abroad.Address()} {
		for _, size := range []int{8, 50_000} {
			rig.Check(t, s.c.Publish(s.ctx, address, make([]byte, size)))
			wantError(t, name+": Flush", s.c.Flush(s.ctx), client.ErrNoListener)
			wantError(t, name+": Confirm", s.c.Publish(s.ctx, address, make([]byte, size), client.Confirm()), client.ErrNoListener)
			wantError(t, name+": Request", askEcho(s.ctx, s.c, address, 0, size), client.ErrNoListener)
			_ = s.c.Flush(s.ctx) // which may repeat those
		}
	}
	wantAll(t, abroad, nil)
	wantError(t, "a malformed address", askEcho(s.ctx, s.c, "_private.a", 0, 8), client.ErrInvalidSubject)
}

func TestAPrivateAddressTakesNoPersistentMessageAndNoSecondSubject(t *testing.T) {
	s := newSite(t, engine.StoreConfig{})
	in := s.subscribe("a")
	for _, option := range []client.PublishOption{persistent, client.Hold(), client.AlsoTo("b")} {
		wantError(t, "to the address", s.c.Publish(s.ctx, in.Address(), nil, option), client.ErrUnsupported)
	}
	for _, mode := range []client.PublishOption{client.Confirm(), persistent} {
		wantError(t, "also to the address", s.c.Publish(s.ctx, "b", nil, client.AlsoTo(in.Address()), mode), client.ErrUnsupported)
	}
	wantAll(t, in, nil)
}

func TestPrivateMessagesWaitInTheOutboxByPriority(t *testing.T) {
	s := newSite(t, engine.StoreConfig{})
	in := stuck(t, s.Addr(), "*")
	jam(t, s.Broker, s.c)
	publish(t, s.c, in.Address(), 2, 3, 8)
	publish(t, s.c, "a", 1, 2, 8, client.Priority(2))
	publish(t, s.c, in.Address(), 0, 1, 8, client.Priority(3))
	var got []int
	for _, m := range in.All() {
		if m.Subject() != "filler" {
			got = append(got, rig.Number(m.Data))
		}
	}
	wantNumbers(t, "by priority", got, rig.Span(0, 3))
}

func TestPrivateMessagesArePacedOrDroppedLikeOthers(t *testing.T) {
	t.Parallel()
	for name, size := range map[string]int{"small": 3000, "split": 20_000} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s, count := startSite(t, patientBroker), 2*spillBytes/size
			paced, beside := stuck(t, s.Addr(), "a"), s.subscribe("b")
			echo(t, s.c, "echo")
			done := publishAside(t, s.c, paced.Address(), count, size)
			awaitPacing(t, s.Broker, 1)
			rig.Check(t, s.c.Flush(s.ctx))                  // the client knows by now
			rig.Check(t, askEcho(s.ctx, s.c, "echo", 0, 8)) // neither its request nor its reply is held back
			publish(t, s.c, beside.Address(), 0, 1, 8)
			wantAll(t, beside, []int{0})
			outlast(shortLimit)
			if stats := rig.Stats(s.Broker); stats.Waiting > uint64(count)*3/4 {
				t.Errorf("the publisher was not held back: %+v", stats)
			}
			paced.Resume()
			rig.Check(t, <-done)
			wantMessages(t, "at QoS 3", paced.All(), rig.Span(0, count))

			shed := stuck(t, s.Addr(), "a")
			publish(t, s.c, shed.Address(), 0, count/2, size, client.QoS(0))
			wantSomeLost(t, shed, count/2)
			rig.Settled(t, s.Broker)
		})
	}
}

func TestAnOlderConnectionOfAClientTakesNoPrivateAddressFromANewerOne(t *testing.T) {
	s := newSite(t, engine.StoreConfig{})
	requests := rig.Subscribe(t, s.c, "s")
	older, newer := s.rawAsker(requests, 1), s.rawAsker(requests, 1)
	newer.Send(codec.Credit{Window: 1 << 20}.Append(nil))
	newer.Subscribe(1, "a")
	newer.ask(0, 8)
	newer.wantNext(0, nil)
	older.Subscribe(1, "a")
	older.send(1)
	requests.Await(2)
	wantReached := func(n int) {
		t.Helper()
		newer.ask(n, 8)
		newer.wantNext(n, nil)
		publish(t, s.c, string(newer.instance.SubscriptionKey(1).Append(nil)), n, n+1, 8)
		frame := newer.Await(codec.TypeMessage)
		wantEqual(t, "the private message", rig.Number(frame[frame.Bare():]), n)
	}
	wantReached(2)
	rig.Check(t, older.Close())
	rig.Until(t, "the older has gone", func() bool { return rig.Stats(s.Broker).Connections == 2 })
	wantReached(3)
}
