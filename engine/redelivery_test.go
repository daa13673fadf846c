package engine_test

import (
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/gannetmq/gannet/client"
	"github.com/gannetmq/gannet/codec"
	"github.com/gannetmq/gannet/engine"
	"github.com/gannetmq/gannet/fuzz/rig"
)

func TestAJobThatKillsItsWorkersTakesNoOthersToTheDeadLetters(t *testing.T) {
	s := newSite(t, engine.StoreConfig{MaxDeliveries: 2})
	s.store("jobs", 0, 50, 8, queued)
	for _, prefetched := range []int{50, 50, 1} { // the last time it comes alone
		raw := rig.Greet(t, s.Addr())
		joinRaw(raw, "jobs", codec.Terms{LeastPrefetch: 100})
		for n := 0; n < prefetched; {
			if raw.Next().Type().IsMessage() {
				n++
			}
		}
		rig.Check(t, raw.Close())
		rig.Until(t, "it has left", func() bool { return rig.Stats(s.Broker).Subscriptions == 0 })
	}
	wantAll(t, s.subscribe("jobs", client.Prefetch(100)), rig.Span(1, 50))
	wantMessages(t, "the dead letters", s.peek(client.DeadLetters("jobs")), []int{0})
}

func TestAJobThatKillsItsOnlyWorkerLetsTheOthersPass(t *testing.T) {
	s := newSite(t, engine.StoreConfig{})
	s.store("jobs", 0, 2, 8, queued)
	for range 8 { // by when its pause is seconds long
		raw := rig.Greet(t, s.Addr())
		joinRaw(raw, "jobs", codec.Terms{MostPrefetch: 1})
		frame := raw.Next()
		for !frame.Type().IsMessage() {
			frame = raw.Next()
		}
		if rig.Number(frame[frame.Optionless():]) == 1 {
			return
		}
		rig.Check(t, raw.Close())
		rig.Until(t, "it has left", func() bool { return rig.Stats(s.Broker).Subscriptions == 0 })
	}
	t.Error("the second job never came")
}

func TestAPurgeBehindAPrefetchStartsNoAckTimeout(t *testing.T) {
	const count = 30
	s := newSite(t, engine.StoreConfig{AckTimeout: longTimeout})
	s.store("jobs.a", 0, count, 8, queued)
	s.store("jobs.b", count, count+1, 8, queued)
	in := s.subscribe("jobs.*", client.ManualAck())
	messages := in.Await(count + 1)
	rig.Check(t, errorOf(s.c.Purge(s.ctx, "jobs.b")))
	for _, m := range messages[:count] {
		time.Sleep(longTimeout / 20) // the work
		rig.Check(t, m.Ack())
	}
	wantEqual(t, "deliveries", len(in.All()), count+1)
}

func TestAStallKeepsFirstDeliveriesInOrder(t *testing.T) {
	const timeout = 100 * time.Millisecond
	s := newSite(t, engine.StoreConfig{AckTimeout: timeout})
	in := s.subscribe("a", client.Durable("d"))
	in.Pause()
	count := 0
	for began := time.Now(); time.Since(began) < 4*timeout; count++ {
		s.store("a", count, count+1, 300)
	}
	wantAll(t, in, rig.Span(0, count))
}

// crashed returns a broker on a copy of the files as they are now.
func (s *site) crashed() *engine.Broker {
	s.t.Helper()
	dir := filepath.Join(s.t.TempDir(), "copy")
	rig.Check(s.t, os.CopyFS(dir, os.DirFS(s.Config.Store.Dir)))
	return rig.Broker(s.t, engine.Config{Store: engine.StoreConfig{Dir: dir}})
}

func TestAfterACrashWhatAReceiverMayHaveSeenIsMarked(t *testing.T) {
	rig.Alone(t, "it works on the data directory")
	const seen = 300
	s := newSite(t, engine.StoreConfig{})
	s.declare("away", "a")
	in := s.subscribe("a", client.Durable("d"), client.ManualAck())
	s.store("a", 0, 1, 8)
	s.store("other", 0, 70_000, 8) // which uses up half of the lease
	s.store("a", 1, seen, 8)
	in.Await(seen)
	c := rig.Connect(t, s.crashed().Addr())
	for name, want := range map[string]int{"d": 2, "away": 1} {
		wantDeliveries(t, wantAll(t, rig.Subscribe(t, c, "a", client.Durable(name)), rig.Span(0, seen)), slices.Repeat([]int{want}, seen)...)
	}
}

func TestAResentDeadLetterGoesToOneWorker(t *testing.T) {
	s := newSite(t, engine.StoreConfig{MaxDeliveries: 1})
	s.bury("jobs", 0, 1)
	reader := s.subscribe(client.DeadLetters("jobs"), client.ManualAck())
	reader.Await(1)
	worker := s.subscribe("jobs", client.ManualAck())
	rig.Check(t, errorOf(s.c.Resend(s.ctx, "jobs")))
	worker.Await(1)
	rig.Check(t, reader.Unsubscribe(s.ctx))
	s.store("jobs", 1, 2, 8, queued)
	wantMessages(t, "the worker", worker.Await(2), []int{0, 1})
	wantEqual(t, "dead letters", s.queue("jobs").DeadLetters, 0)
}

func TestALateAckTakesItsMessageFromTheDeadLetters(t *testing.T) {
	s := newSite(t, engine.StoreConfig{MaxDeliveries: 1, AckTimeout: 20 * time.Millisecond})
	worker := s.subscribe("jobs", client.ManualAck())
	s.store("jobs", 0, 1, 8, queued)
	job := worker.Await(1)[0]
	rig.Until(t, "it is dead", func() bool { return s.queue("jobs").DeadLetters == 1 })
	rig.Check(t, job.Ack())
	rig.Until(t, "it is gone", func() bool { return s.queue("jobs") == client.QueueInfo{} })
}

func TestAfterACrashABacklogBehindASlowWorkerIsNotMarked(t *testing.T) {
	rig.Alone(t, "it works on the data directory")
	const backlog = 5000
	s := newSite(t, engine.StoreConfig{})
	in := s.subscribe("jobs", client.Prefetch(1))
	in.Pause()
	s.store("jobs", 0, 1, 8, queued)
	in.Await(1)
	s.store("jobs", 1, backlog, 8, queued)
	rig.Until(t, "the lease has been trimmed", func() bool {
		messages := rig.Subscribe(t, rig.Connect(t, s.crashed().Addr()), "jobs").Await(backlog)
		wantDeliveries(t, messages[:1], 2)
		time.Sleep(100 * time.Millisecond) // each look takes a broker
		return messages[20].Deliveries() == 1
	})
	in.Resume()
}
