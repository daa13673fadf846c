package client

import (
	"fmt"

	"github.com/gannetmq/gannet/codec"
)

// handle runs the handler, on the dispatcher or on a worker.
func (s *Subscription) handle(m *Message) {
	persistent := m.Persistent()
	m.judged = false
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
		s.tally(persistent, err != nil && !m.judged)
	}
}

// tally follows the handler of a subscription that has a retry count. The broker keeps the
// count, with the failures that only it sees, but would end the subscription some messages late.
func (s *Subscription) tally(persistent, failed bool) {
	verdict := codec.Failed
	if s.failures++; !failed {
		s.failures, verdict = 0, codec.Handled
	}
	if !persistent {
		s.conn.judge(s, codec.Stored{Number: codec.FirstStreamed + s.streamed}, verdict, 0)
		s.streamed++
	}
	if err := codec.CheckRetries(s.failures, s.terms.RetryCount); err != nil {
		s.endedByBroker(err)
	}
}
