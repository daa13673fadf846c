package engine

import "github.com/gannetmq/gannet/queue"

// A non-persistent message has no acknowledgement of its own to time out. For a
// subscription with a retry count, the credit that its client grants stands in for that.

// watch is a connection's subscriptions that have a retry count.
type watch struct {
	watched map[*subscription]struct{}
	// consumed is what the client had consumed at the last look, and stalledAt the first look that found no more.
	consumed  uint64
	stalledAt queue.Time
}

func (w *watch) startWatching(s *subscription) {
	if w.watched == nil {
		w.watched = map[*subscription]struct{}{}
	}
	w.watched[s] = struct{}{}
}

// watchHandlers counts a failure for each ack timeout in which the client has had messages, and handled none.
func (c *conn) watchHandlers() {
	w, now, consumed := &c.custody.watch, c.loop.now, c.allowance.Consumed()
	switch {
	case consumed == c.allowance.Sent:
		for s := range w.watched {
			s.offered = s.offered && s.waiting > 0
		}
		w.stalledAt = 0
	case consumed != w.consumed || w.stalledAt == 0:
		w.consumed, w.stalledAt = consumed, now
	case now-w.stalledAt >= c.loop.config.Store.AckTimeout:
		for s := range w.watched {
			if s.offered {
				s.consumerIfAny().TimedOut()
			}
		}
		w.stalledAt = now
	}
}
