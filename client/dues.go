package client

import (
	"github.com/gannetmq/gannet/codec"
	"github.com/gannetmq/gannet/queue"
)

// dues is what a subscription keeps about persistent messages, so that its handler
// gets none again that it has handled, and the broker hears of each. The Conn's
// mutex guards it.
type dues struct {
	fromQueues, fromDurable *queue.Set // handled, and not settled
	// running counts the messages that are with the handler. Under Concurrency,
	// where one can come again meanwhile, working has their numbers.
	running int
	working queue.Set
	// unjudged has the messages that await a manual verdict.
	unjudged queue.Set
}

func (d *dues) handled(stored codec.Stored) *queue.Set {
	if stored.Queued {
		return d.fromQueues
	}
	return d.fromDurable
}

// begin reports whether the handler is to get a persistent message. If so, finish
// or abandon must follow.
func (s *Subscription) begin(m *Message, from *link) bool {
	c, span := s.conn, spanOf(m.stored)
	c.mu.Lock()
	defer c.mu.Unlock()
	if s.ended.Load() {
		return false
	}
	if s.dues == nil {
		s.dues = &dues{fromQueues: c.acks.handledOf(""), fromDurable: c.acks.handledOf(s.terms.Durable)}
	}
	d := s.dues
	m.subscription = s
	switch {
	case !m.stored.Owed && s.terms.isReplay():
		return s.terms.replay.advance(m, from.partitions, &s.terms.From)
	case !m.stored.Owed:
		return true
	case from.broken != nil: // the broker has taken it back, and another may have it
		return false
	case d.handled(m.stored).Contains(span.From):
		c.judge(s, m.stored, codec.Handled, 0)
		return false
	case s.workers != nil && d.working.Contains(span.From):
		return false
	case s.workers != nil:
		d.working.Add(span)
	}
	if s.terms.manualAck {
		d.unjudged.Add(span)
	}
	d.running++
	return true
}

// finish takes in what the handler returned. The caller holds the Conn's mutex.
func (s *Subscription) finish(m *Message, err error) {
	switch {
	case !m.stored.Owed:
		return
	case m.judged:
	case err != nil:
		s.give(m.stored, codec.Failed, 0)
	case !s.terms.manualAck:
		s.give(m.stored, codec.Handled, 0)
	}
	s.stopRunning(m.stored)
}

// abandon is for a message that never got to the handler after all.
func (s *Subscription) abandon(m *Message) {
	if m.Persistent() && m.stored.Owed {
		s.conn.mu.Lock()
		defer s.conn.mu.Unlock()
		s.dues.unjudged.Remove(spanOf(m.stored))
		s.stopRunning(m.stored)
	}
}

func (s *Subscription) stopRunning(stored codec.Stored) {
	s.dues.working.Remove(spanOf(stored))
	if s.dues.running--; s.ended.Load() {
		s.leave()
	}
}
