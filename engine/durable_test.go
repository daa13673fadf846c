package engine_test

import (
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/gannetmq/gannet/client"
	"github.com/gannetmq/gannet/codec"
	"github.com/gannetmq/gannet/engine"
	"github.com/gannetmq/gannet/fuzz/rig"
)

func ignore(*client.Message) error { return nil }

func TestADurableKeepsWhatComesWhileItIsAway(t *testing.T) {
	s := newSite(t, engine.StoreConfig{})
	s.store("md.a", 0, 1, 8) // before it exists
	in := s.subscribe("md.>", client.Durable("d"))
	s.store("md.a", 1, 3, 8)
	wantAll(t, in, []int{1, 2})

	s.store("md.b", 3, 500, 100)
	s.store("other", 0, 5, 8)
	s.restart()
	s.store("md.a", 500, 600, 100)
	wantEqual(t, "owed", s.durable("d").Owed, 597)
	back := wantAll(t, s.subscribe("md.>", client.Durable("d")), rig.Span(3, 600))
	wantDeliveries(t, back, slices.Repeat([]int{1}, 597)...)

	s.restart()
	wantAll(t, s.subscribe("md.>", client.Durable("d")), nil)
}

func TestABacklogComesHighestPriorityFirst(t *testing.T) {
	s := newSite(t, engine.StoreConfig{})
	s.declare("d", "p.*")
	for round := range 3 {
		for rank, priority := range []int{15, 7, 1} {
			first := 300*rank + 100*round
			s.store(fmt.Sprint("p.", round), first, first+100, 200, client.Priority(priority))
		}
	}
	s.restart()
	wantAll(t, s.subscribe("p.*", client.Durable("d")), rig.Span(0, 900))
}

func TestAnUrgentMessageOvertakesABacklog(t *testing.T) {
	const backlog = 5000
	s := newSite(t, engine.StoreConfig{})
	in := s.subscribe("p", client.Durable("d"))
	in.Pause()
	s.store("p", 0, backlog, 3000)
	s.store("p", backlog, backlog+1, 8, client.Priority(9))
	in.Resume()
	if place := slices.Index(rig.Numbers(in.Await(backlog+1)), backlog); place > backlog/10 {
		t.Errorf("it came behind %d others", place)
	}
}

func TestADurableGetsNonPersistentMessagesOnlyWhileConnected(t *testing.T) {
	s := newSite(t, engine.StoreConfig{})
	s.declare("d", "a")
	publish(t, s.c, "a", 0, 3, 8)
	in := s.subscribe("a", client.Durable("d"))
	publish(t, s.c, "a", 3, 6, 8)
	if m := wantAll(t, in, rig.Span(3, 6))[0]; m.Persistent() || m.Ack() != nil {
		t.Error("it came as a persistent message")
	}
	wantEqual(t, "owed", s.durable("d").Owed, 0)
}

func TestAnExclusiveDurableHasOneMember(t *testing.T) {
	s := newSite(t, engine.StoreConfig{})
	first := s.subscribe("a", client.Durable("d"))
	wantError(t, "a second client", errorOf(s.c.Subscribe(s.ctx, "a", ignore, client.Durable("d"))), client.ErrInUse)
	wantError(t, "removing it", s.c.RemoveDurable(s.ctx, "d"), client.ErrInUse)
	wantEqual(t, "members", s.durable("d").Members, 1)
	s.store("a", 0, 3, 8)
	wantAll(t, first, rig.Span(0, 3))

	wantError(t, "another pattern", errorOf(s.c.Subscribe(s.ctx, "b", ignore, client.Durable("d"))), client.ErrConflict)
	wantError(t, "as shared", errorOf(s.c.Subscribe(s.ctx, "a", ignore, client.Durable("d"), client.Shared())), client.ErrConflict)
	second := rig.Subscribe(t, s.c, "a", client.Durable("d"))
	wantError(t, "twice on one connection", errorOf(s.c.Subscribe(s.ctx, "a", ignore, client.Durable("d"))), client.ErrInUse)
	s.store("a", 3, 4, 8)
	wantAll(t, second, []int{3})
}

func TestOfClientsThatRaceForADurableOneWins(t *testing.T) {
	s := newSite(t, engine.StoreConfig{})
	var racers sync.WaitGroup
	var won, refused atomic.Int32
	for range 8 {
		c := s.connect()
		racers.Go(func() {
			if _, err := c.Subscribe(s.ctx, "a", ignore, client.Durable("d")); err == nil {
				won.Add(1)
			} else if errors.Is(err, client.ErrInUse) {
				refused.Add(1)
			}
		})
	}
	racers.Wait()
	wantEqual(t, "won and refused", []int32{won.Load(), refused.Load()}, []int32{1, 7})
}

func TestAClientTakesOverItsOwnHalfOpenConnection(t *testing.T) {
	s := newSite(t, engine.StoreConfig{})
	old := rig.GreetAs(t, s.Addr(), codec.Instance{1})
	joinRaw(old, "a", codec.Terms{Durable: "d"})
	s.store("a", 0, 1, 8)
	first := rig.Expect(old, codec.TypeStored, codec.ParseStored)

	young := rig.GreetAs(t, s.Addr(), codec.Instance{1})
	joinRaw(young, "a", codec.Terms{Durable: "d"})
	wantError(t, "the old connection", old.AwaitError(), codec.CodeReplaced)
	wantEqual(t, "the message", rig.Expect(young, codec.TypeStored, codec.ParseStored), codec.Stored{Number: first.Number, Deliveries: 2, Owed: true})
	wantEqual(t, "members", s.durable("d").Members, 1)
}

func TestMembersOfASharedDurableTakeTurns(t *testing.T) {
	s := newSite(t, engine.StoreConfig{})
	var members []*rig.Inbox
	for range 3 {
		members = append(members, s.subscribe("a", client.Durable("d"), client.Shared()))
	}
	other := s.subscribe("a", client.Durable("other"))
	for n := range 30 {
		s.store("a", n, n+1, 8)
		s.awaitOwed(0)
	}
	publish(t, s.c, "a", 30, 60, 8)
	wantShared(t, members, 60, 15)
	wantAll(t, other, rig.Span(0, 60))
}

// wantShared checks that each of count messages goes to one member, and that each has a part.
func wantShared(t *testing.T, members []*rig.Inbox, count, leastEach int) {
	t.Helper()
	rig.Until(t, "all have come", func() bool {
		sum := 0
		for _, in := range members {
			sum += in.Len()
		}
		return sum >= count
	})
	var all []int
	for i, in := range members {
		part := rig.Numbers(in.All())
		if all = append(all, part...); len(part) < leastEach {
			t.Errorf("member %d got only %v", i, part)
		}
	}
	slices.Sort(all)
	wantNumbers(t, "together", all, rig.Span(0, count))
}

func TestAnIdleDurableExpires(t *testing.T) {
	const expiry = 100 * time.Millisecond
	s := newSite(t, engine.StoreConfig{})
	s.declare("lasting", "a")
	in := s.subscribe("a", client.Durable("brief"), client.IdleExpiry(expiry))
	rig.Check(t, s.c.PutDurable(s.ctx, client.DurableConfig{Name: "never joined", Filters: []string{"a"}, Expiry: 4 * expiry}))
	rig.Until(t, "the one without a member is gone", func() bool { return s.durable("never joined").Name == "" })
	wantEqual(t, "the members of the other", s.durable("brief").Members, 1)

	rig.Check(t, in.Unsubscribe(s.ctx))
	s.store("a", 0, 1, 8)
	s.restart()
	rig.Until(t, "it is gone", func() bool { return s.durable("brief").Name == "" })
	wantAll(t, s.subscribe("a", client.Durable("brief")), nil)
	wantEqual(t, "owed to the one without an expiry", s.durable("lasting").Owed, 1)
}

func TestAPersistentMessageWaitsInTheLogAndDisplacesNothing(t *testing.T) {
	const count = 3000
	t.Parallel()
	b := rig.NewSite(t, engine.Config{OutboxBytes: smallOutbox, StallLimit: 50 * time.Millisecond})
	p, c := rig.Connect(t, b.Addr()), rig.Connect(t, b.Addr())
	cheap := rig.Subscribe(t, c, "cheap")
	inboxes := []*rig.Inbox{rig.Subscribe(t, c, "a"), rig.Subscribe(t, c, "a", client.Durable("d"))}
	cheap.Pause()
	publish(t, p, "cheap", 0, 100, 3000, client.QoS(0))
	cheap.Await(1)
	storeAsync(t, p, "a", 0, count, 3000)
	rig.Check(t, p.Flush(rig.Context(t)))
	if held := rig.Stats(b.Broker).OutboxBytes; held > smallOutbox {
		t.Errorf("the outbox holds %d bytes", held)
	}
	wantAll(t, cheap, rig.Span(0, 100))
	for _, in := range inboxes {
		wantAll(t, in, rig.Span(0, count))
	}
	rig.Settled(t, b.Broker)
}

func TestAFloodDropsNothingThatIsOwed(t *testing.T) {
	t.Parallel()
	b := rig.NewSite(t, engine.Config{OutboxBytes: smallOutbox})
	p, c := rig.Connect(t, b.Addr()), rig.Connect(t, b.Addr())
	flooded, kept, jobs := rig.Subscribe(t, c, "flood"), rig.Subscribe(t, c, "a", client.Durable("d")), rig.Subscribe(t, c, "jobs")
	kept.Pause()
	storeAsync(t, p, "a", 0, 200, 3000, client.QoS(0))
	storeAsync(t, p, "jobs", 0, 200, 3000, client.QoS(0), queued)
	kept.Await(1)
	publish(t, p, "flood", 0, 2000, 3000, client.QoS(2), client.Priority(9))
	wantAll(t, kept, rig.Span(0, 200))
	wantAll(t, jobs, rig.Span(0, 200))
	if flooded.All(); flooded.Lost() == 0 {
		t.Error("the outbox never filled")
	}
}

func TestStalledReceiversOfLargeMessagesHoldUpNobodyForLong(t *testing.T) {
	const size, stalled = 1 << 20, 8
	t.Parallel()
	b := rig.Broker(t, engine.Config{MaxPayloadBytes: size, OutboxBytes: smallOutbox, BudgetBytes: 2 * size, StallLimit: 50 * time.Millisecond})
	p := rig.Connect(t, b.Addr())
	var inboxes []*rig.Inbox
	for range stalled {
		in := rig.Subscribe(t, rig.Connect(t, b.Addr()), "a")
		in.Pause()
		inboxes = append(inboxes, in)
	}
	healthy := rig.Subscribe(t, p, "a")
	storeAsync(t, p, "a", 0, 5, size)
	for healthy.Len() < 5 {
		if waiting := rig.Stats(b).Waiting; waiting > 4 {
			t.Fatalf("%d messages of 1 MiB are in the outboxes", waiting)
		}
		rig.Check(t, p.Flush(rig.Context(t)))
	}
	for _, in := range append(inboxes, healthy) {
		in.Resume()
		wantAll(t, in, rig.Span(0, 5))
		wantEqual(t, "lost", in.Lost(), 0)
	}
}

func TestEachOfManySubscriptionsOnASlowConnectionGetsItsMessages(t *testing.T) {
	s := newSite(t, engine.StoreConfig{Transient: true})
	c := s.connect()
	var inboxes []*rig.Inbox
	for range 500 {
		inboxes = append(inboxes, rig.Subscribe(t, c, "a"))
	}
	inboxes[0].Pause()
	s.store("a", 0, 5, 3000)
	inboxes[0].Resume()
	for _, in := range inboxes {
		wantAll(t, in, rig.Span(0, 5))
	}
}
