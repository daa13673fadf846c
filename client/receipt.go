package client

import (
	"errors"
	"time"

	"github.com/gannetmq/gannet/codec"
)

// Receipt stands for a message when it comes to acknowledging it. It is a small
// value that may be kept and used on any goroutine, where a Clone would copy the
// payload. The methods do nothing for a message that needs no acknowledgement,
// and do not wait: Flush does.
type Receipt struct {
	subscription *Subscription
	stored       codec.Stored
}

// Receipt returns the message's Receipt.
func (m *Message) Receipt() Receipt {
	if !m.Persistent() || !m.stored.Owed {
		return Receipt{}
	}
	return Receipt{m.subscription, m.stored}
}

// Ack says that the message is handled.
func (r Receipt) Ack() error { return r.give(codec.Handled, 0) }

// Refuse has the message delivered again after a delay, in a queue to another
// worker if one is free. It counts as a failed delivery.
func (r Receipt) Refuse(delay time.Duration) error {
	if err := codec.CheckRange("the delay", delay, 0, codec.MaxTTL); err != nil {
		return err
	}
	return r.give(codec.Deferred, delay)
}

// Extend starts the message's ack timeout afresh.
func (r Receipt) Extend() error { return r.give(codec.Working, 0) }

// Release says that nothing has been done with the message, under ManualAck. When the subscription
// then ends in good order, the message goes back as never delivered, and not as failed.
// Until then it stays with the subscription, and its ack timeout runs.
func (r Receipt) Release() {
	if s := r.subscription; s != nil {
		s.conn.mu.Lock()
		defer s.conn.mu.Unlock()
		s.dues.unjudged.Remove(spanOf(r.stored))
	}
}

func (r Receipt) give(verdict codec.Verdict, delay time.Duration) error {
	s := r.subscription
	if s == nil {
		return nil
	}
	s.conn.mu.Lock()
	defer s.conn.mu.Unlock()
	late := s.ended.Load() && s.dues.running == 0
	if s.give(r.stored, verdict, delay); late { // the Conn still remembers that it was handled
		return ErrUnsubscribed
	}
	return s.conn.gone
}

func (s *Subscription) give(stored codec.Stored, verdict codec.Verdict, delay time.Duration) {
	if verdict != codec.Working {
		s.dues.unjudged.Remove(spanOf(stored))
	}
	if verdict == codec.Handled {
		s.failures = 0
	}
	s.conn.judge(s, stored, verdict, delay)
}

// Ack is Receipt.Ack. What the handler then returns no longer counts.
func (m *Message) Ack() error {
	m.judged = true
	return m.Receipt().Ack()
}

// Refuse is Receipt.Refuse. What the handler then returns no longer counts.
func (m *Message) Refuse(delay time.Duration) error {
	err := m.Receipt().Refuse(delay)
	if !errors.Is(err, ErrOutOfRange) {
		m.judged, m.refused = true, true
	}
	return err
}

// Extend is Receipt.Extend.
func (m *Message) Extend() error { return m.Receipt().Extend() }
