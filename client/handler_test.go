package client_test

import (
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/gannetmq/gannet/client"
	"github.com/gannetmq/gannet/engine"
	"github.com/gannetmq/gannet/fuzz/rig"
)

func TestAHandlerMayUseItsConnection(t *testing.T) {
	b, ctx := rig.Broker(t, engine.Config{}), rig.Context(t)
	c, replies := rig.Connect(t, b.Addr()), rig.NewInbox(t)
	self, done := make(chan *client.Subscription, 1), make(chan error, 1)
	s, err := c.Subscribe(ctx, "ask", func(m *client.Message) error {
		_, err := c.Subscribe(ctx, m.ReplyTo(), replies.Handle)
		done <- errors.Join(err,
			c.Publish(ctx, m.ReplyTo(), rig.Numbered(7, 1<<20), client.Confirm()),
			c.Flush(ctx),
			(<-self).Unsubscribe(ctx))
		return nil
	})
	rig.Check(t, err)
	self <- s
	for range 1000 { // these wait behind the handler, and use up its credit
		rig.Check(t, c.Publish(ctx, "ask", make([]byte, 1000), client.ReplyTo("answer")))
	}
	rig.Check(t, receive(t, done))
	wantNumbers(t, replies.Await(1), 7)
	if len(done) > 0 {
		t.Error("the handler ran after Unsubscribe")
	}

	_, err = c.Subscribe(ctx, "quit", func(*client.Message) error {
		done <- c.Close()
		return nil
	})
	rig.Check(t, errors.Join(err, c.Publish(ctx, "quit", nil), receive(t, done)))
}

// The handlers share a slice without a lock, so the race detector sees any overlap.
func TestHandlersRunOneAtATimeInOrder(t *testing.T) {
	const count = 3000
	b, ctx := rig.Broker(t, engine.Config{}), rig.Context(t)
	c := rig.Connect(t, b.Addr())
	var got []int
	for n := range 100 {
		_, err := c.Subscribe(ctx, fmt.Sprint(n), func(m *client.Message) error {
			got = append(got, rig.Number(m.Data))
			return nil
		})
		rig.Check(t, err)
	}
	for n := range count {
		rig.Check(t, c.Publish(ctx, fmt.Sprint(n%100), rig.Numbered(n, 8)))
	}
	rig.Check(t, errors.Join(c.Flush(ctx), c.Drain(ctx)))
	if !slices.Equal(got, rig.Span(0, count)) {
		t.Errorf("got %d messages of %d, or out of order", len(got), count)
	}
}

func TestConcurrencyRunsHandlersSideBySide(t *testing.T) {
	const workers, count = 4, 500
	b, ctx := rig.Broker(t, engine.Config{}), rig.Context(t)
	c := rig.Connect(t, b.Addr())
	var (
		together     sync.WaitGroup
		started, sum atomic.Int64
	)
	together.Add(workers)
	s, err := c.Subscribe(ctx, "s", func(m *client.Message) error {
		if started.Add(1) <= workers {
			together.Done()
			together.Wait()
		}
		if m.Subject() == "s" && m.Header("k") == "v" {
			sum.Add(int64(rig.Number(m.Data)))
		}
		return nil
	}, client.Concurrency(workers))
	rig.Check(t, err)
	for n := range count {
		rig.Check(t, c.Publish(ctx, "s", rig.Numbered(n, 100), client.Header("k", "v")))
	}
	rig.Check(t, errors.Join(c.Flush(ctx), s.Drain(ctx)))
	if want := int64(count * (count - 1) / 2); sum.Load() != want {
		t.Errorf("the numbers handled add up to %d, want %d", sum.Load(), want)
	}

	_, err = c.Subscribe(ctx, "s", rig.NewInbox(t).Handle, client.Concurrency(0))
	wantError(t, "no workers", err, client.ErrOutOfRange)
}

func TestAHandlersErrorIsReportedAndEndsNothing(t *testing.T) {
	b, ctx := rig.Broker(t, engine.Config{}), rig.Context(t)
	reported, failure := make(chan error, 2), errors.New("bad tick")
	c := rig.Connect(t, b.Addr(), client.OnError(func(err error) { reported <- err }))
	_, err := c.Subscribe(ctx, "s", func(*client.Message) error { return failure })
	rig.Check(t, errors.Join(err, c.Publish(ctx, "s", nil), c.Publish(ctx, "s", nil)))
	wantError(t, "the first", receive(t, reported), failure)
	wantError(t, "the second", receive(t, reported), failure)
	rig.Check(t, c.Flush(ctx))
}

func TestAppendingToDataSpoilsNoOtherMessage(t *testing.T) {
	b, ctx := rig.Broker(t, engine.Config{}), rig.Context(t)
	c, in := rig.Connect(t, b.Addr()), rig.NewInbox(t)
	_, err := c.Subscribe(ctx, "s", func(m *client.Message) error {
		m.Data = append(m.Data, "overwrites the next frame"...)
		return in.Handle(m)
	})
	rig.Check(t, err)
	for n := range 50 {
		rig.Check(t, c.Publish(ctx, "s", rig.Numbered(n, 8)))
	}
	wantNumbers(t, in.Await(50), rig.Span(0, 50)...)
}

func TestDrainFlushesWhatHandlersPublish(t *testing.T) {
	const count = 500
	b, ctx := rig.Broker(t, engine.Config{}), rig.Context(t)
	results, worker, p := rig.Subscribe(t, rig.Connect(t, b.Addr()), "results"), rig.Connect(t, b.Addr()), rig.Connect(t, b.Addr())
	start := make(chan struct{})
	_, err := worker.Subscribe(ctx, "jobs", func(m *client.Message) error {
		<-start
		return worker.Publish(ctx, "results", m.Data)
	})
	rig.Check(t, err)
	for n := range count {
		rig.Check(t, p.Publish(ctx, "jobs", rig.Numbered(n, 1000)))
	}
	rig.Check(t, p.Flush(ctx))
	close(start)
	rig.Check(t, worker.Drain(ctx))
	wantNumbers(t, results.All(), rig.Span(0, count)...)
}

func TestOnIdleFollowsTheLastMessage(t *testing.T) {
	const count = 5000
	b, ctx := rig.Broker(t, engine.Config{}), rig.Context(t)
	var (
		gathered int64
		flushed  atomic.Int64
	)
	c := rig.Connect(t, b.Addr(), client.OnIdle(func() { flushed.Store(gathered) }))
	_, err := c.Subscribe(ctx, "s", func(*client.Message) error {
		gathered++
		return nil
	})
	rig.Check(t, err)
	for range count {
		rig.Check(t, c.Publish(ctx, "s", nil))
	}
	rig.Until(t, "all are flushed", func() bool { return flushed.Load() == count })
}

func TestDrainsThatOverlapBothWait(t *testing.T) {
	const count = 1000
	b, ctx := rig.Broker(t, engine.Config{}), rig.Context(t)
	c, p := rig.Connect(t, b.Addr()), rig.Connect(t, b.Addr())
	in := rig.Subscribe(t, c, "s")
	in.Pause()
	for n := range count {
		rig.Check(t, p.Publish(ctx, "s", rig.Numbered(n, 1000)))
	}
	rig.Check(t, p.Flush(ctx))
	waiting, results := waitingContext{ctx, make(chan struct{}, 100)}, make(chan error)
	for range 2 {
		go func() { results <- in.Drain(waiting) }()
		receive(t, waiting.waits)
	}
	in.Resume()
	rig.Check(t, receive(t, results))
	wantNumbers(t, in.Await(0), rig.Span(0, count)...)
	rig.Check(t, receive(t, results))
}

func TestDrainWaitsForOnIdle(t *testing.T) {
	b, ctx := rig.Broker(t, engine.Config{}), rig.Context(t)
	var (
		c        *client.Conn
		gathered [][]byte
	)
	c = rig.Connect(t, b.Addr(), client.OnIdle(func() {
		for _, payload := range gathered {
			wantError(t, "forwarding", c.Publish(ctx, "out", payload, client.Confirm()), nil)
		}
		gathered = nil
	}))
	out, start := rig.Subscribe(t, rig.Connect(t, b.Addr()), "out"), make(chan struct{})
	_, err := c.Subscribe(ctx, "in", func(m *client.Message) error {
		<-start
		gathered = append(gathered, m.Clone().Data)
		return nil
	})
	rig.Check(t, err)
	for n := range 20 {
		rig.Check(t, c.Publish(ctx, "in", rig.Numbered(n, 8), client.Confirm()))
	}
	waiting, result := waitingContext{ctx, make(chan struct{}, 100)}, make(chan error)
	go func() { result <- c.Drain(waiting) }()
	receive(t, waiting.waits) // for the broker
	receive(t, waiting.waits) // for the handler
	close(start)
	rig.Check(t, receive(t, result))
	wantNumbers(t, out.All(), rig.Span(0, 20)...)
}
