package engine

import (
	"github.com/gannetmq/gannet/codec"
	"github.com/gannetmq/gannet/engine/internal/store"
)

// counts is what a loop counts for a Status beside its Stats.
type counts struct {
	drops                   codec.Drops
	delay                   codec.Histogram
	readBytes, writtenBytes uint64
	// shown is the part of Stats.Delivered that has gone to the HTTP server's tails and peeks.
	shown uint64
	// unread stands in for a reason when peeks and tails lose messages, and is in no Status.
	unread codec.ByQoS
}

// countSentAtOnce counts messages as delivered that have been in no outbox.
func (c *conn) countSentAtOnce(count int32) {
	l := c.loop
	if l.stats.Delivered += uint64(count); c.inside != nil {
		l.shown += uint64(count)
	} else {
		l.delay.Counts[0] += uint64(count)
	}
}

// countWait counts how long messages that are being sent have been in the outbox.
func (c *conn) countWait(e *entry, count int32) {
	if l := c.loop; c.inside != nil {
		l.shown += uint64(count)
	} else {
		l.delay.Add(e.Waited(l.now), uint64(count))
	}
}

// whyDropped returns the reason for which messages leave the outbox unsent. Their tag may be nil.
func (c *conn) whyDropped(t *tag) *codec.ByQoS {
	switch l := c.loop; {
	case t != nil && t.subscription.looks:
		return &l.unread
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
// The HTTP server only looks, so what it leaves unread is in no Status.
func (c *conn) lose(reason *codec.ByQoS, class codec.Class, count uint64) {
	if count == 0 {
		return
	}
	l := c.loop
	if c.inside == nil {
		reason.Add(class, count)
	}
	own := c.ownLosses()
	if reason == &l.drops.Expired {
		l.stats.Expired, own.Expired = l.stats.Expired+count, own.Expired+count
		return
	}
	if l.stats.Dropped += count; reason == &l.drops.Gone || reason == &l.unread || c.inside != nil {
		return
	}
	if own.Dropped += count; own.Dropped == count {
		c.log().Warn("a receiver has begun to lose messages")
	}
}

// ownLosses makes them if need be.
func (c *conn) ownLosses() *store.Losses {
	if c.losses == nil {
		c.losses = new(store.Losses)
	}
	return c.losses
}
