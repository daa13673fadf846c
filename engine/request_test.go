package engine_test

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/gannetmq/gannet/client"
	"github.com/gannetmq/gannet/engine"
	"github.com/gannetmq/gannet/fuzz/rig"
)

// echo answers each request with its payload, and keeps the requests.
func echo(t *testing.T, c *client.Conn, pattern string, options ...client.SubscribeOption) *rig.Inbox {
	t.Helper()
	in, ctx := rig.NewInbox(t), rig.Context(t)
	var err error
	in.Subscription, err = c.Subscribe(ctx, pattern, func(m *client.Message) error {
		return cmp.Or(in.Handle(m), c.Reply(ctx, m, m.Data))
	}, options...)
	rig.Check(t, err)
	return in
}

// askEcho returns an error unless a Numbered request comes back as it was.
func askEcho(ctx context.Context, c *client.Conn, subject string, n, size int, options ...client.PublishOption) error {
	payload := rig.Numbered(n, size)
	reply, err := c.Request(ctx, subject, payload, options...)
	if err == nil && !bytes.Equal(reply.Data, payload) {
		return fmt.Errorf("request %d of %d bytes got another reply, of %d", n, size, len(reply.Data))
	}
	return err
}

// aside runs f on another goroutine.
func aside(f func() error) chan error {
	done := make(chan error, 1)
	go func() { done <- f() }()
	return done
}

func TestARequestGetsItsReplyOnEachLoopAndAtEachSize(t *testing.T) {
	s := newSite(t, engine.StoreConfig{})
	echo(t, s.connect(), "echo.*")
	for _, c := range []*client.Conn{s.connect(), s.connect(client.PacketSize(500)), s.connect()} {
		for n, size := range []int{0, 8, 3072, 3073, 7168, 70_000, 1 << 20, 8} {
			rig.Check(t, askEcho(s.ctx, c, "echo.a", n, size))
		}
	}
	rig.Settled(t, s.Broker)
}

func TestARequestAndItsReplyTakeTheUsualOptions(t *testing.T) {
	s := newSite(t, engine.StoreConfig{})
	service, requests := s.connect(), rig.NewInbox(t)
	rig.Check(t, errorOf(service.Subscribe(s.ctx, "price.*", func(m *client.Message) error {
		return cmp.Or(requests.Handle(m), service.Reply(s.ctx, m, m.Data, client.Header("currency", "EUR"), client.Priority(4), client.Compress(client.Zstd)))
	})))
	reply := new(client.Message)
	for n, payload := range [][]byte{bytes.Repeat(noise(10_000), 5), make([]byte, 1000)} {
		rig.Check(t, s.c.RequestInto(s.ctx, reply, "price.SAP", payload,
			client.Header("k", "v"), client.Priority(9), client.QoS(1), client.TTL(time.Hour), client.Compress(client.S2), client.Confirm()))
		if m := requests.Await(n + 1)[n]; m.Header("k") != "v" || m.Priority() != 9 || m.QoS() != 1 || m.TTL() == 0 || m.ReplyTo() == "" {
			t.Errorf("the request: header %q, priority %d, QoS %d, TTL %v, reply to %q", m.Header("k"), m.Priority(), m.QoS(), m.TTL(), m.ReplyTo())
		}
		if !bytes.Equal(reply.Data, payload) || reply.Header("currency") != "EUR" || reply.Priority() != 4 {
			t.Errorf("the reply: %d bytes, header %q, priority %d", len(reply.Data), reply.Header("currency"), reply.Priority())
		}
		wantEqual(t, "the reply's sender", reply.Sender(), service.ID())
		wantEqual(t, "the reply's original subject", reply.OriginalSubject(), "price.SAP")
	}
	wantError(t, "with ReplyTo", errorOf(s.c.Request(s.ctx, "price.SAP", nil, client.ReplyTo("r"))), client.ErrOutOfRange)
}

func TestAReplyToAnOrdinarySubjectIsAnOrdinaryMessage(t *testing.T) {
	s := newSite(t, engine.StoreConfig{})
	service, answers := s.connect(), s.subscribe("answers")
	requests := echo(t, service, "a")
	publish(t, s.c, "a", 0, 1, 8, client.ReplyTo("answers"))
	publish(t, s.c, "nobody", 1, 2, 8, client.ReplyTo("answers")) // which is no request, and so does not fail
	publish(t, s.c, "a", 2, 3, 8)
	wantError(t, "replying to what expects none", service.Reply(s.ctx, requests.Await(2)[1], nil), client.ErrUnsupported)
	wantAll(t, answers, []int{0})
}

func TestARequestGoesToAllListenersAndTheFirstReplyCounts(t *testing.T) {
	const count = 30
	s := newSite(t, engine.StoreConfig{})
	var (
		services []*client.Conn
		inboxes  []*rig.Inbox
	)
	for i := range 8 {
		services = append(services, s.connect())
		inboxes = append(inboxes, echo(t, services[i], "a"))
	}
	inboxes[0].Pause()
	for n := range count {
		rig.Check(t, askEcho(s.ctx, s.c, "a", n, mixedSize(n)))
	}
	for i, in := range inboxes {
		wantAll(t, in, rig.Span(0, count))
		rig.Check(t, services[i].Flush(s.ctx)) // a reply that is not the first is no failure
	}
	rig.Check(t, s.c.Flush(s.ctx))
	rig.Settled(t, s.Broker)
}

func TestWithAnyTheListenersTakeTurns(t *testing.T) {
	const count = 30
	s := newSite(t, engine.StoreConfig{})
	listeners := []*rig.Inbox{echo(t, s.connect(), "a"), echo(t, s.connect(), "*"), echo(t, s.connect(), "a")}
	for n := range count {
		rig.Check(t, askEcho(s.ctx, s.c, "a", n, 8, client.Any()))
	}
	wantShared(t, listeners, count, count/6)
}

func TestEachOfManyRequestsGetsItsOwnReply(t *testing.T) {
	const requesters, count = 64, 10
	s := newSite(t, engine.StoreConfig{})
	echo(t, s.connect(), "a", client.Concurrency(8))
	conns := []*client.Conn{s.c, s.connect(), s.connect()}
	var all []chan error
	for i := range requesters {
		all = append(all, aside(func() (err error) {
			for n := i * count; n < (i+1)*count && err == nil; n++ {
				err = askEcho(s.ctx, conns[i%3], "a", n, mixedSize(n))
			}
			return err
		}))
	}
	for _, done := range all {
		rig.Check(t, <-done)
	}
}

func TestAHandlerGetsItsReplyWhileItsWindowIsFull(t *testing.T) {
	s := newSite(t, engine.StoreConfig{})
	echo(t, s.connect(), "echo")
	c, jammed, done := s.connect(), make(chan struct{}), make(chan error, 1)
	rig.Check(t, errorOf(c.Subscribe(s.ctx, "filler", func(*client.Message) error {
		if _, first := <-jammed; first {
			done <- cmp.Or(askEcho(s.ctx, c, "echo", 0, 8), askEcho(s.ctx, c, "echo", 1, 1<<20))
			<-jammed
		}
		return nil
	})))
	defer close(jammed)
	publish(t, s.c, "filler", 0, spillBytes/3000, 3000)
	jammed <- struct{}{}
	rig.Check(t, <-done)
	if stats := rig.Stats(s.Broker); stats.Waiting == 0 {
		t.Errorf("nothing waited for the handler: %+v", stats)
	}
}

func TestAConnectionCanAskItself(t *testing.T) {
	s := newSite(t, engine.StoreConfig{})
	echo(t, s.c, "echo")
	rig.Check(t, askEcho(s.ctx, s.c, "echo", 0, 8))
	rig.Check(t, errorOf(s.c.Subscribe(s.ctx, "relay", func(m *client.Message) error {
		reply, err := s.c.Request(s.ctx, "echo", m.Data)
		if err != nil {
			return err
		}
		return s.c.Reply(s.ctx, m, reply.Data)
	}, client.Concurrency(1))))
	rig.Check(t, askEcho(s.ctx, s.c, "relay", 1, 50_000))
}
