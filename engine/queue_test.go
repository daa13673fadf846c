package engine_test

import (
	"slices"
	"testing"
	"time"

	"github.com/gannetmq/gannet/client"
	"github.com/gannetmq/gannet/engine"
	"github.com/gannetmq/gannet/fuzz/rig"
)

func TestAQueueWaitsForAWorker(t *testing.T) {
	s := newSite(t, engine.StoreConfig{})
	s.store("jobs.a", 2, 100, 100, queued)
	s.store("jobs.b", 0, 2, 100, queued, client.Priority(9))
	s.restart()
	wantEqual(t, "waiting", []int{s.queue("jobs.a").Owed, s.queue("jobs.b").Owed}, []int{98, 2})
	for _, m := range wantAll(t, s.subscribe("jobs.*"), rig.Span(0, 100)) {
		if !m.Queued() || m.Deliveries() != 1 || m.DeadLetter() {
			t.Fatalf("queued %v, delivery %d, dead %v", m.Queued(), m.Deliveries(), m.DeadLetter())
		}
	}
	s.restart()
	wantAll(t, s.subscribe("jobs.*"), nil)
}

func TestEachJobGoesToOneWorker(t *testing.T) {
	s := newSite(t, engine.StoreConfig{})
	workers := []*rig.Inbox{s.subscribe("jobs.a"), s.subscribe("jobs.*", client.Concurrency(4)), s.subscribe(">", client.Durable("d"))}
	for n := range 30 {
		s.store("jobs.a", n, n+1, 8, queued)
		s.awaitEmpty("jobs.a")
	}
	s.store("jobs.a", 30, 5000, 8, queued)
	wantShared(t, workers, 5000, 5)
}

func TestOnlyAConnectedSubscriberGetsATurn(t *testing.T) {
	s := newSite(t, engine.StoreConfig{})
	s.declare("away", "jobs")
	publish(t, s.c, "jobs", 100, 101, 8, client.Any()) // offered once, to nobody
	s.store("jobs", 0, 10, 8, queued)
	wantAll(t, s.subscribe("jobs"), rig.Span(0, 10))
	wantEqual(t, "owed to the durable", s.durable("away").Owed, 0)
}

func TestABusyWorkerIsPassedOver(t *testing.T) {
	s := newSite(t, engine.StoreConfig{AckTimeout: time.Hour})
	busy := s.subscribe("jobs", client.Prefetch(1))
	busy.Pause()
	s.store("jobs", 0, 100, 8, queued)
	busy.Await(1)
	wantAll(t, s.subscribe("jobs"), rig.Span(1, 100))
	wantAll(t, busy, []int{0})
}

// eachKindOfWork runs a test on a queue and on a shared durable, both on "jobs".
func eachKindOfWork(t *testing.T, config engine.StoreConfig, test func(*testing.T, *site, work)) {
	t.Parallel()
	t.Run("queue", func(t *testing.T) { test(t, newSite(t, config), work{queued, nil}) })
	t.Run("shared durable", func(t *testing.T) {
		test(t, newSite(t, config), work{persistent, []client.SubscribeOption{client.Durable("d"), client.Shared()}})
	})
}

type work struct {
	option client.PublishOption
	terms  []client.SubscribeOption
}

func (w work) with(more ...client.SubscribeOption) []client.SubscribeOption {
	return append(more, w.terms...)
}

func (s *site) awaitDone() {
	s.t.Helper()
	s.awaitOwed(0)
	s.awaitEmpty("jobs")
}

func TestTheJobsOfAWorkerThatVanishesGoToAnother(t *testing.T) {
	eachKindOfWork(t, engine.StoreConfig{AckTimeout: time.Hour}, func(t *testing.T, s *site, w work) {
		proxy := rig.NewProxy(t, s.Addr())
		lost := rig.Subscribe(t, rig.Connect(t, proxy.Addr()), "jobs", w.with(client.ManualAck())...)
		s.store("jobs", 0, 3, 8, w.option)
		lost.Await(3)
		next := s.subscribe("jobs", w.with()...)
		proxy.Cut()
		wantDeliveries(t, wantAll(t, next, rig.Span(0, 3)), 2, 2, 2)
		s.awaitDone()
	})
}

func TestAWorkerThatLeavesGivesBackWhatItHasNotSeen(t *testing.T) {
	eachKindOfWork(t, engine.StoreConfig{AckTimeout: time.Hour}, func(t *testing.T, s *site, w work) {
		leaving := s.subscribe("jobs", w.with(client.Prefetch(10))...)
		leaving.Pause()
		s.store("jobs", 0, 4, 8, w.option)
		leaving.Await(1)
		rig.Check(t, leaving.Unsubscribe(s.ctx))
		next := s.subscribe("jobs", w.with()...)
		leaving.Resume() // and its handler still acknowledges
		wantDeliveries(t, wantAll(t, next, rig.Span(1, 4)), 1, 1, 1)
		s.awaitDone()
	})
}

func TestAJobThatMissesItsAckTimeoutGoesToAnother(t *testing.T) {
	eachKindOfWork(t, engine.StoreConfig{AckTimeout: 200 * time.Millisecond}, func(t *testing.T, s *site, w work) {
		hung := s.subscribe("jobs", w.with()...)
		hung.Pause()
		s.store("jobs", 0, 1, 8, w.option)
		hung.Await(1)
		if m := s.subscribe("jobs", w.with()...).Await(1)[0]; m.Deliveries() < 2 {
			t.Errorf("it is delivery %d", m.Deliveries())
		}
		s.awaitDone()
		wantAll(t, hung, []int{0})
	})
}

func TestARefusedJobGoesToAnother(t *testing.T) {
	eachKindOfWork(t, engine.StoreConfig{AckTimeout: time.Hour}, func(t *testing.T, s *site, w work) {
		picky := s.subscribe("jobs", w.with(client.ManualAck())...)
		s.store("jobs", 0, 1, 8, w.option)
		m, next := picky.Await(1)[0], s.subscribe("jobs", w.with()...)
		rig.Check(t, m.Refuse(0))
		wantDeliveries(t, wantAll(t, next, []int{0}), 2)
	})
}

func TestAJobThatKeepsFailingBecomesADeadLetter(t *testing.T) {
	s := newSite(t, engine.StoreConfig{MaxDeliveries: 3})
	worker := s.handle(">", failing)
	id := s.store("jobs.a", 0, 1, 8, queued, client.Header("k", "v"))[0]
	rig.Until(t, "it is dead", func() bool { return s.queue("jobs.a").DeadLetters == 1 })
	wantDeliveries(t, worker.All(), 1, 2, 3)
	s.restart()

	wantEqual(t, "still queued", s.queue("jobs.a").Owed, 0)
	wantMessages(t, "under other patterns", slices.Concat(s.peek(">"), s.peek("*.jobs.a"), s.peek(client.DeadLetters("other"))), nil)
	dead := s.peek(client.DeadLetters("jobs.*"))
	wantMessages(t, "the dead letters", dead, []int{0})
	if m := dead[0]; !m.DeadLetter() || m.ID() != id || m.Subject() != "jobs.a" || m.Header("k") != "v" {
		t.Errorf("dead %v, ID %d, subject %s, header %q", m.DeadLetter(), m.ID(), m.Subject(), m.Header("k"))
	}

	resent, err := s.c.Resend(s.ctx, "jobs.>")
	rig.Check(t, err)
	wantEqual(t, "resent", resent, 1)
	s.restart()
	if m := wantAll(t, s.subscribe("jobs.a"), []int{0})[0]; m.DeadLetter() || m.Deliveries() != 1 || m.ID() != id {
		t.Errorf("dead %v, delivery %d, ID %d", m.DeadLetter(), m.Deliveries(), m.ID())
	}
	wantEqual(t, "in the end", s.queue("jobs.a"), client.QueueInfo{})
}

// bury makes dead letters, on a site that allows one delivery.
func (s *site) bury(subject string, first, end int) {
	s.t.Helper()
	worker := s.handle(subject, failing)
	s.store(subject, first, end, 8, queued)
	rig.Until(s.t, "they are dead", func() bool { return s.queue(subject).DeadLetters == end-first })
	worker.All()
}

func TestDeadLettersCanBeTakenOrPurged(t *testing.T) {
	s := newSite(t, engine.StoreConfig{MaxDeliveries: 1})
	s.bury("a", 0, 2)
	s.bury("b", 2, 5)
	s.store("b", 5, 6, 8, queued)
	wantAll(t, s.subscribe(client.DeadLetters("a")), []int{0, 1})
	purged, err := s.c.Purge(s.ctx, client.DeadLetters(">"))
	rig.Check(t, err)
	wantEqual(t, "purged", purged, 3)
	wantMessages(t, "left", append(s.peek(client.DeadLetters(">")), s.peek(">")...), []int{5})
}

func TestDeadLettersDoNotExpire(t *testing.T) {
	s := newSite(t, engine.StoreConfig{MaxDeliveries: 1, TTL: 2 * time.Second})
	s.bury("a", 0, 1)
	s.store("clock", 0, 1, 8, queued)
	s.awaitEmpty("clock")
	wantMessages(t, "the dead letters", s.peek(client.DeadLetters("a")), []int{0})
	rig.Check(t, errorOf(s.c.Resend(s.ctx, "a")))
	wantAll(t, s.subscribe("a"), []int{0}) // with a fresh TTL
}

func TestADurableHasNoDeliveryLimit(t *testing.T) {
	s := newSite(t, engine.StoreConfig{MaxDeliveries: 1})
	in := s.handle("a", failing, client.Durable("d"))
	s.store("a", 0, 1, 8)
	wantDeliveries(t, in.Await(3)[:3], 1, 2, 3)
}

func TestPeekAndReplayTakeNothing(t *testing.T) {
	s := newSite(t, engine.StoreConfig{})
	watcher := s.subscribe("jobs", client.FromStart())
	s.store("jobs", 0, 3000, 1000, queued)
	s.store("jobs", 3000, 3001, 8) // for all, so in no queue
	for range 2 {
		wantMessages(t, "the peek", s.peek("jobs"), rig.Span(0, 3000))
	}
	if wantAll(t, watcher, rig.Span(0, 3001))[0].Queued() {
		t.Error("the replay says that it took a message")
	}
	wantDeliveries(t, wantAll(t, s.subscribe("jobs"), rig.Span(0, 3000))[:1], 1)
	wantMessages(t, "the peek afterwards", s.peek("jobs"), nil)
}

func TestAWorkerIsFoundThoughAnotherKnewTheQueueFirst(t *testing.T) {
	s := newSite(t, engine.StoreConfig{})
	s.store("jobs.a", 0, 1, 8, queued)
	s.store("jobs.b", 1, 2, 8, queued)
	wantAll(t, s.subscribe("jobs.*"), []int{0, 1})
	s.restart()
	wide, narrow := s.subscribe("jobs.*"), s.subscribe("jobs.b")
	s.store("jobs.a", 0, 1, 8, queued)
	wantAll(t, wide, []int{0})
	s.store("jobs.b", 1, 11, 8, queued)
	wantAll(t, narrow, rig.Span(1, 11))
}

func TestWorkersFindAQueueThatWasEmptyWhenTheyCame(t *testing.T) {
	s := newSite(t, engine.StoreConfig{})
	first := s.subscribe("jobs.a")
	s.store("jobs.a", 0, 1, 8, queued)
	wantAll(t, first, []int{0})
	s.awaitEmpty("jobs.a")
	second := s.subscribe("jobs.*")
	s.store("jobs.a", 1, 2, 8, queued)
	wantAll(t, second, []int{1})
}
