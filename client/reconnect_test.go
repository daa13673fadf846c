package client_test

import (
	"bytes"
	"context"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/gannetmq/gannet/client"
	"github.com/gannetmq/gannet/engine"
	"github.com/gannetmq/gannet/fuzz/rig"
)

// flaky is a client on a network that breaks.
type flaky struct {
	*client.Conn
	network      *rig.Proxy
	disconnected chan error
	reconnected  chan struct{}
	losses       chan client.Loss
}

func connectFlaky(t *testing.T, b *engine.Broker, options ...client.ConnectOption) flaky {
	f := flaky{nil, rig.NewProxy(t, b.Addr()), make(chan error, 100), make(chan struct{}, 100), make(chan client.Loss, 100)}
	f.Conn = rig.Connect(t, f.network.Addr(), append(options,
		client.OnDisconnect(func(err error) { f.disconnected <- err }),
		client.OnReconnect(func() { f.reconnected <- struct{}{} }),
		client.OnLoss(func(loss client.Loss) { f.losses <- loss }))...)
	return f
}

func (f flaky) cut(t *testing.T) {
	f.network.Cut()
	wantError(t, "OnDisconnect", receive(t, f.disconnected), client.ErrDisconnected)
}

func TestAReconnectRestoresSubscriptionsAndSendsTheBuffer(t *testing.T) {
	b, ctx := rig.Broker(t, engine.Config{}), rig.Context(t)
	c := connectFlaky(t, b)
	kept, ended := rig.Subscribe(t, c.Conn, "s"), rig.Subscribe(t, c.Conn, "*")
	rig.Check(t, ended.Unsubscribe(ctx))
	c.cut(t)
	if loss := receive(t, c.losses); loss != (client.Loss{Subscription: kept.Subscription, Reason: client.Disconnected}) {
		t.Errorf("got %+v", loss)
	}

	rig.Check(t, c.Publish(ctx, "s", rig.Numbered(0, 8)))
	rig.Check(t, c.Publish(ctx, "s", rig.Numbered(1, 100_000)))
	confirmation, err := c.PublishAsync(ctx, "s", rig.Numbered(2, 8))
	rig.Check(t, err)
	wantError(t, "Flush while away", c.Flush(brief(t)), context.DeadlineExceeded)
	c.network.Mend()
	receive(t, c.reconnected)
	rig.Check(t, errors.Join(confirmation.Wait(ctx), c.Flush(ctx)))
	wantNumbers(t, kept.All(), 0, 1, 2)
	if ended.Len() > 0 {
		t.Error("an ended subscription was restored")
	}
}

func TestWhatExpiresInTheBufferIsNotSent(t *testing.T) {
	const ttl = 20 * time.Millisecond
	b, ctx := rig.Broker(t, engine.Config{}), rig.Context(t)
	in, c := rig.Subscribe(t, rig.Connect(t, b.Addr()), "s"), connectFlaky(t, b)
	c.cut(t)
	rig.Check(t, c.Publish(ctx, "s", rig.Numbered(0, 8), client.TTL(ttl)))
	rig.Check(t, c.Publish(ctx, "s", rig.Numbered(1, 100_000), client.TTL(ttl)))
	rig.Check(t, c.Publish(ctx, "s", rig.Numbered(2, 8), client.TTL(time.Hour)))
	time.Sleep(ttl)
	c.network.Mend()
	receive(t, c.reconnected)
	wantError(t, "Flush", c.Flush(ctx), client.ErrExpired)
	rig.Check(t, c.Flush(ctx))

	all := in.All()
	wantNumbers(t, all, 2)
	if all[0].TTL() > time.Hour-ttl {
		t.Errorf("the TTL is still %v after waiting", all[0].TTL())
	}
}

func TestAFullBufferRefusesOrWaits(t *testing.T) {
	b, ctx := rig.Broker(t, engine.Config{}), rig.Context(t)
	in, c := rig.Subscribe(t, rig.Connect(t, b.Addr()), "s"), connectFlaky(t, b, client.BufferSize(100_000))
	c.cut(t)
	taken := 0
	for c.Publish(ctx, "s", rig.Numbered(taken, 1000), client.FireAndForget()) == nil && taken < 1000 {
		taken++
	}
	if taken < 90 || taken > 100 {
		t.Fatalf("a buffer of 100,000 bytes took %d messages of 1,000", taken)
	}
	wantError(t, "fire and forget", c.Publish(ctx, "s", make([]byte, 1000), client.FireAndForget()), client.ErrBufferFull)
	wantError(t, "the default", c.Publish(brief(t), "s", make([]byte, 1000)), context.DeadlineExceeded)
	c.network.Mend()
	rig.Check(t, c.Flush(ctx))
	wantNumbers(t, in.All(), rig.Span(0, taken)...)
}

func TestMessagesInDoubtAreReported(t *testing.T) {
	b, ctx := rig.Broker(t, engine.Config{}), rig.Context(t)
	c := connectFlaky(t, b)
	rig.Check(t, c.Flush(ctx))
	c.network.Silence()
	confirmation, err := c.PublishAsync(ctx, "s", nil)
	rig.Check(t, err)
	c.cut(t)
	wantError(t, "the confirmation", confirmation.Wait(ctx), client.ErrDisconnected)
	wantError(t, "Flush", c.Flush(ctx), client.ErrDisconnected)
	wantError(t, "the next Flush", c.Flush(ctx), nil)
}

func TestALargeMessageStartsAgainOnTheNextConnection(t *testing.T) {
	b, ctx := rig.Broker(t, engine.Config{}), rig.Context(t)
	in, c := rig.Subscribe(t, rig.Connect(t, b.Addr()), "s"), connectFlaky(t, b)
	c.network.Throttle(1 << 20)
	payload := rig.Numbered(1, 60<<20)
	confirmation, err := c.PublishAsync(ctx, "s", payload)
	rig.Check(t, err)
	rig.Until(t, "it has begun", func() bool { return rig.Stats(b).UnfinishedBytes > 0 })
	c.cut(t)
	c.network.Throttle(0)
	c.network.Mend()
	rig.Check(t, confirmation.Wait(ctx))
	if all := in.All(); len(all) != 1 || !bytes.Equal(all[0].Data, payload) {
		t.Errorf("got %d messages, want one that is whole", len(all))
	}
	rig.Settled(t, b)
}

func TestASilentBrokerIsGivenUp(t *testing.T) {
	c := connectFlaky(t, rig.Broker(t, engine.Config{}), client.Keepalive(50*time.Millisecond))
	c.network.Silence()
	if err := receive(t, c.disconnected); !strings.Contains(err.Error(), "silent") {
		t.Errorf("got %v", err)
	}
}

func TestSubscribeWaitsForTheBroker(t *testing.T) {
	b := rig.Broker(t, engine.Config{})
	c := connectFlaky(t, b)
	c.cut(t)
	_, err := c.Subscribe(brief(t), "abandoned", rig.NewInbox(t).Handle)
	wantError(t, "while away", err, context.DeadlineExceeded)
	c.network.Mend()
	rig.Subscribe(t, c.Conn, "s")
	if count := rig.Stats(b).Subscriptions; count != 1 {
		t.Errorf("the broker has %d subscriptions, want 1", count)
	}
}

func TestAClientMovesToTheNextBroker(t *testing.T) {
	rig.Alone(t, "the client would move to another node instead")
	first, second, ctx := rig.Broker(t, engine.Config{}), rig.Broker(t, engine.Config{}), rig.Context(t)
	reconnected := make(chan struct{}, 1)
	c := rig.Connect(t, first.Addr()+", "+second.Addr(), client.OnReconnect(func() { reconnected <- struct{}{} }))
	in := rig.Subscribe(t, c, "s")
	rig.Check(t, c.Publish(ctx, "s", rig.Numbered(0, 8), client.Confirm()))
	rig.Check(t, first.Shutdown(ctx))
	receive(t, reconnected)
	rig.Check(t, rig.Connect(t, second.Addr()).Publish(ctx, "s", rig.Numbered(1, 8), client.Confirm()))
	wantNumbers(t, in.All(), 0, 1)
	rig.Check(t, c.Flush(ctx))
}

func TestNoReconnectClosesAfterTheLastMessage(t *testing.T) {
	b, ctx := rig.Broker(t, engine.Config{}), rig.Context(t)
	rig.Pin(b)
	c := rig.Connect(t, b.Addr(), client.NoReconnect())
	in := rig.Subscribe(t, c, "s")
	in.Pause()
	for n := range 5 {
		rig.Check(t, c.Publish(ctx, "s", rig.Numbered(n, 8), client.Confirm()))
	}
	rig.Check(t, b.Shutdown(ctx))
	rig.Until(t, "publishing fails", func() bool { return errors.Is(c.Publish(ctx, "s", nil), client.ErrDisconnected) })
	in.Resume()
	<-c.Done()
	wantError(t, "Err", c.Err(), client.ErrDisconnected)
	wantNumbers(t, in.Await(0), 0, 1, 2, 3, 4)
}

func TestCloseSendsTheBufferInSpiteOfAnEarlierFailure(t *testing.T) {
	b, ctx := rig.Broker(t, engine.Config{}), rig.Context(t)
	failed := make(chan error, 1)
	in, c := rig.Subscribe(t, rig.Connect(t, b.Addr()), "s"), connectFlaky(t, b, client.OnError(func(err error) { failed <- err }))
	c.cut(t)
	rig.Check(t, c.Publish(ctx, "s", rig.Numbered(0, 8), client.TTL(time.Microsecond)))
	rig.Check(t, c.Publish(ctx, "s", rig.Numbered(1, 8)))
	wantError(t, "OnError", receive(t, failed), client.ErrExpired)
	c.network.Mend()
	wantError(t, "Close", c.Close(), client.ErrExpired)
	wantNumbers(t, in.All(), 1)
}

func TestFlushesThatOverlapAllLearnOfAFailure(t *testing.T) {
	const flushes = 4
	b, ctx := rig.Broker(t, engine.Config{}), rig.Context(t)
	c := connectFlaky(t, b)
	rig.Check(t, c.Flush(ctx)) // by now it has credit
	c.network.Silence()
	rig.Check(t, c.Publish(ctx, "s", nil))
	waiting, results := waitingContext{ctx, make(chan struct{}, 100)}, make(chan error)
	for range flushes {
		go func() { results <- c.Flush(waiting) }()
		receive(t, waiting.waits)
	}
	c.cut(t)
	for range flushes {
		wantError(t, "Flush", receive(t, results), client.ErrDisconnected)
	}
}
