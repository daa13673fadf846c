package engine_test

import (
	"slices"
	"testing"
	"time"

	"github.com/gannetmq/gannet/client"
	"github.com/gannetmq/gannet/codec"
	"github.com/gannetmq/gannet/engine"
	"github.com/gannetmq/gannet/fuzz/rig"
)

func TestAFailedMessageComesAgainAfterGrowingPauses(t *testing.T) {
	eachKindOfWork(t, engine.StoreConfig{}, func(t *testing.T, s *site, w work) {
		var times []time.Time
		in := s.handle("jobs", func(m *client.Message) error {
			if rig.Number(m.Data) > 0 {
				return nil
			}
			if times = append(times, time.Now()); len(times) < 4 {
				return errHandler
			}
			return nil
		}, w.with()...)
		s.store("jobs", 0, 3, 8, w.option)
		in.Await(6)
		s.awaitDone()
		wantDeliveries(t, slices.DeleteFunc(in.All(), func(m *client.Message) bool { return rig.Number(m.Data) > 0 }), 1, 2, 3, 4)
		for i, pause := range []time.Duration{100, 200, 400} {
			if got := times[i+1].Sub(times[i]); got < (pause-2)*time.Millisecond {
				t.Errorf("pause %d was %v", i, got)
			}
		}
	})
}

func TestARefusalChoosesItsDelay(t *testing.T) {
	const delay = 700 * time.Millisecond
	eachKindOfWork(t, engine.StoreConfig{}, func(t *testing.T, s *site, w work) {
		in := s.subscribe("jobs", w.with(client.ManualAck(), client.Prefetch(1))...)
		s.store("jobs", 0, 3, 8, w.option)
		rig.Check(t, in.Await(1)[0].Refuse(time.Hour))
		m, refused := in.Await(2)[1], time.Now()
		rig.Check(t, m.Refuse(delay))
		rig.Check(t, in.Await(3)[2].Ack())
		messages := in.Await(4)
		if got := time.Since(refused); got < delay-2*time.Millisecond {
			t.Errorf("it came after %v", got)
		}
		wantEqual(t, "in any order, after 0 and 1", rig.Number(messages[2].Data)+rig.Number(messages[3].Data), 1+2)
	})
}

func TestOnlyWhatIsAcknowledgedByHandIsDone(t *testing.T) {
	eachKindOfWork(t, engine.StoreConfig{}, func(t *testing.T, s *site, w work) {
		c := s.connect()
		in := rig.Subscribe(t, c, "jobs", w.with(client.ManualAck())...)
		s.store("jobs", 0, 2000, 8, w.option)
		var left []int
		for n := range 2000 {
			if n%3 == 0 {
				left = append(left, n)
			} else {
				rig.Check(t, in.Await(n + 1)[n].Receipt().Ack())
			}
		}
		rig.Check(t, c.Close())
		s.restart()
		wantDeliveries(t, wantAll(t, s.subscribe("jobs", w.with()...), left), slices.Repeat([]int{2}, len(left))...)
	})
}

func TestPrefetchBoundsWhatIsUnacknowledged(t *testing.T) {
	eachKindOfWork(t, engine.StoreConfig{}, func(t *testing.T, s *site, w work) {
		in := s.subscribe("jobs", w.with(client.ManualAck(), client.Prefetch(5))...)
		s.store("jobs", 0, 20, 8, w.option)
		rig.Check(t, in.Await(5)[2].Ack())
		in.Await(6)
		wantAll(t, s.subscribe("jobs", w.with()...), rig.Span(6, 20))
		wantEqual(t, "received", in.Len(), 6)
	})
}

// longTimeout is long enough that a test which keeps within it does so on a busy machine too.
const longTimeout = 2 * time.Second

func TestExtendingKeepsAMessage(t *testing.T) {
	s := newSite(t, engine.StoreConfig{AckTimeout: longTimeout})
	in := s.subscribe("jobs", client.ManualAck())
	s.store("jobs", 0, 1, 8, queued)
	m, other := in.Await(1)[0], s.subscribe("jobs")
	for range 30 {
		time.Sleep(longTimeout / 20) // the work
		rig.Check(t, m.Extend())
	}
	wantEqual(t, "deliveries", in.Len()+other.Len(), 1)
	other.Await(1) // once the extending stops
}

func TestADeepPrefetchAloneCausesNoRedelivery(t *testing.T) {
	s := newSite(t, engine.StoreConfig{AckTimeout: longTimeout})
	s.store("jobs", 0, 60, 8, queued)
	in := s.handle("jobs", func(*client.Message) error {
		time.Sleep(longTimeout / 40) // the work
		return nil
	}, client.Prefetch(1000))
	in.Await(1)
	other := s.subscribe("jobs")
	wantDeliveries(t, wantAll(t, in, rig.Span(0, 60)), slices.Repeat([]int{1}, 60)...)
	wantAll(t, other, nil)
}

func TestAFullWindowDoesNotBlockRedelivery(t *testing.T) {
	s := newSite(t, engine.StoreConfig{AckTimeout: 100 * time.Millisecond})
	in := s.handle("a", func(m *client.Message) error {
		if m.Deliveries() == 1 {
			return nil // without an ack
		}
		return m.Ack()
	}, client.Durable("d"), client.ManualAck(), client.Prefetch(3))
	s.store("a", 0, 9, 8)
	s.awaitOwed(0)
	got := rig.Numbers(in.All())
	slices.Sort(got)
	wantNumbers(t, "at least once", slices.Compact(got), rig.Span(0, 9))
}

func TestAHandlerThatOutlastsItsTimeoutGetsNothingTwice(t *testing.T) {
	const timeout = 100 * time.Millisecond
	eachKindOfWork(t, engine.StoreConfig{AckTimeout: timeout}, func(t *testing.T, s *site, w work) {
		in := s.subscribe("jobs", w.with(client.Prefetch(10))...)
		in.Pause()
		s.store("jobs", 0, 5, 8, w.option)
		rig.Until(t, "they have been sent again", func() bool { return rig.Stats(s.Broker).Delivered > 5 })
		in.Resume()
		s.awaitDone()
		wantAll(t, in, rig.Span(0, 5))
	})
}

func TestAPayloadThatDoesNotDecompressFails(t *testing.T) {
	s := newSite(t, engine.StoreConfig{MaxDeliveries: 2})
	raw, in := rig.Greet(t, s.Addr()), s.subscribe("s")
	raw.Send(stored([]byte("broken"), func(e *codec.Envelope) { e.Any, e.Compression, e.PlainBytes = true, codec.S2, 100 }))
	rig.Until(t, "it is dead", func() bool { return s.queue("s").DeadLetters == 1 })
	wantAll(t, in, nil)
}
