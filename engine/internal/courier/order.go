package courier

import (
	"math"
	"time"

	"github.com/gannetmq/gannet/codec"
	"github.com/gannetmq/gannet/engine/internal/store"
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

// firstOf returns the first messages of a feed that the pool would take, and whether they wait to come again.
func (pl *pool) firstOf(f *feed) (first codec.Span, delayed bool) {
	waits := pl.firstDelayed(f)
	if first = f.next(min(pl.until, waits.From)); first.Empty() && waits.From < pl.until {
		return waits, true
	}
	return first, false
}

// firstDelayed returns the first messages of a feed that hold the pool up, or an empty span behind all.
func (pl *pool) firstDelayed(f *feed) codec.Span {
	if f.delayed.Len() > 0 && pl.keepsOrder {
		for span := range store.Common(&f.delayed, &f.lane.Owed) {
			return span
		}
	}
	return codec.Span{From: math.MaxUint64}
}

// otherWork returns the first number that waits for an ordered consumer in its other pool, or 0.
func (c *Courier) otherWork(con *Consumer, pl *pool) uint64 {
	other := con.queue.pool
	if other == pl {
		other = con.own.pool
	}
	if other == nil || con.draining {
		return 0
	}
	_, next, _ := c.nextWork(other)
	return next.From
}

// countInOrder is countFor for an ordered consumer.
func (c *Courier) countInOrder(con *Consumer, pl *pool, next uint64) int {
	switch other := c.otherWork(con, pl); {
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
}

// giveBackLater is giveBack after a pause.
func (c *Courier) giveBackLater(f *feed, span codec.Span, pause time.Duration) {
	f.delayed.Add(span)
	c.delayed.put(&ranked[delay]{value: delay{span, f}}, uint64(c.now+pause))
	c.offer(f)
}

func (c *Courier) endDelays() {
	for due := c.delayed.first(); due != nil && queue.Time(due.rank) <= c.now; due = c.delayed.first() {
		f := due.value.feed
		c.delayed.remove(due)
		f.delayed.Remove(due.value.Span)
		c.giveBack(f, due.value.Span)
		for _, t := range f.tickets {
			if t.pool.keepsOrder {
				c.seatAll(t.pool)
			}
		}
	}
}
