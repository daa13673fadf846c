package courier

import (
	"github.com/gannetmq/gannet/codec"
	"github.com/gannetmq/gannet/engine/internal/route"
	"github.com/gannetmq/gannet/engine/internal/store"
)

// A message that is removed can be with the members of a durable, with a crew, or among
// claims. Each is found without a look at the other consumers.

// claimant is the place, by its pattern, of a consumer that has had claims.
// Its subscription may have left the broker's routes while it still has some.
type claimant struct {
	routes *route.Namespace[*Consumer]
	member route.Member[*Consumer]
}

func (c *Courier) addClaimant(con *Consumer) {
	if con.claimant != nil {
		return
	}
	table := c.claimPatterns.Table
	place := &claimant{routes: table.Open(con.client.Namespace), member: route.Member[*Consumer]{Subscription: con}}
	table.Add(place.routes, con.pattern, route.Anywhere, &place.member)
	con.claimant = place
}

func (c *Courier) dropClaimant(con *Consumer) {
	if place := con.claimant; place != nil {
		c.claimPatterns.Table.Remove(place.routes, &place.member)
		c.claimPatterns.Table.Close(place.routes)
		con.claimant = nil
	}
}

// concerned returns some consumers, among which are all that may have a removed message.
func (c *Courier) concerned(removal *store.Removal) map[*Consumer]struct{} {
	if removal.Many {
		return c.consumers
	}
	found, work := map[*Consumer]struct{}{}, 0
	add := func(con *Consumer) { found[con], work = struct{}{}, work+1 }
	addMembers := func(pl *pool) {
		for con := range pl.members {
			add(con)
		}
	}
	for _, d := range removal.Bereft {
		if pl := c.durables[d]; pl != nil {
			addMembers(pl)
		}
	}
	for subject := range removal.Subjects {
		addresses := []codec.Address{subject.Address}
		if subject.Dead != nil {
			addresses = append(addresses, deadAddress(subject))
		}
		for _, address := range addresses {
			for con := range c.claimPatterns.All(subject.Space.Name, address) {
				add(con)
			}
			for crew := range c.patterns.All(subject.Space.Name, address) {
				for _, pl := range crew.pools {
					addMembers(pl)
				}
			}
		}
		if work > len(c.consumers) { // the same ones are being found again and again
			return c.consumers
		}
	}
	return found
}

// forget takes removed messages from the consumers.
func (c *Courier) forget(removal *store.Removal) {
	for con := range c.concerned(removal) {
		c.loseClaims(con, &removal.Numbers, removal.Cause)
		for span := range store.Common(&con.window.sent, &removal.Numbers) {
			c.tookBack(con, span)
		}
		if removal.Owed > 0 && con.window.forget(&removal.Numbers, c.now) {
			c.seat(con)
		}
		c.checkDrained(con)
	}
	if removal.Owed > 0 {
		c.unblockAfter(removal)
	}
}

func (c *Courier) unblockAfter(removal *store.Removal) {
	if removal.Many {
		for _, f := range c.feeds {
			c.unblock(f)
		}
		return
	}
	for subject := range removal.Subjects {
		for _, ledger := range [...]*store.Ledger{subject.Queue, subject.Dead} {
			for i := 0; ledger != nil && i < len(ledger.Lanes); i++ {
				c.unblock(c.feeds[ledger.Lanes[i]])
			}
		}
	}
}
