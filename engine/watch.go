package engine

import (
	"github.com/gannetmq/gannet/codec"
	"github.com/gannetmq/gannet/queue"
)

// The courier does not know of non-persistent messages. Where a subscription has a retry
// count, its loop counts those that have had no verdict, and sees to their ack timeout.

// watch is the clock of such a subscription.
type watch struct {
	// since is when the ack timeout began, or 0. The messages end at position among the
	// connection's bytes, of which the client had consumed so many at the last look.
	since              queue.Time
	position, consumed uint64
}

func (k *custody) startWatching(s *subscription) {
	if k.watched == nil {
		k.watched = map[*subscription]*watch{}
	}
	k.watched[s] = new(watch)
}

// noteVerdict takes in an ACK frame of a subscription, which may be nil.
func (k *custody) noteVerdict(s *subscription, ack codec.Ack) {
	if w := k.watched[s]; w != nil {
		for span := range ack.Spans() {
			if span.From >= codec.FirstStreamed {
				s.unjudged = max(s.unjudged-int64(span.Len()), 0)
			}
		}
		w.since = 0
	}
}

// watchHandlers counts a failure for each ack timeout without a verdict. What waits
// behind other messages of the connection is not late while those are being read.
func (c *conn) watchHandlers() {
	now, consumed := c.loop.now, c.allowance.Consumed()
	for s, w := range c.custody.watched {
		switch {
		case s.unjudged <= 0:
			w.since = 0
		case w.since == 0:
			*w = watch{now, c.allowance.Sent, consumed}
		case consumed != w.consumed && w.consumed < w.position:
			w.since, w.consumed = now, consumed
		case now-w.since >= c.loop.config.Store.AckTimeout:
			s.consumerIfAny().TimedOut()
			w.since = now
		}
	}
}
