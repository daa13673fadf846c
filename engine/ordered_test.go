package engine_test

import (
	"slices"
	"testing"
	"time"

	"github.com/gannetmq/gannet/client"
	"github.com/gannetmq/gannet/engine"
	"github.com/gannetmq/gannet/fuzz/rig"
)

// mixedPriority makes an order that is neither rising nor falling.
func mixedPriority(n int) client.PublishOption { return client.Priority(1 + n*7%15) }

func mixedSize(n int) int { return []int{8, 3000, 8, 20_000}[n%4] }

// eachKindOfDebt runs a test for each way in which a message can be owed to an ordered subscription.
func eachKindOfDebt(t *testing.T, test func(*site, work)) {
	t.Parallel()
	for name, w := range map[string]work{
		"durable":     {persistent, []client.SubscribeOption{client.Ordered(), client.Durable("d")}},
		"queue":       {queued, []client.SubscribeOption{client.Ordered()}},
		"retry count": {persistent, []client.SubscribeOption{client.Ordered(), client.RetryCount(5)}},
	} {
		t.Run(name, func(t *testing.T) { test(newSite(t, engine.StoreConfig{}), w) })
	}
}

func TestAnOrderedSubscriptionIgnoresPriorityInAJam(t *testing.T) {
	const count = 40
	s := newSite(t, engine.StoreConfig{})
	in, publishers := s.subscribe(">", client.Ordered()), []*client.Conn{s.c, s.connect(), s.connect()}
	in.Pause()
	jam(t, s.Broker, s.c)
	for n := range count {
		waiting := rig.Stats(s.Broker).Waiting
		publish(t, publishers[n%3], "streamed", n, n+1, mixedSize(n), mixedPriority(n), client.QoS(n%4))
		rig.Until(t, "it is in the outbox", func() bool { return rig.Stats(s.Broker).Waiting > waiting })
	}
	for n := range count {
		s.store("stored", n, n+1, mixedSize(n), mixedPriority(n))
	}
	all := in.All()
	wantNumbers(t, "the non-persistent ones", on("streamed", all), rig.Span(0, count))
	wantNumbers(t, "the persistent ones", on("stored", all), rig.Span(0, count))
	for _, m := range all {
		if m.Subject() != "filler" {
			wantEqual(t, "the priority that it shows", client.Priority(m.Priority()), mixedPriority(rig.Number(m.Data)))
		}
	}
}

func TestAnOrderedSubscriptionsMessagesWaitAsPriority1(t *testing.T) {
	s := newSite(t, engine.StoreConfig{})
	c := s.connect()
	in := rig.Subscribe(t, c, "*")
	rig.Check(t, errorOf(c.Subscribe(s.ctx, "ordered.a", in.Handle, client.Ordered())))
	in.Pause()
	jam(t, s.Broker, s.c)
	publish(t, s.c, "a", 1, 2, 8)
	publish(t, s.c, "ordered.a", 2, 3, 8, client.Priority(15))
	publish(t, s.c, "a", 3, 4, 8)
	publish(t, s.c, "a", 0, 1, 8, client.Priority(2))
	in.Resume()
	rig.Check(t, c.Drain(s.ctx))
	wantMessages(t, "the order", slices.DeleteFunc(in.Await(0), func(m *client.Message) bool { return m.Subject() == "filler" }), rig.Span(0, 4))
}

func TestAnOrderedSubscriptionPacesUrgentMessagesToo(t *testing.T) {
	const count = spillBytes / 3000
	t.Parallel()
	s := startSite(t, patientBroker)
	in := s.subscribe("a", client.Ordered())
	in.Pause()
	done := publishAside(t, s.c, "a", count, 3000, client.Priority(15))
	awaitPacing(t, s.Broker, 1)
	in.Resume()
	rig.Check(t, <-done)
	wantMessages(t, "the burst", in.All(), rig.Span(0, count))
}

func TestAnOrderedSubscriptionTakesABacklogInTheOrderOfStoring(t *testing.T) {
	const count = 30
	inEachForm(t, engine.Config{}, func(s *site) {
		s.declare("d", "md.*")
		for n := range count {
			level := []string{"a", "b", "b", "c", "a"}[n%5]
			s.store("md."+level, n, n+1, mixedSize(n), mixedPriority(n))
			s.store("jobs."+level, n, n+1, mixedSize(n), mixedPriority(n), queued)
		}
	}, func(s *site) {
		wantAll(s.t, s.subscribe("md.*", client.Durable("d"), client.Ordered()), rig.Span(0, count))
		wantAll(s.t, s.subscribe("jobs.*", client.Ordered()), rig.Span(0, count))
	})
}

func TestAnOrderedDurableMergesItsBacklogWithTheQueues(t *testing.T) {
	s := newSite(t, engine.StoreConfig{})
	s.declare("d", "a")
	for n := range 20 {
		s.store("a", n, n+1, 8, mixedPriority(n), []client.PublishOption{persistent, queued, queued}[n%3])
	}
	wantAll(t, s.subscribe("a", client.Durable("d"), client.Ordered()), rig.Span(0, 20))
}

func TestAnOwedMessageComesOnlyWhenTheOneBeforeIsAcknowledged(t *testing.T) {
	const count = 6
	eachKindOfDebt(t, func(s *site, w work) {
		in := s.subscribe("a", w.with(client.ManualAck())...)
		for n := range count {
			s.store("a", n, n+1, mixedSize(n), mixedPriority(n), w.option)
		}
		for n := range count {
			m := in.Await(n + 1)[n]
			time.Sleep(10 * time.Millisecond) // in which another could come
			wantMessages(s.t, "before the acknowledgement", in.Await(0), rig.Span(0, n+1))
			rig.Check(s.t, m.Ack())
		}
	})
}

func TestAMessageThatFailsHoldsUpTheRest(t *testing.T) {
	eachKindOfDebt(t, func(s *site, w work) {
		in := s.handle("a", func(m *client.Message) error {
			switch n := rig.Number(m.Data); {
			case n == 1 && m.Deliveries() < 3:
				return errHandler
			case n == 3 && m.Deliveries() < 2:
				return m.Refuse(50 * time.Millisecond)
			}
			return nil
		}, w.with()...)
		for n := range 5 {
			s.store("a", n, n+1, 8, client.Priority(1+n), w.option)
		}
		wantDeliveries(s.t, wantAll(s.t, in, []int{0, 1, 1, 1, 2, 3, 3, 4}), 1, 1, 2, 3, 1, 1, 2, 1)
	})
}

func TestAnOrderedDurableResumesWithWhatWasNotAcknowledged(t *testing.T) {
	s := newSite(t, engine.StoreConfig{})
	proxy := rig.NewProxy(t, s.Addr())
	lost := rig.Subscribe(t, rig.Connect(t, proxy.Addr()), "a", client.Durable("d"), client.Ordered(), client.ManualAck())
	for n := range 5 {
		s.store("a", n, n+1, 8, client.Priority(1+n))
	}
	lost.Await(1)
	proxy.Cut()
	rig.Until(t, "it has left", func() bool { return s.durable("d").Members == 0 })
	wantDeliveries(t, wantAll(t, s.subscribe("a", client.Durable("d"), client.Ordered()), rig.Span(0, 5)), 2, 1, 1, 1, 1)
}

func TestANonPersistentMessageCountsAsAcknowledgedWhenItsHandlerReturns(t *testing.T) {
	s := newSite(t, engine.StoreConfig{})
	inboxes := []*rig.Inbox{s.subscribe("a", client.Ordered(), client.ManualAck()), s.handle("a", failing, client.Ordered())}
	publish(t, s.c, "a", 0, 10, 8)
	for _, in := range inboxes {
		wantAll(t, in, rig.Span(0, 10))
	}
}

func TestAnOrderedSubscriptionTakesNothingSideBySide(t *testing.T) {
	s := newSite(t, engine.StoreConfig{Transient: true})
	for name, option := range map[string]client.SubscribeOption{"shared": client.Shared(), "concurrency": client.Concurrency(2), "prefetch": client.Prefetch(2)} {
		wantError(t, name, errorOf(s.c.Subscribe(s.ctx, "a", ignore, client.Ordered(), client.Durable("d"), option)), client.ErrOutOfRange)
	}
	in := s.subscribe("a", client.Ordered(), client.Durable("d"), client.Concurrency(1), client.Prefetch(1))
	s.store("a", 0, 3, 8)
	wantAll(t, in, rig.Span(0, 3))
}
