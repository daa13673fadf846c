package courier

import (
	"github.com/gannetmq/gannet/engine/internal/store"
	"github.com/gannetmq/gannet/queue"
)

// drain leaves to others what they can take.
func (c *Courier) drain(con *Consumer) {
	con.draining = true
	c.unseat(&con.queue)
	if pl := con.own.pool; pl != nil && !pl.shared() {
		pl.until = c.state.NextNumber
	}
	c.checkDrained(con)
}

func (c *Courier) checkDrained(con *Consumer) {
	if !con.draining {
		return
	}
	if pl := con.own.pool; pl != nil && !pl.shared() && !con.stopped {
		if con.heldBytes > 0 { // which may yet be revoked
			return
		}
		for f := range pl.tickets {
			if !f.next(pl.until).Empty() || !f.unsearched.Empty() {
				return
			}
		}
	}
	c.pause(con)
	c.tell(con.client, con.subscriber.Drained)
}

func (c *Courier) pause(con *Consumer) {
	con.stopped, con.draining, con.claims = true, false, nil
	c.unseat(&con.own)
	c.unseat(&con.queue)
	c.reseat(con) // out of the lines
}

func (c *Courier) unseat(s *seat) {
	if s.pool != nil {
		s.pool.free.remove(&s.ranked)
	}
}

func (c *Courier) leave(con *Consumer, inGoodOrder bool) {
	if con.left {
		return
	}
	c.pause(con)
	w := &con.window
	if !inGoodOrder {
		w.prune(c.now)
		c.failFlights(con, func(*flight) bool { return true })
	}
	for _, unseen := range [...]*queue.Set{&w.sent, &w.unsent} {
		for span := range unseen.Spans(queue.Everything) {
			for lane, part := range c.owing(con, span) {
				c.giveBack(c.feedOf(lane), part)
			}
		}
	}
	if con.own.pool != nil && con.terms.Observes() && !con.terms.Peek {
		c.replays--
	}
	own := con.own.pool
	c.exit(&con.own)
	c.leaveRetries(own, inGoodOrder)
	c.exit(&con.queue)
	con.left, con.leftInGoodOrder, con.window = true, inGoodOrder, window{}
	c.checkAwaited(con)
	c.dropClaimant(con)
	delete(c.consumers, con)
}

// Quiesce is for a shutdown, once the loops take no more messages. When it
// returns all are answered, and only plain subscriptions get more.
func (c *Courier) Quiesce() {
	c.partition.Flush()
	c.partition.Lock()
	c.closing, c.nextReview = true, 0
	for con := range c.consumers {
		if con.busy() && !con.awaited {
			con.awaited = true
			con.client.awaited.Add(1)
			c.watch(con)
		}
	}
	c.partition.Unlock()
	c.round()
}

// Dismiss tells the plain subscriptions that they lose what they still wait for.
func (c *Courier) Dismiss() {
	c.partition.Lock()
	for con := range c.consumers {
		if !con.terms.Observes() {
			c.reportLoss(con, store.Losses{Dropped: uint64(con.claimed())})
		}
		c.pause(con)
	}
	c.partition.Unlock()
	c.round()
}

func (con *Consumer) busy() bool {
	return !con.left && (con.window.len() > 0 || con.heldBytes > 0 || !con.terms.Observes() && con.claimed() > 0)
}

func (c *Courier) checkAwaited(con *Consumer) {
	if con.awaited && !con.busy() {
		con.awaited = false
		con.client.awaited.Add(-1)
	}
}
