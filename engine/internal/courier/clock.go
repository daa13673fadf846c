package courier

import (
	"slices"
	"time"

	"github.com/gannetmq/gannet/codec"
	"github.com/gannetmq/gannet/queue"
)

const (
	// An ack timeout is noticed within a tenth of it, and within these bounds.
	leastReviewTime = 5 * time.Millisecond
	mostReviewTime  = 250 * time.Millisecond
	// sweepTime is how often idle durables are looked for.
	sweepTime = 500 * time.Millisecond
)

func (c *Courier) watch(con *Consumer) {
	if !con.watched {
		con.watched, c.watched = true, append(c.watched, con)
	}
}

// keepTime does what the passing of time calls for.
func (c *Courier) keepTime() {
	for due := c.delayed.first(); due != nil && queue.Time(due.rank) <= c.now; due = c.delayed.first() {
		c.delayed.remove(due)
		c.giveBack(due.value.feed, due.value.Span)
	}
	if c.now >= c.nextReview {
		every := min(max(c.config.AckTimeout/10, leastReviewTime), mostReviewTime)
		if c.closing {
			every = leastReviewTime
		}
		c.nextReview = c.now + every
		c.watched = slices.DeleteFunc(c.watched, func(con *Consumer) bool {
			c.review(con)
			con.watched = !con.left && (con.window.len() > 0 || con.restsUntil != 0 || con.awaited)
			return !con.watched
		})
	}
	if c.now >= c.nextSweep {
		c.nextSweep = c.now + sweepTime
		c.sweepDurables()
	}
}

func (c *Courier) setTimer() {
	at := c.nextSweep
	if len(c.watched) > 0 {
		at = min(at, c.nextReview)
	}
	if due := c.delayed.first(); due != nil {
		at = min(at, queue.Time(due.rank))
	}
	if at != c.timerAt {
		c.timerAt = at
		c.timer.Reset(at - c.now)
	}
}

// review takes back what a consumer has had for too long.
func (c *Courier) review(con *Consumer) {
	w, cl, timeout := &con.window, con.client, c.config.AckTimeout
	c.checkAwaited(con)
	if con.restsUntil != 0 && c.now >= con.restsUntil {
		con.restsUntil = 0
		c.seat(con)
	}
	// What waits behind other messages of its connection is not late while those are being read.
	consumed, readAt := cl.consumed.Load(), queue.Time(cl.readAt.Load())
	stalled := w.unsent.Len() > 0 && c.now-max(w.unsentAt, w.progressAt, readAt) >= timeout
	if stalled {
		w.unsentAt = c.now
		c.tell(cl, con.subscriber.Revoke)
	}
	w.prune(c.now)
	if c.failFlights(con, func(f *flight) bool {
		if !f.begun {
			if f.since = max(f.since, w.progressAt); f.position > consumed {
				f.since = max(f.since, readAt)
			}
		}
		late := c.now-f.since >= timeout
		stalled = stalled || late && !f.begun
		return late
	}) {
		c.sendBack(con)
	}
	if stalled {
		w.prefetch.reset()
		con.restsUntil = c.now + timeout
	}
}

// failFlights fails those of a pruned window that late picks, and reports whether
// there were any. The messages that the consumer cannot have got to are not to
// blame, so one that kills its worker takes no others to the dead letters.
func (c *Courier) failFlights(con *Consumer, late func(*flight) bool) bool {
	w, reached := &con.window, con.window.prefetch.least
	before := len(w.flights)
	kept := w.flights[:0]
	for _, f := range w.flights {
		if !late(&f) {
			kept = append(kept, f)
			continue
		}
		blamed := f.Span
		if !f.begun {
			blamed.To = min(f.To, f.From+uint64(reached))
			reached -= blamed.Len()
		}
		for _, part := range [...]codec.Span{blamed, {From: blamed.To, To: f.To}} {
			if !part.Empty() {
				c.fail(con, part, 0, part == blamed && !c.closing)
			}
		}
	}
	w.flights = kept
	return len(kept) < before
}
