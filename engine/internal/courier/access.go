package courier

import (
	"slices"

	"github.com/gannetmq/gannet/codec"
	"github.com/gannetmq/gannet/engine/internal/store"
)

// A queue is linked only to the workers who may read it, so its messages wait for
// one of those. A message that a durable or a plain subscription may not read is
// passed over when its turn comes.

func (cl *Client) reads() *codec.Filter { return cl.Session.Grant().Reads }

func allowsQueue(reads *codec.Filter, l *store.Ledger) bool {
	return allows(reads, l.Subject, l.Dead)
}

func allows(reads *codec.Filter, subject *store.Subject, dead bool) bool {
	if dead {
		return reads.AllowsDead(subject.Address)
	}
	return reads.Allows(subject.Address)
}

// mayHaveHad keeps a consumer from acknowledging a queue's messages that it could never be sent.
func (con *Consumer) mayHaveHad(l *store.Ledger) bool {
	return allows(con.reads, l.Subject, codec.IsDead(con.pattern.Subject()))
}

// forbids reports whether a consumer may not read a message of a feed.
func (c *Courier) forbids(con *Consumer, f *feed, row store.Row) bool {
	return !con.reads.AllowsAll() && !allows(con.reads, c.state.Subject(row), f.stored.Dead)
}

// passOver ends what a durable is owed of the messages that it was not handed.
func (c *Courier) passOver(d *store.Durable) {
	if d != nil && len(c.forbidden) > 0 {
		c.note = store.AppendAck(c.note[:0], d.Space.Key, d.Name, c.forbidden)
		c.partition.Note(c.note)
	}
	c.forbidden = c.forbidden[:0]
}

// ReviewAccess follows a change to the accounts. Once it has returned and a loop has
// called Receive, that loop sends no persistent message that was chosen by older rules.
func (c *Courier) ReviewAccess() {
	c.partition.Lock()
	for con := range c.consumers {
		c.reviewRules(con)
	}
	c.partition.Unlock()
	c.round()
}

// reviewRules puts the newest rules in force for a consumer. One that may read
// nothing is about to be ended by its loop, and its durable keeps what it is owed.
func (c *Courier) reviewRules(con *Consumer) {
	reads := con.client.reads()
	if reads != con.reads {
		con.reads, con.shutOut = reads, reads.Reach(con.pattern) == codec.Nothing
		c.revoke(con)
		c.seat(con)
	}
	if pl := con.queue.pool; pl != nil && pl.reads != reads {
		c.relink(pl, reads)
	}
}

func notYours(d *store.Durable) error {
	return codec.Errorf(codec.CodeForbidden, "the durable subscription %q belongs to another user", d.Name)
}

func (c *Courier) owns(cl *Client, d *store.Durable) bool {
	return c.config.Owner(d.Owner) == cl.Session.Name
}

// checkFilters refuses a durable with a filter under which its maker may read nothing.
func checkFilters(cl *Client, filters []string) error {
	for _, filter := range filters {
		if pattern := codec.AppendSubject(nil, filter); cl.reads().Reach(pattern) == codec.Nothing {
			return codec.Forbidden(cl.Session.Name, "read", pattern)
		}
	}
	return nil
}

func (a *audience) Hears(space store.SpaceKey, subject codec.Address) bool {
	return slices.ContainsFunc((*Courier)(a).find(space.Name(), subject, anyone), func(s Subscriber) bool { return s.MayRead(subject) })
}

// OwedByUser returns the bytes of the messages that a user has published and that are still owed.
func (c *Courier) OwedByUser(storedName string) int64 {
	c.partition.Lock()
	defer c.partition.Unlock()
	return c.state.User([]byte(storedName)).OwedBytes
}

// OwedByNamespace returns the same for each namespace that has any.
func (c *Courier) OwedByNamespace() map[codec.Namespace]int64 {
	c.partition.Lock()
	defer c.partition.Unlock()
	owed := map[codec.Namespace]int64{}
	for space := range c.state.Spaces() {
		if space.OwedBytes > 0 {
			owed[space.Name] = space.OwedBytes
		}
	}
	return owed
}
