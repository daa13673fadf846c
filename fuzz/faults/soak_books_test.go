//go:build system

package faults

import (
	"context"
	"fmt"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gannetmq/gannet/client"
	"github.com/gannetmq/gannet/fuzz/rig"
)

// books is persistent messages that go on through all kills, and the ledgers of their receivers.
type books struct {
	*soak
	conns      []*client.Conn
	ledgers    []*ledger
	publishers sync.WaitGroup
	halted     atomic.Bool
}

func openBooks(s *soak) *books {
	b := &books{soak: s}
	var orders, jobs atomic.Int64
	near := func() string {
		return urlOf(schemes[len(b.conns)%3], worker, s.sites[len(b.conns)/2%len(s.sites)].address)
	}
	b.follow(b.ledger("an exclusive durable", &orders, true), near(), "orders.*", client.Durable("exclusive"))
	b.follow(b.ledger("a durable behind a link", &orders, true), near(), "copies.*", client.Durable("copies"))
	b.follow(b.ledger("a durable at the far broker", &orders, true), s.far.address, "exports.*", client.Durable("exports"))
	shared, queue := b.ledger("a shared durable", &orders, false), b.ledger("the workers of a queue", &jobs, false)
	for range 2 {
		b.follow(shared, near(), "orders.*", client.Durable("shared"), client.Shared())
		b.follow(queue, near(), "jobs.*")
	}
	b.publish(b.connect(near()), "orders", &orders, client.Persistent())
	b.publish(b.connect(near()), "jobs", &jobs, client.Persistent(), client.Any())
	s.t.Cleanup(b.publishers.Wait)
	return b
}

func (b *books) ledger(name string, confirmed *atomic.Int64, exclusive bool) *ledger {
	l := &ledger{name: name, confirmed: confirmed, exclusive: exclusive, calm: &b.calm}
	b.ledgers = append(b.ledgers, l)
	return l
}

func (b *books) connect(url string) *client.Conn {
	c := rig.Connect(b.t, url, b.options(url, client.Keepalive(5*time.Second))...)
	b.conns = append(b.conns, c)
	return c
}

func (b *books) follow(l *ledger, url, pattern string, options ...client.SubscribeOption) {
	_, err := b.connect(url).Subscribe(rig.Context(b.t), pattern, func(m *client.Message) error {
		if wrong := l.enter(m.Data); wrong != "" && b.t.Context().Err() == nil {
			b.t.Errorf("%s: message %d on %s is %s", l.name, rig.Number(m.Data), m.Subject(), wrong)
		}
		return nil
	}, options...)
	rig.Check(b.t, err)
}

// publish has one message under way on each subject, so that one which is refused can be sent again in its place.
func (b *books) publish(c *client.Conn, prefix string, confirmed *atomic.Int64, options ...client.PublishOption) {
	ctx := b.t.Context()
	b.publishers.Go(func() {
		for n := 0; !b.halted.Load() && ctx.Err() == nil; n += columns {
			var row sync.WaitGroup
			for column := range columns {
				row.Go(func() {
					if err := insistOn(ctx, c, fmt.Sprint(prefix, ".", column), n+column, options); err != nil && ctx.Err() == nil {
						b.t.Errorf("publishing message %d of the %s: %v", n+column, prefix, err)
					}
				})
			}
			row.Wait()
			confirmed.Add(columns)
			time.Sleep(betweenWindows)
		}
	})
}

// insistOn gives every other message a key. For the rest, only the client's own resend is safe after an unknown outcome.
func insistOn(ctx context.Context, c *client.Conn, subject string, n int, options []client.PublishOption) error {
	ctx, cancel := context.WithTimeout(ctx, rig.Patience)
	defer cancel()
	keyed := n%2 == 0
	if keyed {
		options = append([]client.PublishOption{client.Key(strconv.Itoa(n))}, options...)
	}
	for ; ; time.Sleep(betweenWindows) {
		err := c.Publish(ctx, subject, rig.Numbered(n, 256), options...)
		if ctx.Err() != nil || !isOutage(err) || !keyed && !(answer{err: err}).refused() {
			return err
		}
	}
}

func (b *books) close() {
	b.halted.Store(true)
	b.publishers.Wait()
	for _, l := range b.ledgers {
		b.await(l.missing)
		b.t.Logf("%7d messages confirmed and handled by %s; %d again after a kill", l.confirmed.Load(), l.name, l.repeats)
	}
	for _, c := range b.conns {
		_ = c.Close() // would repeat a refusal
	}
	c := connect(b.t, urlOf("gannet", administrator, b.sites[0].address))
	for _, name := range []string{"exclusive", "copies", "shared"} {
		awaitSettled(b.t, c, name)
		rig.Until(b.t, "the durable can be removed", func() bool { return c.RemoveDurable(b.t.Context(), name) == nil })
	}
	rig.Check(b.t, c.Close())
}
