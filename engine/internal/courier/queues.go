package courier

import (
	"github.com/gannetmq/gannet/codec"
	"github.com/gannetmq/gannet/engine/internal/route"
	"github.com/gannetmq/gannet/engine/internal/store"
)

// A subscription gets a seat at the queues only once one matches it. Whichever
// of the two comes second looks for the other.

// crew is all who have one pattern at the queues: a pool for each set of rules,
// which is linked only to what those allow, and others for those who are ordered or cannot acknowledge.
type crew struct {
	crewKey
	pools  map[poolKey]*pool
	routes *route.Namespace[*crew]
	member route.Member[*crew]
	// complete says that all with its pattern have been looked for. Later ones arrive by themselves.
	complete bool
}

type poolKey struct {
	// reads is the rules of its members, or nil if they may read all that they match.
	reads   *codec.Filter
	ordered bool
	// heldOnly says that they cannot acknowledge. They get what is held for the first subscriber, and leave the jobs to workers.
	heldOnly bool
}

func (con *Consumer) poolKey() poolKey {
	return poolKey{con.poolRules(), con.terms.Ordered, !con.subscriber.Acknowledges()}
}

type crewKey struct {
	namespace route.Name
	pattern   string
	guarded   bool
}

func (c *Courier) crewOf(s Subscriber) *crew {
	namespace, pattern := s.Interest()
	return c.crews[crewKey{namespace, string(pattern), s.Guarded()}]
}

func (c *Courier) arrive(s Subscriber) {
	if c.crewOf(s) != nil {
		c.enlist(s.Consumer())
		return
	}
	namespace, pattern := s.Interest()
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
		address = deadAddress(lane.Ledger.Subject)
	}
	for _, s := range c.find(namespace, address, c.mayLackSeat) {
		if _, pattern := s.Interest(); codec.IsDead(pattern.Subject()) == lane.Ledger.Dead {
			c.enlist(s.Consumer())
		}
	}
	for crew := range c.patterns.All(namespace, address) {
		if codec.IsDead(codec.Address(crew.pattern).Subject()) != lane.Ledger.Dead {
			continue
		}
		crew.complete = true
		for _, pl := range crew.pools {
			if allowsQueue(pl.reads, lane.Ledger) {
				c.link(pl, c.feedOf(lane))
			}
		}
	}
}

func deadAddress(s *store.Subject) codec.Address {
	return codec.AppendSubject(nil, codec.DeadPrefix+s.Address.String())
}

func (c *Courier) mayLackSeat(s Subscriber) bool {
	crew := c.crewOf(s)
	return crew == nil || !crew.complete
}

func anyone(Subscriber) bool { return true }

// find returns the subscriptions that match a subject, which are good until the next call.
func (c *Courier) find(namespace route.Name, subject codec.Address, wanted func(Subscriber) bool) []Subscriber {
	c.found = c.config.Find(emptied(c.found), namespace, subject, wanted)
	return c.found
}

// enlist gives a consumer, which may be nil, a seat at the queues if it takes from them.
func (c *Courier) enlist(con *Consumer) {
	switch {
	case con == nil || con.terms.Observes() || con.stopped || con.draining:
	case con.queue.pool == nil:
		c.enter(c.poolAtQueues(con), &con.queue)
	default:
		c.changePool(con)
	}
}

// changePool moves a consumer at the queues if its pool is no longer for the likes of it.
func (c *Courier) changePool(con *Consumer) {
	if old := con.queue.pool; old != nil && old.poolKey != con.poolKey() {
		c.unseat(&con.queue)
		c.enter(c.poolAtQueues(con), &con.queue)
		c.dropMember(old, con) // only now, so that no feed which both have is taken for idle
	}
}

// poolAtQueues makes one if need be. The consumer then enters it.
func (c *Courier) poolAtQueues(con *Consumer) *pool {
	key, kind := crewKey{con.client.Namespace, string(con.pattern), con.subscriber.Guarded()}, con.poolKey()
	all := c.crews[key]
	if all == nil {
		all = &crew{crewKey: key, pools: map[poolKey]*pool{}, routes: c.patterns.Table.Open(key.namespace)}
		all.member.Subscription, all.member.Guarded, c.crews[key] = all, key.guarded, all
		c.patterns.Table.Add(all.routes, con.pattern, route.Anywhere, &all.member)
	}
	if pl := all.pools[kind]; pl != nil {
		return pl
	}
	pl := newPool(con.terms.Ordered)
	pl.crew, pl.poolKey, all.pools[kind] = all, kind, pl
	for ledger := range c.state.Space(con.client.space).Queues(queuePattern(con.pattern)) {
		for _, lane := range ledger.Lanes {
			if lane.Owed.Len() > 0 && allowsQueue(pl.reads, ledger) && (!key.guarded || !route.Hides(con.pattern, ledger.Subject.Address)) {
				c.link(pl, c.feedOf(lane))
			} else if f := c.feeds[lane]; f != nil {
				f.linked = false // until it grows
			}
		}
	}
	return pl
}

// disband ends a pool at the queues that has no member left.
func (c *Courier) disband(pl *pool) {
	crew := pl.crew
	if delete(crew.pools, pl.poolKey); len(crew.pools) == 0 {
		c.patterns.Table.Remove(crew.routes, &crew.member)
		c.patterns.Table.Close(crew.routes)
		delete(c.crews, crew.crewKey)
	}
}
