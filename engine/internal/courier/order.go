package courier

import (
	"time"

	"github.com/gannetmq/gannet/codec"
	"github.com/gannetmq/gannet/queue"
)

// An ordered consumer's pools rank all messages as of the lowest priority, and so by number alone.

// priorityOf returns the priority at which the pool takes a feed's messages.
func (pl *pool) priorityOf(f *feed) int {
	if pl.ordered {
		return codec.MinPriority
	}
	return f.priority
}

// keepsOrder reports whether a message that waits to come again holds up the rest.
func (con *Consumer) keepsOrder() bool { return con.terms.Ordered || con.client.isLink }

func (con *Consumer) isHeldUp() bool {
	return con.keepsOrder() && (con.own.pool != nil && con.own.pool.holdUps > 0 || con.queue.pool != nil && con.queue.pool.holdUps > 0)
}

// otherWork returns the first number that waits for an ordered consumer in its other pool, or 0.
func (con *Consumer) otherWork(pl *pool) uint64 {
	other := con.queue.pool
	if other == pl {
		other = con.own.pool
	}
	if other == nil || con.draining {
		return 0
	}
	_, next := other.nextWork()
	return next.From
}

// countInOrder is countFor for an ordered consumer.
func (c *Courier) countInOrder(con *Consumer, pl *pool, next uint64) int {
	switch other := con.otherWork(pl); {
	case con.window.len() > 0:
		return 0
	case other != 0 && other < next:
		c.watch(con) // in case another takes that one
		return 0
	case other != 0 || pl.owes():
		return 1
	}
	return codec.MaxPrefetch
}

// delay is messages that wait to be handed out again.
type delay struct {
	codec.Span
	feed *feed
	// heldUp, unless nil, waits for them.
	heldUp *pool
}

// giveBackLater is giveBack after a pause, for messages that a consumer has had.
func (c *Courier) giveBackLater(con *Consumer, f *feed, span codec.Span, pause time.Duration) {
	d := delay{Span: span, feed: f}
	if con.keepsOrder() {
		if d.heldUp = con.own.pool; f.stored.Queued {
			d.heldUp = con.queue.pool
		}
	}
	if d.heldUp != nil {
		d.heldUp.holdUps++
	}
	c.delayed.put(&ranked[delay]{value: d}, uint64(c.now+pause))
}

func (c *Courier) endDelays() {
	for due := c.delayed.first(); due != nil && queue.Time(due.rank) <= c.now; due = c.delayed.first() {
		c.delayed.remove(due)
		c.giveBack(due.value.feed, due.value.Span)
		if pl := due.value.heldUp; pl != nil {
			pl.holdUps--
			for con := range pl.members {
				c.seat(con)
			}
		}
	}
}
