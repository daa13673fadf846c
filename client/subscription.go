package client

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync/atomic"

	"github.com/gannetmq/gannet/codec"
)

// Handler handles a message. An error is passed to OnError, and does not end
// the subscription.
type Handler func(m *Message) error

// SubscribeOption is an option of Subscribe.
type SubscribeOption struct{ concurrency int }

// Concurrency runs the handler on up to n goroutines, 1 to 10,000, beside the
// connection's other handlers. Messages may then finish out of order.
func Concurrency(n int) SubscribeOption { return SubscribeOption{concurrency: n} }

const maxConcurrency = 10_000

// Subscription is a standing interest in a pattern or a channel.
type Subscription struct {
	conn    *Conn
	id      uint32
	pattern codec.Address
	handler Handler
	workers *workers // nil without Concurrency

	ended atomic.Bool
	lost  atomic.Uint64

	// The Conn's mutex guards these.
	confirmed bool
	refusal   error
	draining  bool
	// drained is the answer to its drain, or nil if there was no link to ask on.
	drained *Confirmation
}

// Subscribe has handler called for each message on a subject that matches
// pattern, in which "*" stands for one level and a last ">" for one or more. It
// returns once the broker has confirmed. Ctx bounds only this call.
func (c *Conn) Subscribe(ctx context.Context, pattern string, handler Handler, options ...SubscribeOption) (*Subscription, error) {
	if err := codec.CheckPattern(pattern); err != nil {
		return nil, err
	}
	return c.subscribe(ctx, codec.AppendSubject(nil, pattern), handler, options)
}

// SubscribeChannel is Subscribe for a channel.
func (c *Conn) SubscribeChannel(ctx context.Context, channel Channel, handler Handler, options ...SubscribeOption) (*Subscription, error) {
	return c.subscribe(ctx, codec.AppendChannel(nil, channel), handler, options)
}

func (c *Conn) subscribe(ctx context.Context, pattern codec.Address, handler Handler, options []SubscribeOption) (*Subscription, error) {
	if handler == nil {
		return nil, codec.Errorf(codec.CodeOutOfRange, "the handler is nil")
	}
	concurrency := 0
	for _, option := range options {
		concurrency = option.concurrency
		if err := codec.CheckRange("the concurrency", concurrency, 1, maxConcurrency); err != nil {
			return nil, err
		}
	}

	c.mu.Lock()
	defer c.mu.Unlock()
	if err := cmp.Or(c.gone, ctx.Err()); err != nil {
		return nil, err
	}
	for c.lastSubscription++; c.subscriptions[c.lastSubscription] != nil; {
		c.lastSubscription++
	}
	s := &Subscription{conn: c, id: c.lastSubscription, pattern: pattern, handler: handler}
	if concurrency > 0 {
		s.workers = startWorkers(s, concurrency)
	}
	c.subscriptions[s.id] = s
	if c.link != nil {
		s.sendSubscribe()
	}
	for !s.confirmed {
		if s.refusal != nil {
			return nil, s.refusal
		}
		if err := c.wait(ctx); err != nil {
			s.sendUnsubscribe(false)
			s.end()
			return nil, err
		}
	}
	return s, nil
}

// allSubscriptions returns them oldest first.
func (c *Conn) allSubscriptions() []*Subscription {
	return slices.SortedFunc(maps.Values(c.subscriptions), func(a, b *Subscription) int { return cmp.Compare(a.id, b.id) })
}

func (s *Subscription) sendSubscribe() {
	if s.draining {
		return
	}
	c := s.conn
	r := c.markSent(c.newRequest())
	r.subscription = s
	c.link.put(codec.Subscribe{Token: r.token, Subscription: s.id, Pattern: s.pattern}.Append(c.link.out))
}

// sendUnsubscribe returns nil if there is no link, and so nothing to undo.
func (s *Subscription) sendUnsubscribe(drain bool) *Confirmation {
	c := s.conn
	if c.link == nil || s.ended.Load() {
		return nil
	}
	r := c.markSent(c.newRequest())
	c.link.put(codec.Unsubscribe{Token: r.token, Subscription: s.id, Drain: drain}.Append(c.link.out))
	return r
}

func (s *Subscription) answered(refusal error) {
	switch {
	case refusal == nil:
		s.confirmed = true
	case s.confirmed:
		s.conn.report(fmt.Errorf("the subscription to %s was not restored: %w", s.Pattern(), refusal))
		s.end()
	default:
		s.refusal = refusal
		s.end()
	}
	s.conn.waiters.wake()
}

func (s *Subscription) end() {
	if s.ended.Swap(true) {
		return
	}
	delete(s.conn.subscriptions, s.id)
	if s.workers != nil {
		s.workers.stop()
	}
}

func (s *Subscription) handlerFailed(err error) {
	s.conn.mu.Lock()
	defer s.conn.mu.Unlock()
	s.conn.report(fmt.Errorf("the handler of %s: %w", s.Pattern(), err))
}

// Pattern returns the pattern, or the channel as text.
func (s *Subscription) Pattern() string { return s.pattern.String() }

// Lost returns how many messages the subscription is known to have lost.
func (s *Subscription) Lost() uint64 { return s.lost.Load() }

// Unsubscribe ends the subscription at once. Messages on their way to it are discarded.
func (s *Subscription) Unsubscribe(ctx context.Context) error {
	s.conn.mu.Lock()
	r := s.sendUnsubscribe(false)
	s.end()
	s.conn.mu.Unlock()
	if err := awaitIfAny(ctx, r, nil); !errors.Is(err, ErrDisconnected) { // which ends it too
		return err
	}
	return nil
}
