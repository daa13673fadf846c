package engine_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/gannetmq/gannet/client"
	"github.com/gannetmq/gannet/codec"
	"github.com/gannetmq/gannet/engine"
	"github.com/gannetmq/gannet/fuzz/rig"
)

var burstModes = map[string][]client.PublishOption{"streamed": nil, "persistent": {persistent}}

// wantBurstInOrder publishes over a path so slow that priority would act, on a connection that is older than the subscription.
func wantBurstInOrder(t *testing.T, address, subject string, subscribe func() *rig.Inbox, mode ...client.PublishOption) {
	t.Helper()
	const count = 20_000
	ctx, proxy := rig.Context(t), rig.NewProxy(t, address)
	c, in := rig.Connect(t, proxy.Addr(), client.NoDiscovery()), subscribe()
	proxy.Throttle(3 << 19)
	for n := range count {
		rig.Check(t, errorOf(c.PublishAsync(ctx, subject, rig.Numbered(n, 100), append(mode, mixedPriority(n))...)))
	}
	rig.Check(t, c.Flush(ctx))
	wantAll(t, in, rig.Span(0, count))
}

func TestAnOrderedSubscriptionGetsABurstInTheOrderOfPublishing(t *testing.T) {
	for name, mode := range burstModes {
		t.Run(name, func(t *testing.T) {
			s := newSite(t, engine.StoreConfig{})
			wantBurstInOrder(t, s.Addr(), "a", func() *rig.Inbox { return s.subscribe("a", client.Ordered()) }, mode...)
		})
	}
}

func TestAnOrderedSubscriptionAtAnotherNodeGetsABurstInOrder(t *testing.T) {
	n := newNodes(t, 3, engine.Config{})
	for name, mode := range burstModes {
		n.run(name, func(t *testing.T, n *nodes) {
			wantBurstInOrder(t, n.Addr(0), "a", func() *rig.Inbox { return n.subscribe(2, "a", client.Ordered()) }, mode...)
		})
	}
}

func TestAnOrderedSubscriptionGetsABurstThroughALinkInOrder(t *testing.T) {
	s := newSite(t, engine.StoreConfig{Transient: true})
	s.addLink(client.Link{From: "a.*", To: "b.*"})
	wantBurstInOrder(t, s.Addr(), "a.1", func() *rig.Inbox { return s.subscribe("b.1", client.Ordered()) })
}

func TestOnlyForAnOrderedSubscriptionDoesASmallMessageWaitForALargeOne(t *testing.T) {
	s := newSite(t, engine.StoreConfig{Transient: true})
	proxy := rig.NewProxy(t, s.Addr())
	c, in := rig.Connect(t, proxy.Addr(), client.NoDiscovery()), s.subscribe("*")
	ordered := s.subscribe("a", client.Ordered())
	proxy.Throttle(4 << 20)
	rig.Check(t, c.Publish(s.ctx, "a", rig.Numbered(0, 4<<20)))
	rig.Check(t, c.Publish(s.ctx, "free", rig.Numbered(9, 8), client.Priority(9)))
	rig.Check(t, c.Publish(s.ctx, "a", rig.Numbered(1, 8), client.Priority(9)))
	wantNumbers(t, "the ordered ones", rig.Numbers(ordered.Await(2)), []int{0, 1})
	wantEqual(t, "the first of all", in.Await(1)[0].Subject(), "free")
}

// awaitOrdered reads ORDERED frames up to one with these patterns, or with "all".
func awaitOrdered(t *testing.T, raw *rig.Raw, want ...string) {
	t.Helper()
	for {
		var got []string
		list := rig.Expect(raw, codec.TypeOrdered, codec.ParseOrdered)
		for pattern := range codec.Addresses(list.Patterns) {
			got = append(got, pattern.String())
		}
		if list.All {
			got = append(got, "all")
		}
		if slices.Sort(got); slices.Equal(got, want) {
			return
		}
		t.Logf("got %q, and still waiting for %q", got, want)
	}
}

func TestPublishersAreToldOfOrderedSubscriptionsInFewPatterns(t *testing.T) {
	s := newSite(t, engine.StoreConfig{Transient: true})
	early, c := rig.Greet(t, s.Addr()), s.connect()
	rig.Subscribe(t, c, "plain")
	first, second := rig.Subscribe(t, c, "a.b", client.Ordered()), rig.Subscribe(t, c, "a.b", client.Ordered(), client.Durable("d"))
	awaitOrdered(t, early, "a.b")
	rig.Check(t, first.Unsubscribe(s.ctx))
	awaitOrdered(t, rig.Greet(t, s.Addr()), "a.b")

	many := s.connect()
	for n := range codec.MaxOrderedPatterns {
		rig.Subscribe(t, many, fmt.Sprintf("site.one.%d.in", n), client.Ordered())
	}
	awaitOrdered(t, early, "a.b", "site.one.>")
	for n := range codec.MaxOrderedPatterns {
		rig.Subscribe(t, many, fmt.Sprint(n), client.Ordered())
	}
	awaitOrdered(t, early, "all")
	rig.Check(t, many.Close())
	awaitOrdered(t, early, "a.b")

	link := client.Link{From: "from", To: "a.b"}
	s.addLink(link)
	awaitOrdered(t, early, "a.b", "from")
	rig.Check(t, s.c.RemoveLink(s.ctx, link))
	awaitOrdered(t, early, "a.b")
	rig.Check(t, second.Unsubscribe(s.ctx))
	awaitOrdered(t, early)
}

func TestAPublisherIsToldOnlyOfOrderedSubscriptionsThatItCanReach(t *testing.T) {
	g := newGuarded(t, engine.Config{})
	g.add(client.User{Name: "u", Write: noSecrets})
	elsewhere := rig.Connect(t, g.url("root", passwordOf("root"), "other/one"))
	rig.Subscribe(t, elsewhere, "md.elsewhere", client.Ordered())
	for _, pattern := range []string{"md.a", "md.secret.x", "fx.>"} {
		rig.Subscribe(t, g.root, pattern, client.Ordered())
	}
	raw := rig.Dial(t, g.Addr())
	raw.Send(codec.Hello{PacketBytes: 100, Keepalive: time.Minute, User: "u", Password: passwordOf("u")}.Append(nil))
	wantEqual(t, "the first list", rig.Expect(raw, codec.TypeOrdered, codec.ParseOrdered), codec.Ordered{Patterns: codec.AppendSubject(nil, "md.a")})
	g.set(func(u *client.User) { u.Write = allow("fx.eur") })
	awaitOrdered(t, raw, "fx.>")
}

func TestAnOrderedSubscriptionCountsOnlyWhereItMayRead(t *testing.T) {
	g := newGuarded(t, engine.Config{})
	rig.Subscribe(t, g.add(client.User{Name: "u", Read: allow("mine.>", "shared.*.x")}), "*.a.>", client.Ordered())
	raw := rig.Dial(t, g.Addr())
	raw.Send(codec.Hello{PacketBytes: 100, Keepalive: time.Minute, User: "root", Password: passwordOf("root")}.Append(nil))
	awaitOrdered(t, raw, "mine.a.>", "shared.a.x")
	g.set(func(u *client.User) { u.Read = allow("other.>") })
	awaitOrdered(t, raw, "other.a.>")
}
