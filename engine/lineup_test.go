package engine_test

import (
	"bytes"
	"fmt"
	"sync/atomic"
	"testing"
	"time"

	"github.com/gannetmq/gannet/client"
	"github.com/gannetmq/gannet/engine"
	"github.com/gannetmq/gannet/fuzz/rig"
)

// sluggard is a handler that is quick with "warm", and slow with all else until it is hurried.
type sluggard struct {
	*rig.Inbox
	subscription *client.Subscription
	warmed       atomic.Int64
	hurried      atomic.Bool
}

func (s *sluggard) handle(m *client.Message) error {
	if m.Subject() == "warm" {
		s.warmed.Add(1)
		return nil
	}
	if !s.hurried.Load() {
		time.Sleep(5 * time.Millisecond)
	}
	return s.Handle(m)
}

// turnSlow leaves a subscriber with a wide window that is full of the first of so many tiny messages.
func turnSlow(t *testing.T, count int, mode []client.PublishOption, options ...client.SubscribeOption) (*sluggard, *client.Conn) {
	t.Helper()
	b := rig.Broker(t, engine.Config{Store: engine.StoreConfig{Transient: true}})
	s, p := &sluggard{Inbox: rig.NewInbox(t)}, rig.Connect(t, b.Addr())
	var err error
	s.subscription, err = rig.Connect(t, b.Addr()).Subscribe(rig.Context(t), ">", s.handle, options...)
	rig.Check(t, err)
	publish(t, p, "warm", 0, 2000, 1000)
	rig.Until(t, "it is warm", func() bool { return s.warmed.Load() == 2000 })
	for n := range count {
		_, err := p.PublishAsync(rig.Context(t), "bulk", rig.Numbered(n, 8), mode...)
		rig.Check(t, err)
	}
	rig.Check(t, p.Flush(rig.Context(t)))
	s.Await(min(count, 5))
	return s, p
}

func TestAnUrgentMessageOvertakesWhatTheClientHolds(t *testing.T) {
	const count = 10_000
	for name, mode := range map[string][]client.PublishOption{"streamed": nil, "persistent": {persistent}} {
		t.Run(name, func(t *testing.T) {
			s, p := turnSlow(t, count, mode)
			for n, size := range []int{8, 100} {
				rig.Check(t, p.Publish(rig.Context(t), "urgent", rig.Numbered(n, size), append(mode, client.Priority(9), client.Confirm())...))
			}
			before := s.Len()
			var got []*client.Message
			for len(on("urgent", got)) < 2 && len(got) < before+400 {
				got = s.Await(len(got) + 1)
			}
			wantNumbers(t, "the urgent ones, within 400 others", on("urgent", got), []int{0, 1})
			s.hurried.Store(true)
			wantNumbers(t, "the others", on("bulk", s.Await(count+2)), rig.Span(0, count))
		})
	}
}

func TestNothingOvertakesInTheClientOfAnOrderedSubscription(t *testing.T) {
	s, p := turnSlow(t, 100, nil, client.Ordered())
	publish(t, p, "bulk", 100, 101, 8, client.Priority(9))
	wantNumbers(t, "all", rig.Numbers(s.Await(101)), rig.Span(0, 101))
}

func TestASlowHandlerGetsEachMessageWholeBeforeItsDrainEnds(t *testing.T) {
	const count = 120
	s, p := turnSlow(t, 20, nil)
	sizeOf := func(n int) int { return []int{8, 500, 9000, 8}[n%4] }
	for n := range count {
		publish(t, p, fmt.Sprint(n%3), n, n+1, sizeOf(n), client.Priority(1+n%3), client.Compress([]client.Compression{0, client.S2}[n/4%2]))
	}
	rig.Check(t, s.subscription.Drain(rig.Context(t)))
	wantEqual(t, "the count", s.Len(), 20+count)
	next := map[string]int{"0": 0, "1": 1, "2": 2}
	for _, m := range s.Await(20 + count) {
		if n, mine := next[m.Subject()]; mine && !bytes.Equal(m.Data, rig.Numbered(n, sizeOf(n))) {
			t.Fatalf("message %d came in place of %d, or not whole", rig.Number(m.Data), n)
		} else if mine {
			next[m.Subject()] += 3
		}
	}
}

func TestAnUrgentMessageOvertakesABacklogOfSeveralPriorities(t *testing.T) {
	s, p := turnSlow(t, 0, nil)
	for n := range 4000 {
		rig.Check(t, p.Publish(rig.Context(t), "bulk", rig.Numbered(n, 8), client.Priority(1+4*min(n%8, 1))))
	}
	s.Await(20)
	publish(t, p, "urgent", 0, 1, 8, client.Priority(9))
	got := s.Await(1)
	for before := len(got); len(on("urgent", got)) == 0 && len(got) < before+400; {
		got = s.Await(len(got) + 1)
	}
	s.hurried.Store(true)
	wantNumbers(t, "the urgent one, within 400 others", on("urgent", got), []int{0})
}

func TestAJobThatAnUrgentOneOvertakesIsNotBlamedWithItsWorker(t *testing.T) {
	s := newSite(t, engine.StoreConfig{MaxDeliveries: 1})
	s.store("jobs", 0, 3, 8, queued)
	proxy := rig.NewProxy(t, s.Addr())
	c := rig.Connect(t, proxy.Addr(), client.NoReconnect())
	in := rig.Subscribe(t, c, "jobs", client.ManualAck())
	in.Await(3)
	s.store("jobs", 3, 4, 8, queued, client.Priority(9))
	rig.Check(t, in.Await(4)[3].Ack())
	rig.Check(t, c.Flush(s.ctx))
	proxy.Cut()
	wantAll(t, s.subscribe("jobs"), rig.Span(0, 3))
}
