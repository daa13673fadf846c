package engine_test

import (
	"fmt"
	"sync"
	"testing"
	"time"

	"github.com/gannetmq/gannet/client"
	"github.com/gannetmq/gannet/codec"
	"github.com/gannetmq/gannet/engine"
	"github.com/gannetmq/gannet/fuzz/rig"
)

func TestEveryFieldIsStored(t *testing.T) {
	s := newSite(t, engine.StoreConfig{})
	live, sender := s.subscribe("a"), s.c.ID()
	s.declare("d", "a")
	for _, size := range []int{8, 50_000} {
		rig.Check(t, s.c.Publish(s.ctx, "a", make([]byte, size), persistent, client.Priority(9), client.QoS(1), client.TTL(time.Hour),
			client.Cost(7), client.ReplyTo("r"), client.Header("k", "v"), client.Key(fmt.Sprint(size)), client.Compress(client.S2)))
	}
	live.Await(2)
	messages := live.All()
	s.restart()
	for _, m := range append(messages, s.subscribe("a", client.Durable("d")).Await(2)...) {
		got := fmt.Sprint(m.Persistent(), m.Priority(), m.QoS(), m.TTL().Round(time.Hour), m.Cost(), m.Sender(), []string{m.ReplyTo(), m.Header("k"), m.Key()})
		wantEqual(t, "the fields", got, fmt.Sprint(true, 9, 1, time.Hour, 7, sender, []string{"r", "v", fmt.Sprint(len(m.Data))}))
	}
}

func TestAnEmptyPayloadIsStored(t *testing.T) {
	s := newSite(t, engine.StoreConfig{})
	rig.Check(t, s.c.Publish(s.ctx, "a", nil, persistent))
	s.restart()
	wantEqual(t, "the sizes", each(s.history("a"), func(m *client.Message) int { return len(m.Data) }), []int{0})
}

func TestStoredMessagesKeepTheirOrderWhateverTheirSize(t *testing.T) {
	const count = 300
	s := newSite(t, engine.StoreConfig{})
	inboxes := []*rig.Inbox{s.subscribe("a"), rig.Subscribe(t, s.connect(client.PacketSize(100)), "a", client.Durable("small packets"))}
	s.declare("late", "a")
	p := s.connect(client.PacketSize(codec.MaxPacketBytes))
	for n := range count {
		storeAsync(t, p, "a", n, n+1, []int{8, 3072, 3073, 7168, 7169, 70_000, 9}[n%7], client.Cost(int64(n%2)))
	}
	rig.Check(t, p.Flush(s.ctx))
	for _, in := range inboxes {
		wantAll(t, in, rig.Span(0, count))
	}
	s.restart()
	wantAll(t, rig.Subscribe(t, s.connect(client.PacketSize(1000)), "a", client.Durable("late")), rig.Span(0, count))
}

func TestPublishersThatWaitShareAConnection(t *testing.T) {
	const publishers, count = 16, 50
	s := newSite(t, engine.StoreConfig{})
	in := s.subscribe("*", client.Durable("d"))
	var all sync.WaitGroup
	for i := range publishers {
		all.Go(func() {
			for n := range count {
				if err := s.c.Publish(s.ctx, fmt.Sprint(i), rig.Numbered(n, 8+i*300), persistent, client.Priority(1+i%3)); err != nil {
					t.Error(err)
				}
			}
		})
	}
	all.Wait()
	messages := in.Await(publishers * count)
	for i := range publishers {
		wantNumbers(t, fmt.Sprint("publisher ", i), on(fmt.Sprint(i), messages), rig.Span(0, count))
	}
}

func TestAHandlerCanPublishPersistently(t *testing.T) {
	s := newSite(t, engine.StoreConfig{})
	out := s.subscribe("out", client.Durable("out"))
	_, err := s.c.Subscribe(s.ctx, "in", func(m *client.Message) error { return s.c.Publish(s.ctx, "out", m.Data, persistent) }, client.Durable("in"))
	rig.Check(t, err)
	s.store("in", 0, 200, 3000)
	wantAll(t, out, rig.Span(0, 200))
}

func TestAHugeMessageIsStoredAndCanBeOvertaken(t *testing.T) {
	const size = 60 << 20
	s := newSite(t, engine.StoreConfig{})
	s.declare("d", "a")
	s.store("a", 1, 2, size)
	s.restart()
	proxy := rig.NewProxy(t, s.Addr())
	proxy.Throttle(1 << 20)
	in := rig.Subscribe(t, rig.Connect(t, proxy.Addr()), "a", client.Durable("d"))
	rig.Until(t, "it is under way", func() bool { return proxy.Relayed() > 100_000 })
	s.store("a", 0, 1, 8, client.Priority(9))
	in.Await(1)
	proxy.Throttle(0)
	wantEqual(t, "its size", len(wantAll(t, in, []int{0, 1})[1].Data), size)
	s.awaitOwed(0)
	rig.Settled(t, s.Broker)
}

func TestAMessageThatTakesLongerToSendThanTheAckTimeoutArrives(t *testing.T) {
	s := newSite(t, engine.StoreConfig{AckTimeout: longTimeout})
	proxy := rig.NewProxy(t, s.Addr())
	proxy.Throttle(200_000)
	in := rig.Subscribe(t, rig.Connect(t, proxy.Addr()), "jobs")
	s.store("jobs", 0, 1, 600_000, queued)
	wantDeliveries(t, wantAll(t, in, []int{0}), 1)
}

func TestAMessageThatIsCutOffHalfwayIsResentWhole(t *testing.T) {
	s := newSite(t, engine.StoreConfig{})
	proxy := rig.NewProxy(t, s.Addr())
	proxy.Throttle(1 << 20)
	p := rig.Connect(t, proxy.Addr())
	storeAsync(t, p, "a", 0, 2, 5<<20/2)
	rig.Until(t, "it is under way", func() bool { return rig.Stats(s.Broker).UnfinishedBytes > 0 })
	proxy.Cut()
	proxy.Throttle(0)
	proxy.Mend()
	rig.Check(t, p.Flush(s.ctx))
	wantMessages(t, "the history", s.history("a"), []int{0, 1})
	rig.Settled(t, s.Broker)
}

func TestTheLibraryRefusesWhatCannotBeStored(t *testing.T) {
	t.Parallel()
	c, ctx := rig.Connect(t, rig.Broker(t, engine.Config{MaxPayloadBytes: 100}).Addr()), rig.Context(t)
	subscribe := func(options ...client.SubscribeOption) error {
		return errorOf(c.Subscribe(ctx, "a", ignore, options...))
	}
	for want, errs := range map[error][]error{
		client.ErrTooLarge:       {c.Publish(ctx, "a", make([]byte, 101), persistent)},
		client.ErrUnsupported:    {c.PublishChannel(ctx, 1, nil, persistent), errorOf(c.SubscribeChannel(ctx, 1, ignore, client.Durable("d")))},
		client.ErrInvalidSubject: {c.Publish(ctx, "a", nil, client.NotifyFailure("*")), errorOf(c.Purge(ctx, "a b")), errorOf(c.Resend(ctx, ""))},
		client.ErrOutOfRange: {
			c.Publish(ctx, "a", nil, client.Hold(), client.FireAndForget()), c.Publish(ctx, "a", nil, client.Key("")),
			subscribe(client.Durable("")), subscribe(client.Shared()), subscribe(client.Prefetch(0)), subscribe(client.FromID(1 << 63)),
			c.PutDurable(ctx, client.DurableConfig{Name: "d"}),
		},
	} {
		for i, err := range errs {
			wantError(t, fmt.Sprint("call ", i), err, want)
		}
	}
	rig.Check(t, c.Flush(ctx))
}
