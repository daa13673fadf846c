package client

import (
	"context"
	"errors"

	"github.com/gannetmq/gannet/codec"
	"github.com/gannetmq/gannet/queue"
)

// Unsubscribe ends the subscription at once. Messages on their way to it are
// discarded, but a durable subscription or a queue keeps them. A handler that is
// running can still acknowledge its message.
func (s *Subscription) Unsubscribe(ctx context.Context) error {
	s.conn.mu.Lock()
	r := s.leave()
	s.conn.mu.Unlock()
	return awaitLeave(ctx, r)
}

func awaitLeave(ctx context.Context, r *request) error {
	if err := awaitIfAny(ctx, r.confirmation(), nil); !errors.Is(err, ErrDisconnected) { // which ends it too
		return err
	}
	return nil
}

// leave ends the subscription and tells the broker, who takes it that no handler
// has seen what is not judged. So while a handler runs, it only pauses, and is
// called again when that returns.
func (s *Subscription) leave() *request {
	wasEnded := s.ended.Load()
	s.end()
	if d := s.dues; d != nil {
		if d.running > 0 && wasEnded {
			return nil
		} else if d.running > 0 {
			return s.sendUnsubscribe(codec.Unsubscribe{Pause: true})
		}
		for span := range d.unjudged.Spans(queue.Everything) {
			for ; !span.Empty(); span.From++ {
				s.conn.judge(s, codec.Stored{Number: span.From}, codec.Deferred, 0)
			}
		}
		d.unjudged = queue.Set{}
	}
	if s.terms.Retries && !s.gone {
		s.conn.forsaken[s], s.gone = struct{}{}, true
	}
	return s.sendEnd()
}

func (s *Subscription) sendEnd() *request {
	r := s.sendUnsubscribe(codec.Unsubscribe{})
	if s.link = nil; r != nil {
		r.ends = s
	}
	return r
}

// removeForsaken has the broker remove them. Joining one first takes it from a connection that is half open.
func (c *Conn) removeForsaken() {
	for s := range c.forsaken {
		c.link.put(codec.Subscribe{Token: c.markSent(c.newRequest()).token, Subscription: s.id, Pattern: s.pattern, Terms: s.terms.Terms}.Append(c.link.out))
		s.link = c.link
		s.sendEnd()
	}
}

// sendUnsubscribe returns nil if the broker does not know the subscription.
func (s *Subscription) sendUnsubscribe(u codec.Unsubscribe) *request {
	c := s.conn
	if c.link == nil || s.link != c.link {
		return nil
	}
	c.sendAcks()
	r := c.markSent(c.newRequest())
	u.Token, u.Subscription = r.token, s.id
	c.link.put(u.Append(c.link.out))
	return r
}

// leaveStored ends the subscriptions for which the broker keeps messages, and
// reports whether the broker has yet to hear of that or of verdicts.
func (c *Conn) leaveStored() bool {
	left := len(c.acks.list) > 0
	for _, s := range c.subscriptions {
		if s.dues != nil || s.terms.Durable != "" {
			s.leave()
			left = true
		}
	}
	return left && c.link != nil
}
