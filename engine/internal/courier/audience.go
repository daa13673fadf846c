package courier

import (
	"github.com/gannetmq/gannet/engine/internal/store"
	"github.com/gannetmq/gannet/queue"
)

// audience is the courier as its partition sees it.
type audience Courier

func (a *audience) Gather() {
	c := (*Courier)(a)
	c.handleRequests()
	c.wakeIfDue()
}

func (a *audience) Applied(fx *store.Effects) {
	c := (*Courier)(a)
	if c.isDeposed() { // all that waits is for the next leader to answer
		return
	}
	c.readClock()
	for _, lane := range fx.Grown {
		c.grow(lane)
	}
	for _, moved := range fx.Moved {
		if f := c.feeds[moved.To]; f != nil {
			c.giveBack(f, moved.Span)
		}
	}
	for _, lane := range fx.Gone {
		c.dropFeed(lane)
	}
	for i := range fx.Removals {
		c.forget(&fx.Removals[i])
	}
	for _, d := range fx.Bereft {
		if pl := c.durables[d]; pl != nil && len(pl.members) > 0 {
			c.mark(pl)
		}
	}
	for i := range fx.Runs {
		c.claimRun(&fx.Runs[i])
	}
	c.resume()
	c.wakeIfDue()
}

func (c *Courier) grow(lane *store.Lane) {
	if f := c.feeds[lane]; f == nil || !f.linked {
		if d := lane.Ledger.Durable; d == nil {
			c.findWorkers(lane)
		} else if pl := c.durables[d]; pl != nil {
			c.link(pl, c.feedOf(lane))
		}
	}
	if f := c.feeds[lane]; f != nil {
		f.linked = true
		c.offer(f)
	}
}

func (a *audience) Answered() { (*Courier)(a).ringPorts() }

func (a *audience) Claims() (claims []*queue.Set) {
	for con := range a.consumers {
		for _, f := range con.claims {
			if f.ready.Len() > 0 {
				claims = append(claims, &f.ready)
			}
			if !f.unsearched.Empty() {
				claims = append(claims, new(queue.Set))
				claims[len(claims)-1].Add(f.unsearched)
			}
		}
	}
	return claims
}
