package engine_test

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/gannetmq/gannet/client"
	"github.com/gannetmq/gannet/codec"
	"github.com/gannetmq/gannet/engine"
	"github.com/gannetmq/gannet/fuzz/rig"
)

// flood is enough messages of floodBytes to overfill smallOutbox and all credit.
const flood, floodBytes = 20_000, 3000

func awaitPacing(t *testing.T, b *engine.Broker, publishers int) {
	t.Helper()
	rig.Until(t, "publishers are paced", func() bool { return rig.Stats(b).Paced == publishers })
}

// outlast lets enough ticks pass for a receiver to be well beyond a limit.
func outlast(limit time.Duration) { time.Sleep(4 * limit) }

func TestABurstIsPacedAndLosesNothing(t *testing.T) {
	b := rig.Broker(t, engine.Config{OutboxBytes: smallOutbox, LagLimit: time.Hour, StallLimit: time.Hour})
	slow, healthy := stuck(t, b.Addr(), "s"), rig.Subscribe(t, rig.Connect(t, b.Addr()), "s")
	done := publishAside(t, rig.Connect(t, b.Addr()), "s", flood, floodBytes)
	awaitPacing(t, b, 1)
	slow.Resume()
	rig.Check(t, <-done)
	wantNumbers(t, "the slow receiver", rig.Numbers(slow.All()), rig.Span(0, flood))
	wantNumbers(t, "the healthy one", rig.Numbers(healthy.All()), rig.Span(0, flood))
	rig.Settled(t, b)
}

func TestReceiversThatAreAllSlowKeepPacing(t *testing.T) {
	const lag = 400 * time.Millisecond
	b := rig.Broker(t, engine.Config{OutboxBytes: smallOutbox, LagLimit: lag, StallLimit: time.Hour})
	stuck(t, b.Addr(), "s")
	stuck(t, b.Addr(), "s")
	publishAside(t, rig.Connect(t, b.Addr()), "s", flood, floodBytes)
	awaitPacing(t, b, 1)
	outlast(lag)
	if stats := rig.Stats(b); stats.Paced != 1 || stats.Dropped != 0 {
		t.Errorf("%+v", stats)
	}
}

func TestPacingHoldsBackOnlyWhatJams(t *testing.T) {
	b := rig.Broker(t, engine.Config{OutboxBytes: smallOutbox, StallLimit: time.Hour})
	in, p := stuck(t, b.Addr(), "*"), rig.Connect(t, b.Addr())
	done := publishAside(t, p, "bulk", flood, floodBytes, client.Priority(5))
	awaitPacing(t, b, 1)
	rig.Check(t, p.Flush(rig.Context(t))) // the client knows by now

	publish(t, p, "urgent", 0, 10, 100, client.Priority(6))
	publish(t, p, "cheap", 0, 10, 100, client.Priority(5), client.QoS(2))
	publish(t, p, "unpaced", 0, 10, 100, client.Priority(5), client.FireAndForget())
	publish(t, p, "for.others", 0, 10, 100)
	ctx, cancel := context.WithTimeout(context.Background(), 50*time.Millisecond)
	defer cancel()
	if err := p.Publish(ctx, "for.others", nil, client.AlsoTo("held"), client.Priority(4)); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("a paced publish ended with %v, want its context's error", err)
	}

	in.Resume()
	rig.Check(t, <-done)
	all := in.All()
	wantNumbers(t, "bulk", on("bulk", all), rig.Span(0, flood))
	wantNumbers(t, "urgent", on("urgent", all), rig.Span(0, 10))
}

func TestFireAndForgetDoesNotDisplaceWhatIsPaced(t *testing.T) {
	b := rig.Broker(t, engine.Config{OutboxBytes: smallOutbox, StallLimit: time.Hour})
	in := stuck(t, b.Addr(), "*")
	done := publishAside(t, rig.Connect(t, b.Addr()), "paced", flood, floodBytes)
	awaitPacing(t, b, 1)
	publish(t, rig.Connect(t, b.Addr()), "unpaced", 0, 2000, 1000, client.FireAndForget())
	in.Resume()
	rig.Check(t, <-done)
	all := in.All()
	wantNumbers(t, "paced", on("paced", all), rig.Span(0, flood))
	if got := len(on("unpaced", all)); in.Lost() == 0 || got+int(in.Lost()) != 2000 {
		t.Errorf("%d unpaced messages came and %d were lost, of 2000", got, in.Lost())
	}
}

func TestALaggardShedsForAHealthyReceiver(t *testing.T) {
	const lag = 100 * time.Millisecond
	for name, healthyReceiver := range map[string]func(*testing.T, *engine.Broker, *client.Conn) (later func()){
		"of the same subject": func(t *testing.T, b *engine.Broker, _ *client.Conn) func() {
			rig.Subscribe(t, rig.Connect(t, b.Addr()), "s")
			return func() {}
		},
		"of another subject": func(t *testing.T, b *engine.Broker, p *client.Conn) func() {
			rig.Subscribe(t, rig.Connect(t, b.Addr()), "other")
			publish(t, p, "other", 0, 1, 8)
			return func() {}
		},
		"that joins during the pause": func(t *testing.T, b *engine.Broker, _ *client.Conn) func() {
			return func() {
				awaitPacing(t, b, 1)
				outlast(lag)
				rig.Subscribe(t, rig.Connect(t, b.Addr()), "s")
			}
		},
	} {
		t.Run(name, func(t *testing.T) {
			b := rig.Broker(t, engine.Config{OutboxBytes: smallOutbox, LagLimit: lag, StallLimit: time.Hour})
			laggard, p := stuck(t, b.Addr(), "s"), rig.Connect(t, b.Addr())
			later := healthyReceiver(t, b, p)
			done := publishAside(t, p, "s", flood/4, floodBytes)
			later()
			rig.Check(t, <-done)
			got := rig.Numbers(laggard.All())
			if laggard.Lost() == 0 || len(got)+int(laggard.Lost()) != flood/4 || got[len(got)-1] != flood/4-1 {
				t.Errorf("the laggard got %d, up to number %d, and lost %d", len(got), got[len(got)-1], laggard.Lost())
			}
		})
	}
}

func TestALaggardStillPacesAPublisherThatHasOnlyIt(t *testing.T) {
	const lag = 100 * time.Millisecond
	b := rig.Broker(t, engine.Config{OutboxBytes: smallOutbox, LagLimit: lag, StallLimit: time.Hour})
	laggard := stuck(t, b.Addr(), "*")
	healthy := rig.Subscribe(t, rig.Connect(t, b.Addr()), "shared")
	done := publishAside(t, rig.Connect(t, b.Addr()), "own", flood, floodBytes)
	awaitPacing(t, b, 1)
	outlast(lag)
	publish(t, rig.Connect(t, b.Addr()), "shared", 0, 3000, 100)

	laggard.Resume()
	rig.Check(t, <-done)
	wantNumbers(t, "the healthy receiver", rig.Numbers(healthy.All()), rig.Span(0, 3000))
	wantNumbers(t, "the laggard's own publisher", on("own", laggard.All()), rig.Span(0, flood))
}

func TestAReceiverThatReadsNothingPacesNobody(t *testing.T) {
	b := rig.Broker(t, engine.Config{OutboxBytes: smallOutbox, LagLimit: time.Hour, StallLimit: 100 * time.Millisecond})
	in := stuck(t, b.Addr(), "s")
	publish(t, rig.Connect(t, b.Addr()), "s", 0, flood, floodBytes)
	if got := len(in.All()); in.Lost() == 0 || got+int(in.Lost()) != flood {
		t.Errorf("%d came and %d were lost, of %d", got, in.Lost(), flood)
	}
}

// The handler takes far less than its window within the stall limit.
func TestAVerySlowReaderIsNotStalled(t *testing.T) {
	const stall = 2 * time.Second
	b := rig.Broker(t, engine.Config{OutboxBytes: smallOutbox, StallLimit: stall})
	_, err := rig.Connect(t, b.Addr()).Subscribe(rig.Context(t), "s", func(*client.Message) error {
		time.Sleep(stall / 10)
		return nil
	})
	rig.Check(t, err)
	publishAside(t, rig.Connect(t, b.Addr()), "s", 100*flood, 8)
	awaitPacing(t, b, 1)
	time.Sleep(stall + stall/2)
	if stats := rig.Stats(b); stats.Paced != 1 || stats.Dropped != 0 {
		t.Errorf("%+v", stats)
	}
}

func TestAConnectionIsNotPacedByItsOwnOutbox(t *testing.T) {
	b := rig.Broker(t, engine.Config{OutboxBytes: smallOutbox, LagLimit: time.Hour, StallLimit: time.Hour})
	c := rig.Connect(t, b.Addr())
	in := rig.Subscribe(t, c, "s")
	in.Pause()
	const burst = smallOutbox * 3 / 2 / floodBytes
	publish(t, c, "s", 0, burst, floodBytes)
	if dropped := rig.Stats(b).Dropped; dropped > 0 {
		t.Errorf("%d of a burst were dropped", dropped)
	}
	publish(t, c, "s", burst, flood, floodBytes)
	if pinned := rig.Stats(b).OutboxBytes; pinned > 4*smallOutbox {
		t.Errorf("the outbox pins %d bytes", pinned)
	}
	if got := len(in.All()); got+int(in.Lost()) != flood {
		t.Errorf("%d came and %d were lost, of %d", got, in.Lost(), flood)
	}
}

// The requester's flood is paced, and so are the replies. If that held back what
// the requester's handler publishes, neither side would ever read again.
func TestAPacedConnectionsHandlerGoesOnPublishing(t *testing.T) {
	b, ctx := rig.Broker(t, engine.Config{OutboxBytes: smallOutbox, LagLimit: time.Hour, StallLimit: time.Hour}), rig.Context(t)
	requester, service, start := rig.Connect(t, b.Addr()), rig.Connect(t, b.Addr()), make(chan struct{})
	results := rig.Subscribe(t, rig.Connect(t, b.Addr()), "results")
	_, err := service.Subscribe(ctx, "requests", func(m *client.Message) error { return service.Publish(ctx, "replies", m.Data) })
	rig.Check(t, err)
	_, err = requester.Subscribe(ctx, "replies", func(m *client.Message) error {
		<-start
		return requester.Publish(ctx, "results", m.Data[:8])
	})
	rig.Check(t, err)
	done := publishAside(t, requester, "requests", flood, floodBytes)
	awaitPacing(t, b, 2)
	close(start)
	rig.Check(t, <-done)
	wantNumbers(t, "the results", rig.Numbers(results.Await(flood)), rig.Span(0, flood))
}

func TestMoreJamsThanAFrameListsHoldBackAll(t *testing.T) {
	b := rig.Broker(t, engine.Config{OutboxBytes: smallOutbox, LagLimit: time.Hour, StallLimit: time.Hour})
	p := rig.Connect(t, b.Addr())
	var (
		inboxes []*rig.Inbox
		floods  []chan error
	)
	for n := range codec.MaxPacePatterns + 2 {
		inboxes = append(inboxes, stuck(t, b.Addr(), fmt.Sprint(n)))
		floods = append(floods, publishAside(t, p, fmt.Sprint(n), flood/4, floodBytes))
	}
	rig.Until(t, "a subject that nobody subscribes to is held back too", func() bool {
		ctx, cancel := context.WithTimeout(context.Background(), 200*time.Millisecond)
		defer cancel()
		return p.Publish(ctx, "other", nil) != nil
	})
	for _, in := range inboxes {
		in.Resume()
	}
	for n, in := range inboxes {
		rig.Check(t, <-floods[n])
		wantNumbers(t, in.Pattern(), rig.Numbers(in.All()), rig.Span(0, flood/4))
	}
	rig.Settled(t, b)
}

func TestOtherTrafficDoesNotFreeAPacedPublisher(t *testing.T) {
	b := rig.Broker(t, engine.Config{OutboxBytes: smallOutbox, StallLimit: time.Hour})
	stuck(t, b.Addr(), "*")
	p := rig.Connect(t, b.Addr())
	publishAside(t, p, "paced", flood, floodBytes)
	awaitPacing(t, b, 1)
	for published := uint64(0); published != rig.Stats(b).Published; { // until all that was on its way has come
		published = rig.Stats(b).Published
		time.Sleep(20 * time.Millisecond)
		rig.Check(t, p.Flush(rig.Context(t)))
	}
	before := rig.Stats(b).Waiting
	publish(t, rig.Connect(t, b.Addr()), "cheap", 0, flood, floodBytes, client.QoS(0))
	if stats := rig.Stats(b); stats.Paced != 1 || stats.Waiting != before {
		t.Errorf("%d were waiting, and now %+v", before, stats)
	}
}

// Expiry empties the outbox, which does not mean that the receiver has read anything.
func TestAStallOutlastsAJam(t *testing.T) {
	const stall = 500 * time.Millisecond
	b := rig.Broker(t, engine.Config{OutboxBytes: smallOutbox, LagLimit: time.Hour, StallLimit: stall})
	rig.Greet(t, b.Addr()).Subscribe(1, "s")
	time.Sleep(stall)
	publish(t, rig.Connect(t, b.Addr()), "s", 0, 1, 8, client.TTL(10*time.Millisecond))
	rig.Settled(t, b)

	p := rig.Greet(t, b.Addr())
	for n := range 2 * smallOutbox / floodBytes {
		p.Send(append(message(rig.Numbered(n, floodBytes), func(*codec.Envelope) {}), codec.Ping{}.Append(nil)...))
		for frame := p.Next(); frame.Type() != codec.TypeOK; frame = p.Next() {
			if frame.Type() == codec.TypePace {
				t.Fatal("the publisher was paced")
			}
		}
	}
}

func TestAReceiverThatLeavesFreesItsPublishers(t *testing.T) {
	b := rig.Broker(t, engine.Config{OutboxBytes: smallOutbox, StallLimit: time.Hour})
	receiver := rig.Greet(t, b.Addr())
	receiver.Subscribe(1, "s")
	first := publishAside(t, rig.Connect(t, b.Addr()), "s", flood, floodBytes)
	second := publishAside(t, rig.Connect(t, b.Addr()), "s", flood, floodBytes)
	awaitPacing(t, b, 2)
	rig.Check(t, receiver.Close())
	rig.Check(t, errors.Join(<-first, <-second))
	rig.Settled(t, b)
}
