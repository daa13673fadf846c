package courier

import (
	"github.com/gannetmq/gannet/engine/internal/store"
	"github.com/gannetmq/gannet/queue"
)

// Messages are held from when they are handed out until they have left an outbox.
// A client may hold a little, and one message of any size. From a quarter of the
// budget on that little is less, and past the budget large messages wait.
const (
	// clientBytes counts, for each priority, only what is ahead of it, so an urgent message never waits for room.
	clientBytes = 512 << 10
	scarceBytes = 16 << 10
	// reliefBatch is how many of a client's consumers are given a seat again at a time.
	reliefBatch = 64
)

func (c *Courier) budget() int {
	if c.heldBytes > c.config.BudgetBytes/4 {
		return scarceBytes
	}
	return clientBytes
}

// heldFrom returns the bytes that a message of some priority would wait for.
func (cl *Client) heldFrom(priority int) (bytes int) {
	for _, n := range cl.heldBytes[priority:] {
		bytes += n
	}
	return bytes
}

// hold counts what has been handed out.
func (c *Courier) hold(con *Consumer, handed []dispatch) {
	for i := range handed {
		d := &handed[i]
		con.client.heldBytes[d.priority] += d.heldBytes
		if con.heldBytes, c.heldBytes = con.heldBytes+d.heldBytes, c.heldBytes+d.heldBytes; d.stored.Owed {
			con.window.hand(d.Span, c.now)
		}
	}
	if n := len(handed); n > 0 && handed[0].stored.Owed {
		con.window.prefetch.handed(handed[n-1].To-1, con.window.len(), c.now)
		c.watch(con)
	}
	con.servedAt = c.now
}

// release undoes hold.
func (c *Courier) release(con *Consumer, priority, bytes int) {
	cl, wasOver := con.client, c.heldBytes > c.config.BudgetBytes
	cl.heldBytes[priority], con.heldBytes, c.heldBytes = cl.heldBytes[priority]-bytes, con.heldBytes-bytes, c.heldBytes-bytes
	if con.revoking && con.heldBytes == 0 {
		con.revoking = false
		c.sendBack(con)
	}
	if !cl.relieved && cl.hasRoom(c.budget()/2) {
		cl.relieved, c.relieved = true, append(c.relieved, cl)
	}
	for wasOver && c.heldBytes <= c.config.BudgetBytes && len(c.barred) > 0 {
		c.reseat(c.barred.first().value)
	}
}

// starve has a member wait in a line for room for a priority.
func (c *Courier) starve(line *ranking[*Consumer], pl *pool, s *ranked[*Consumer], priority int) {
	pl.free.remove(s)
	if pl.starvedAt == 0 || priority < pl.starvedAt {
		pl.starvedAt = priority
	}
	place, rank := &s.value.starved, rankOf(priority, s.value.turn)
	if line == &c.barred {
		place = &s.value.barred
	}
	if place.at == 0 || rank < place.rank {
		line.put(place, rank)
	}
}

// reseat takes a consumer out of both lines.
func (c *Courier) reseat(con *Consumer) {
	con.client.starved.remove(&con.starved)
	c.barred.remove(&con.barred)
	c.seat(con)
}

// hasRoom reports whether the first in the client's line has less than some bytes ahead of it.
func (cl *Client) hasRoom(bytes int) bool {
	first := cl.starved.first()
	return first != nil && cl.heldFrom(priorityOf(first.rank)) < bytes
}

// relieve seats some consumers of each client that has room again.
func (c *Courier) relieve() {
	kept := c.relieved[:0]
	for _, cl := range c.relieved {
		for n := 0; n < reliefBatch && cl.hasRoom(c.budget()); n++ {
			c.reseat(cl.starved.first().value)
		}
		if cl.relieved = cl.hasRoom(c.budget()); cl.relieved {
			kept = append(kept, cl)
		}
	}
	clear(c.relieved[len(kept):])
	c.relieved = kept
}

// reviewBudget takes back what stalled clients hold, while others wait for that.
func (c *Courier) reviewBudget() {
	if len(c.barred) == 0 {
		return
	}
	for con := range c.consumers {
		if c.now-max(con.servedAt, queue.Time(con.client.readAt.Load())) >= c.config.StallLimit {
			c.revoke(con)
		}
	}
}

// revoke has a consumer's unsent messages come back. It gets no others meanwhile, which would overtake them.
func (c *Courier) revoke(con *Consumer) {
	if con.heldBytes > 0 && !con.revoking {
		con.revoking = true
		c.tell(con.client, con.subscriber.Revoke)
	}
}

func (c *Courier) retire(r *Request) {
	con := r.Consumer
	switch r.Fate {
	case Sent:
		con.window.send(r.Span, r.Priority, r.Position, c.now)
	case Unclaimed, UnclaimedValue:
		c.reclaim(con, r)
	case Unsent:
		for unsent := range store.Parts(&con.window.unsent, r.Span) {
			con.window.unsent.Remove(unsent)
			for lane, part := range c.owing(con, unsent) {
				c.giveBack(c.feedOf(lane), part)
			}
			c.seat(con)
		}
	}
	c.release(con, r.Priority, r.Count)
	c.checkDrained(con)
}

// reclaim gives a consumer its claims back, as far as they are still stored.
func (c *Courier) reclaim(con *Consumer, r *Request) {
	lost := store.Losses{Dropped: uint64(r.Span.Len())}
	if !con.stopped {
		f := c.claimsOf(con, r.Priority, r.Fate == UnclaimedValue)
		for row := range c.state.Rows(r.Span) {
			f.ready.Add(row.Span())
			lost.Dropped--
		}
		c.offer(f)
	}
	c.reportLoss(con, lost)
}
