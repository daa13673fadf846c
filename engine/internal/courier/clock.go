package courier

import (
	"slices"
	"time"

	"github.com/gannetmq/gannet/queue"
)

const (
	// An ack timeout is noticed within a tenth of it, and within these bounds.
	leastReviewTime = 5 * time.Millisecond
	mostReviewTime  = 250 * time.Millisecond
	// sweepTime is how often idle durables and long leases are looked for.
	sweepTime = 500 * time.Millisecond
	// durablePause is, for each durable, the least time between two looks at all of them.
	durablePause = 5 * time.Microsecond
)

func (c *Courier) watch(con *Consumer) {
	if !con.watched {
		con.watched, c.watched = true, append(c.watched, con)
	}
}

// keepTime does what the passing of time calls for.
func (c *Courier) keepTime() {
	c.endDelays()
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
		c.reviewBudget()
	}
	if c.now >= c.nextSweep {
		c.nextSweep = c.now + sweepTime
		if c.trimLeases(); c.now >= c.nextDurables {
			c.nextDurables = c.now + time.Duration(c.state.DurableCount())*durablePause
			c.sweepDurables()
		}
	}
}

func (c *Courier) setTimer() {
	at := c.nextSweep
	if len(c.watched)+len(c.barred) > 0 {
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
	if c.checkAwaited(con); cl.session != nil && cl.session == con.durable() { // which takes from no queue
		return
	}
	if con.restsUntil != 0 && c.now >= con.restsUntil {
		con.restsUntil = 0
		c.seat(con)
	} else if con.terms.Ordered || cl.isLink {
		c.seat(con)
	}
	// What waits behind other messages of its connection is not late while those are being read.
	consumed, readAt := cl.consumed.Load(), queue.Time(cl.readAt.Load())
	stalled := w.unsent.Len() > 0 && c.now-max(w.unsentAt, w.progressAt, readAt) >= timeout
	if stalled {
		w.unsentAt = c.now
		c.revoke(con)
	}
	w.prune(c.now)
	if c.failFlights(con, func(f *flight) bool {
		if !f.begun {
			if f.since = max(f.since, w.progressAt); f.position > consumed {
				f.since = max(f.since, readAt)
			}
		}
		late := c.now-f.since >= timeout && !con.isPatient(f.From)
		if stalled = stalled || late && !f.begun; late {
			c.tookBack(con, f.Span)
		}
		return late
	}) {
		c.tallyTimeout(con)
		c.sendBack(con)
	}
	if stalled {
		w.prefetch.reset()
		con.restsUntil = c.now + timeout
	}
}

// failFlights fails those of a pruned window that late picks, and reports whether
// there were any. A message that the consumer may never have got to is not to
// blame, so one that kills its worker takes no others to the dead letters. Once it
// has failed too often it is handed out alone, which settles the question.
func (c *Courier) failFlights(con *Consumer, late func(*flight) bool) bool {
	w := &con.window
	before, alone := len(w.flights), w.sent.Len() == 1
	kept := w.flights[:0]
	for i := range w.flights {
		if f := &w.flights[i]; late(f) {
			toBlame := (f.begun || alone) && !c.closing && !con.lost
			c.fail(con, f.Span, func(from *feed, failures uint32) time.Duration {
				if toBlame && from.stored.Queued && failures > 2 { // it seems to kill its workers, who then get to the others
					return backOff(from, failures)
				}
				return 0
			}, toBlame)
		} else {
			kept = append(kept, *f)
		}
	}
	w.flights = kept
	return len(kept) < before
}
