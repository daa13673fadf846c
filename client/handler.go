package client

import (
	"fmt"

	"github.com/gannetmq/gannet/codec"
)

// handle runs the handler, on the dispatcher or on a worker.
func (s *Subscription) handle(m *Message) {
	persistent := m.Persistent()
	m.judged, m.refused = false, false
	err := s.handler(m)
	if err == nil && !persistent && !s.terms.Retries {
		return
	}
	s.conn.mu.Lock()
	defer s.conn.mu.Unlock()
	if err != nil {
		s.conn.report(fmt.Errorf("the handler of %s: %w", s.Pattern(), err))
	}
	if persistent {
		s.finish(m, err)
	}
	if s.terms.Retries && !s.ended.Load() {
		s.tally(m, err)
	}
}

// tally follows the handler of a subscription that has a retry count. The broker keeps the
// count, with the failures that only it sees, but would end the subscription some messages late.
func (s *Subscription) tally(m *Message, err error) {
	verdict := codec.Handled
	switch {
	case m.refused:
		verdict = codec.Deferred
	case err != nil && !m.judged:
		s.failures, verdict = s.failures+1, codec.Failed
	case !m.Persistent(): // or else its acknowledgement does that
		s.failures = 0
	}
	if !m.Persistent() {
		s.judgeStreamed(verdict, 1)
	}
	if err := codec.CheckRetries(s.failures, s.terms.RetryCount); err != nil {
		s.endedByBroker(err)
	}
}

// judgeStreamed gives a verdict on non-persistent messages, if the subscription has a retry count.
func (s *Subscription) judgeStreamed(verdict codec.Verdict, count int) {
	for i := 0; i < count && s.terms.Retries; i++ {
		s.conn.judge(s, codec.Stored{Number: codec.FirstStreamed + s.streamed}, verdict, 0)
		s.streamed++
	}
}
