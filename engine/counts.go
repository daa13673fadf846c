package engine

import "github.com/gannetmq/gannet/codec"

// counts is what a loop counts for a Status beside its Stats.
type counts struct {
	drops                   codec.Drops
	delay                   codec.Histogram
	readBytes, writtenBytes uint64
}

// countSentAtOnce counts messages as delivered that have been in no outbox.
func (l *loop) countSentAtOnce(count int32) {
	l.stats.Delivered += uint64(count)
	l.delay.Counts[0] += uint64(count)
}

// whyDropped returns the reason for which messages leave the outbox unsent. Their tag may be nil.
func (c *conn) whyDropped(t *tag) *codec.ByQoS {
	switch l := c.loop; {
	case c.state != open || t != nil && t.subscription.ended:
		return &l.drops.Gone
	case t != nil && t.forbidden:
		return &l.drops.Unsendable
	case l.outboxLimit < l.config.OutboxBytes:
		return &l.drops.Budget
	default:
		return &l.drops.Overflow
	}
}

// lose counts messages that the connection does not get, under one of its loop's reasons.
func (c *conn) lose(reason *codec.ByQoS, class codec.Class, count uint64) {
	l := c.loop
	switch reason.Add(class, count); reason {
	case &l.drops.Expired:
		l.stats.Expired, c.expired = l.stats.Expired+count, c.expired+count
	case &l.drops.Gone:
		l.stats.Dropped += count
	default:
		if c.dropped == 0 && count > 0 {
			c.log().Warn("a receiver has begun to lose messages")
		}
		l.stats.Dropped, c.dropped = l.stats.Dropped+count, c.dropped+count
	}
}
