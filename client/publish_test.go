package client_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/gannetmq/gannet/client"
	"github.com/gannetmq/gannet/engine"
	"github.com/gannetmq/gannet/fuzz/rig"
)

func TestPublishNamesWhatIsWrong(t *testing.T) {
	b, ctx := rig.Broker(t, engine.Config{MaxPayloadBytes: 1000}), rig.Context(t)
	c := rig.Connect(t, b.Addr())
	type options = []client.PublishOption
	var manySubjects options
	for n := range 256 {
		manySubjects = append(manySubjects, client.AlsoTo(fmt.Sprint(n)))
	}
	for _, test := range []struct {
		subject string
		size    int
		options options
		kind    error
		text    string
	}{
		{"", 0, nil, client.ErrInvalidSubject, "1 to 223"},
		{"md.*", 0, nil, client.ErrInvalidSubject, "wildcard"},
		{"a b", 0, nil, client.ErrInvalidSubject, "%20"},
		{"s", 1001, nil, client.ErrTooLarge, "0 to 1000"},
		{"s", 0, options{client.Priority(0)}, client.ErrOutOfRange, "1 to 15"},
		{"s", 0, options{client.Priority(257)}, client.ErrOutOfRange, "1 to 15"},
		{"s", 0, options{client.QoS(4)}, client.ErrOutOfRange, "0 to 3"},
		{"s", 0, options{client.TTL(-time.Second)}, client.ErrOutOfRange, "the TTL is -1s"},
		{"s", 0, options{client.Cost(-1)}, client.ErrOutOfRange, "0 to 4294967295"},
		{"s", 0, options{client.Compress(3)}, client.ErrOutOfRange, "0 to 2"},
		{"s", 0, options{client.Header("", "v")}, client.ErrOutOfRange, "1 to 255"},
		{"s", 0, options{client.Header("k", strings.Repeat("v", 1<<16))}, client.ErrTooLarge, "0 to 65535"},
		{"s", 0, options{client.ReplyTo("a..b")}, client.ErrInvalidSubject, "empty level"},
		{"s", 0, options{client.AlsoTo(">")}, client.ErrInvalidSubject, "wildcard"},
		{"s", 0, manySubjects, client.ErrOutOfRange, "0 to 255"},
		{"s", 0, options{client.FireAndForget(), client.Confirm()}, client.ErrOutOfRange, "cannot be confirmed"},
		{"s", 0, options{client.Retain(), client.Any()}, client.ErrOutOfRange, "cannot go to any"},
		{"s", 0, options{client.Retain(), client.FireAndForget()}, client.ErrOutOfRange, "both fire-and-forget and persistent"},
	} {
		err := c.Publish(ctx, test.subject, make([]byte, test.size), test.options...)
		if wantError(t, test.text, err, test.kind); !strings.Contains(fmt.Sprint(err), test.text) {
			t.Errorf("%q lacks %q", err, test.text)
		}
	}
	ended, cancel := context.WithCancel(ctx)
	cancel()
	wantError(t, "an ended context", c.Publish(ended, "s", nil), context.Canceled)

	rig.Check(t, c.Flush(ctx))
	if published := rig.Stats(b).Published; published != 0 {
		t.Errorf("%d of them were published", published)
	}
}

func TestConfirmationsPipeline(t *testing.T) {
	b, ctx := rig.Broker(t, engine.Config{}), rig.Context(t)
	c := rig.Connect(t, b.Addr())
	var confirmations []*client.Confirmation
	for n := range 2000 {
		confirmation, err := c.PublishAsync(ctx, "s", rig.Numbered(n, []int{8, 8, 8, 5000}[n%4]))
		rig.Check(t, err)
		confirmations = append(confirmations, confirmation)
	}
	for n, confirmation := range confirmations {
		rig.Check(t, confirmation.Wait(ctx))
		if n%500 == 499 && rig.Stats(b).Published <= uint64(n) {
			t.Fatalf("message %d was confirmed before the broker had it", n)
		}
	}
}

func TestManyGoroutinesShareAConnection(t *testing.T) {
	const goroutines, count = 8, 2000
	b, ctx := rig.Broker(t, engine.Config{}), rig.Context(t)
	c := rig.Connect(t, b.Addr())
	in := rig.Subscribe(t, rig.Connect(t, b.Addr()), "*")
	var publishers sync.WaitGroup
	for g := range goroutines {
		publishers.Go(func() {
			for n := range count {
				err := c.Publish(ctx, fmt.Sprint(g), rig.Numbered(n, []int{8, 500, 4000}[n%3]), client.Priority(1+g%3))
				if n%500 == 0 && err == nil {
					err = c.Flush(ctx)
				}
				wantError(t, "publishing", err, nil)
			}
		})
	}
	publishers.Wait()
	rig.Check(t, c.Close())

	got := map[string][]int{}
	for _, m := range in.All() {
		got[m.Subject()] = append(got[m.Subject()], rig.Number(m.Data))
	}
	for g := range goroutines {
		if !slices.Equal(got[fmt.Sprint(g)], rig.Span(0, count)) {
			t.Errorf("goroutine %d's messages are incomplete or out of order", g)
		}
	}
}

func TestAnUrgentMessageOvertakesALargeOneOnItsWayUp(t *testing.T) {
	b, ctx := rig.Broker(t, engine.Config{}), rig.Context(t)
	in := rig.Subscribe(t, rig.Connect(t, b.Addr()), "s")
	network := rig.NewProxy(t, b.Addr())
	network.Throttle(1 << 20)
	c := rig.Connect(t, network.Addr())
	rig.Check(t, c.Publish(ctx, "s", rig.Numbered(0, 60<<20)))
	rig.Check(t, c.Publish(ctx, "s", rig.Numbered(1, 8)))
	rig.Until(t, "the large one has begun", func() bool { return rig.Stats(b).UnfinishedBytes > 0 })
	rig.Check(t, c.Publish(ctx, "s", rig.Numbered(2, 8), client.Priority(2)))
	in.Await(1)
	network.Throttle(0)
	wantNumbers(t, in.Await(3), 2, 0, 1)
}

func TestCloseFlushesAndEndsAll(t *testing.T) {
	b, ctx := rig.Broker(t, engine.Config{}), rig.Context(t)
	c := rig.Connect(t, b.Addr())
	for n := range 100 {
		rig.Check(t, c.Publish(ctx, "s", rig.Numbered(n, 50_000)))
	}
	rig.Check(t, c.Close())
	if published := rig.Stats(b).Published; published != 100 {
		t.Errorf("the broker has %d of 100", published)
	}

	<-c.Done()
	_, err := c.Subscribe(ctx, "s", rig.NewInbox(t).Handle)
	wantError(t, "Subscribe", err, client.ErrClosed)
	wantError(t, "Publish", c.Publish(ctx, "s", nil), client.ErrClosed)
	wantError(t, "Flush", c.Flush(ctx), client.ErrClosed)
	wantError(t, "Err", c.Err(), client.ErrClosed)
	wantError(t, "a second Close", c.Close(), nil)
}
