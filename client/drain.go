package client

import (
	"cmp"
	"context"

	"github.com/gannetmq/gannet/codec"
)

// Drain ends the subscription once its handler has had all that the broker had
// accepted for it. It must not be called from a handler, which it would wait for.
func (s *Subscription) Drain(ctx context.Context) error {
	return s.conn.drain(ctx, []*Subscription{s})
}

func (c *Conn) drain(ctx context.Context, subscriptions []*Subscription) (err error) {
	c.mu.Lock()
	var requests []*request
	for _, s := range subscriptions {
		if !s.draining {
			s.draining, s.drained = true, s.sendUnsubscribe(codec.Unsubscribe{Drain: true})
		}
		requests = append(requests, s.drained)
	}
	c.mu.Unlock()

	for _, r := range requests {
		err = cmp.Or(err, awaitIfAny(ctx, r.confirmation(), nil))
	}
	// What arrived before a disconnect is handled all the same.
	err = cmp.Or(c.awaitHandlers(ctx, subscriptions), err)

	c.mu.Lock()
	var last *request
	for _, s := range subscriptions {
		last = cmp.Or(s.leave(), last)
	}
	c.mu.Unlock()
	return cmp.Or(err, awaitLeave(ctx, last))
}

// awaitHandlers waits until the subscriptions have handled all that has arrived.
func (c *Conn) awaitHandlers(ctx context.Context, subscriptions []*Subscription) error {
	done := make(chan struct{})
	c.mu.Lock()
	c.post(event{call: func() {
		if c.settings.onIdle != nil {
			c.settings.onIdle()
		}
		go func() { // so that busy workers do not hold up the dispatcher
			defer close(done)
			for _, s := range subscriptions {
				if s.workers != nil {
					s.workers.busy.Wait()
				}
			}
		}()
	}})
	c.mu.Unlock()
	select {
	case <-done:
		return nil
	case <-c.Done():
		return c.Err()
	case <-ctx.Done():
		return ctx.Err()
	}
}
