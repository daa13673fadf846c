package engine

import (
	"github.com/gannetmq/gannet/codec"
	"github.com/gannetmq/gannet/queue"
)

// outboxOwner is a connection as its outbox sees it.
type outboxOwner conn

func (o *outboxOwner) Wanted(e *entry) bool {
	switch t := &e.Tag; {
	case o.outlet != nil:
		return true
	case t.begun:
		return !e.Class.Persistent() || (*conn)(o).mayFinish(e)
	case t.subscription.ended:
		return false
	case e.Class.Persistent():
		return t.revocations == t.subscription.revocations
	}
	e.Tag.forbidden = o.rulesChanged(e) && e.Count == 1 && !o.grant.Reads.AllowsFrame(e.Frames)
	return !e.Tag.forbidden
}

// rulesChanged reports whether a non-persistent entry may hold messages that are forbidden by now.
func (o *outboxOwner) rulesChanged(e *entry) bool {
	return e.Tag.grant != o.grant.Stamp && (e.Tag.subscription.screened() || o.grant.Reads.HasDenials())
}

func (o *outboxOwner) Encode(dst []byte, e *entry, frames []byte, count int32) []byte {
	switch c, t := (*conn)(o), &e.Tag; {
	case c.outlet != nil:
		return c.outlet.appendRun(dst, t, e.Deadline, frames, count)
	case c.uplink != nil:
		return c.appendForFar(dst, e, frames, count)
	case e.Class.Persistent():
		return c.appendStored(dst, t, frames, count)
	case o.rulesChanged(e):
		return c.appendReadable(dst, t, frames, count)
	default:
		return c.appendRun(dst, originOf(t.subscription, t.source, t.id), frames, count)
	}
}

func (o *outboxOwner) Retire(e *entry, count int32, fate queue.Fate) {
	if fate == queue.Sent && o.outlet == nil {
		(*conn)(o).countWait(e, count)
	}
	if e.Tag.id += uint64(count); e.Class.Persistent() {
		(*conn)(o).retireStored(e, count, fate)
	} else {
		(*conn)(o).retireStreamed(&e.Tag, &e.Run, count, fate)
	}
}

// retireStreamed is retire for the first messages of a non-persistent run.
func (c *conn) retireStreamed(t *tag, run *queue.Run, count int32, fate queue.Fate) {
	if c.outlet != nil {
		c.outlet.retire(t, run, count, fate)
		return
	}
	if u := c.uplink; u != nil {
		if u.waiting.Add(-int64(count)); fate != queue.Sent {
			u.traffic.Lost.Add(uint64(count))
		}
	}
	if fate == queue.Sent {
		t.subscription.unjudged += int64(count)
	} else if c.isTooSlowFor(t, fate) {
		c.jam.tooSlow = true
		c.markDirty()
	}
	c.retire(t, run.Class, count, fate)
}

// isTooSlowFor reports whether messages are dropped for room, under a topic whose policy is to disconnect.
func (c *conn) isTooSlowFor(t *tag, fate queue.Fate) bool {
	return fate == queue.Dropped && t.overflow == codec.OverflowDisconnect && !t.subscription.ended && c.jam.HeldBytes() >= c.loop.outboxLimit/2
}

// retire counts messages that no longer wait.
func (c *conn) retire(t *tag, class codec.Class, count int32, fate queue.Fate) {
	s, stats, n := t.subscription, &c.loop.stats, uint64(count)
	s.waiting -= int64(count)
	stats.Waiting -= n
	switch fate {
	case queue.Sent:
		stats.Delivered += n
	case queue.Dropped:
		c.lose(c.whyDropped(t), class, n)
		s.dropped += n
	case queue.Expired:
		c.lose(&c.loop.drops.Expired, class, n)
		s.expired += n
	case givenBack:
		stats.Offered -= n
	}
	if fate != queue.Sent || s.draining && s.waiting == 0 {
		c.noteNews(s)
	}
}

// dropAfterAll counts messages as dropped that are about to be retired as sent.
func (c *conn) dropAfterAll(s *subscription, class codec.Class, count int32) {
	if c.loop.stats.Delivered -= uint64(count); c.inside != nil {
		c.loop.shown -= uint64(count)
	}
	c.lose(&c.loop.drops.Unsendable, class, uint64(count))
	s.dropped += uint64(count)
	s.unjudged -= int64(count)
	c.noteNews(s)
}

func (c *conn) noteNews(s *subscription) {
	if !s.hasNews {
		s.hasNews = true
		c.jam.news = append(c.jam.news, s)
	}
}
