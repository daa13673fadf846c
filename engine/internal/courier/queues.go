package courier

import (
	"github.com/gannetmq/gannet/codec"
	"github.com/gannetmq/gannet/engine/internal/route"
	"github.com/gannetmq/gannet/engine/internal/store"
)

// A subscription gets a seat at the queues only once one matches it. Whichever
// of the two comes second looks for the other.

func (c *Courier) arrive(s Subscriber) {
	namespace, pattern := s.Interest()
	if c.queues[queueKey{namespace, string(pattern)}] != nil {
		c.enlist(s.Consumer())
		return
	}
	for range c.state.Space(store.KeyOf(namespace)).Queues(queuePattern(pattern)) {
		c.enlist(s.Consumer())
		return
	}
}

// findWorkers links a lane to those who can take from it, if any.
func (c *Courier) findWorkers(lane *store.Lane) {
	c.hasQueues.Store(true)
	namespace, address := lane.Ledger.Space.Name, lane.Ledger.Subject.Address
	if lane.Ledger.Dead {
		address = codec.AppendSubject(nil, codec.DeadPrefix+address.String())
	}
	for _, s := range c.find(namespace, address, c.mayLackSeat) {
		if _, pattern := s.Interest(); codec.IsDead(pattern.Subject()) == lane.Ledger.Dead {
			c.enlist(s.Consumer())
		}
	}
	for pl := range c.patterns.All(namespace, address) {
		if codec.IsDead(codec.Address(pl.key.pattern).Subject()) == lane.Ledger.Dead {
			pl.complete = true
			c.link(pl, c.feedOf(lane))
		}
	}
}

func (c *Courier) mayLackSeat(s Subscriber) bool {
	namespace, pattern := s.Interest()
	pl := c.queues[queueKey{namespace, string(pattern)}]
	return pl == nil || !pl.complete
}

func anyone(Subscriber) bool { return true }

// find returns the subscriptions that match a subject, which are good until the next call.
func (c *Courier) find(namespace route.Name, subject codec.Address, wanted func(Subscriber) bool) []Subscriber {
	c.found = c.config.Find(emptied(c.found), namespace, subject, wanted)
	return c.found
}

// enlist gives a consumer, which may be nil, a seat at the queues if it takes from them.
func (c *Courier) enlist(con *Consumer) {
	if con == nil || con.queue.pool != nil || con.terms.Observes() || con.stopped || con.draining {
		return
	}
	key := queueKey{con.client.Namespace, string(con.pattern)}
	pl := c.queues[key]
	if pl == nil {
		pl = newPool()
		pl.key, pl.routes, pl.member.Subscription, c.queues[key] = key, c.patterns.Table.Open(key.namespace), pl, pl
		c.patterns.Table.Add(pl.routes, con.pattern, route.Anywhere, &pl.member)
		for ledger := range c.state.Space(con.client.space).Queues(queuePattern(con.pattern)) {
			for _, lane := range ledger.Lanes {
				if lane.Owed.Len() > 0 {
					c.link(pl, c.feedOf(lane))
				} else if f := c.feeds[lane]; f != nil {
					f.linked = false // until it grows
				}
			}
		}
	}
	c.enter(pl, &con.queue)
}
