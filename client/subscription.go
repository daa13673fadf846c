package client

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync/atomic"
	"time"

	"github.com/gannetmq/gannet/codec"
)

// Handler handles a message. Returning nil acknowledges it. An error is passed to
// OnError and does not end the subscription; a message of a durable subscription
// or a queue then comes again, after a pause.
type Handler func(m *Message) error

// Subscription is a standing interest in a pattern or a channel.
type Subscription struct {
	conn    *Conn
	id      uint32
	pattern codec.Address
	terms   terms
	handler Handler
	workers *workers // nil without Concurrency

	ended atomic.Bool
	done  chan struct{}
	lost  atomic.Uint64

	// streams says that it has had a non-persistent message. It is the dispatcher's.
	streams bool

	// The Conn's mutex guards these.
	link      *link // on which the broker knows it, or nil
	dues      *dues // nil until its first persistent message
	confirmed bool
	refusal   error
	draining  bool
	// gone says that it is or was among the forsaken.
	gone bool
	// drained is the answer to its drain, or nil if there was no link to ask on.
	drained *request
	// With a retry count, it has judged so many non-persistent messages, and its handler has failed so often in a row.
	streamed uint64
	failures int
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
	terms, err := termsOf(pattern, options)
	if err != nil {
		return nil, err
	}

	c.mu.Lock()
	defer c.mu.Unlock()
	if err := cmp.Or(c.gone, ctx.Err()); err != nil {
		return nil, err
	}
	for c.lastSubscription++; c.subscriptions[c.lastSubscription] != nil; {
		c.lastSubscription++
	}
	s := &Subscription{conn: c, id: c.lastSubscription, pattern: pattern, terms: terms, handler: handler, done: make(chan struct{})}
	if terms.concurrency > 0 {
		s.workers = startWorkers(s, terms.concurrency)
	}
	c.subscriptions[s.id] = s
	c.acks.join(s)
	if c.link != nil {
		s.sendSubscribe()
	}
	for !s.confirmed {
		if s.refusal != nil {
			return nil, s.refusal
		}
		if err := c.wait(ctx); err != nil {
			s.leave()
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
	r.subscription, s.link = s, c.link
	c.link.put(codec.Subscribe{Token: r.token, Subscription: s.id, Pattern: s.pattern, Terms: s.terms.Terms, Places: s.terms.replay.resumeAt()}.Append(c.link.out))
}

func (s *Subscription) answered(refusal error) {
	if refusal != nil {
		s.link = nil
		s.conn.acks.disregard(s)
	}
	switch {
	case refusal == nil:
		s.confirmed = true
	case s.confirmed && errors.Is(refusal, ErrShuttingDown): // the next link restores it
	case s.confirmed && s.conn.mayLift(refusal):
		s.restoreLater(s.conn.link)
	case s.confirmed:
		s.refusal = fmt.Errorf("the subscription to %s was not restored: %w", s.Pattern(), refusal)
		s.conn.report(s.refusal)
		s.end()
	default:
		s.refusal = refusal
		s.end()
	}
	s.conn.waiters.wake()
}

// mayLift reports whether a refusal to restore a subscription may not last: a majority
// comes back, and the link before counts towards the user's limit only for a while.
func (c *Conn) mayLift(refusal error) bool {
	return errors.Is(refusal, ErrNoMajority) || errors.Is(refusal, ErrTooManySubscriptions) && c.now() < c.link.aloneAt
}

func (s *Subscription) restoreLater(l *link) {
	c := s.conn
	time.AfterFunc(c.pulsePeriod(), func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		if c.link == l && l.broken == nil && !s.ended.Load() {
			s.sendSubscribe()
		}
	})
}

func (s *Subscription) endedByBroker(cause error) {
	s.refusal = fmt.Errorf("the subscription to %s was ended: %w", s.Pattern(), cause)
	s.conn.report(s.refusal)
	s.leave()
	s.conn.waiters.wake()
}

func (s *Subscription) end() {
	if s.ended.Swap(true) {
		return
	}
	close(s.done)
	delete(s.conn.subscriptions, s.id)
	s.conn.acks.part(s)
	if s.workers != nil {
		s.workers.stop()
	}
}

// losesByDisconnect reports whether a broken connection may cost it messages.
func (s *Subscription) losesByDisconnect() bool {
	return s.streams || s.terms.Retries || s.terms.Durable == "" && s.terms.From == 0
}

// Pattern returns the pattern, or the channel as text.
func (s *Subscription) Pattern() string { return s.pattern.String() }

// Address returns the subscription's private address: a subject that reaches only it, and
// that stays the same across reconnects. It takes non-persistent messages, from those who
// know it and may publish to the subscription's pattern.
func (s *Subscription) Address() string {
	return string(s.conn.settings.instance.SubscriptionKey(s.id).Append(nil))
}

// Lost returns how many messages the subscription is known to have lost.
func (s *Subscription) Lost() uint64 { return s.lost.Load() }

// Done is closed when the subscription has ended, as when it could not be restored.
func (s *Subscription) Done() <-chan struct{} { return s.done }

// Err returns why the broker has ended the subscription or not restored it, or nil.
func (s *Subscription) Err() error {
	s.conn.mu.Lock()
	defer s.conn.mu.Unlock()
	return s.refusal
}
