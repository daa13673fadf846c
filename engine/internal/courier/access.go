package courier

import (
	"cmp"
	"slices"

	"github.com/gannetmq/gannet/codec"
	"github.com/gannetmq/gannet/engine/internal/catalog"
	"github.com/gannetmq/gannet/engine/internal/store"
)

// A queue is linked only to the workers who may read it, so its messages wait for
// one of those. The store has a copy of the rules of those who own durables, and owes
// these nothing forbidden. What was owed or claimed under earlier rules, and what
// a replay finds, is passed over when its turn comes.

func (cl *Client) reads() *codec.Filter { return cl.Session.Grant().Reads }

// allowsQueue takes nil for the rules of those who may read all that they match.
func allowsQueue(reads *codec.Filter, l *store.Ledger) bool {
	return reads == nil || allows(reads, l.Subject, l.Dead)
}

func allows(reads *codec.Filter, subject *store.Subject, dead bool) bool {
	return reads.AllowsStored(subject.Address, subject.Original(), dead)
}

// forbids reports whether a consumer may not read a message of a feed.
func (c *Courier) forbids(con *Consumer, f *feed, row store.Row) bool {
	return !con.reads.AllowsAll() && !allows(con.reads, c.state.Subject(row), f.stored.Dead)
}

// passOver makes a loss of what a durable is owed of the messages that it was not handed.
func (c *Courier) passOver(d *store.Durable) {
	if d != nil && len(c.forbidden) > 0 {
		count := 0
		for _, span := range c.forbidden {
			count += span.Len()
		}
		c.config.Logger.Warn("dropped messages that a durable was owed, and its owner may no longer read", "durable", d.Name, "user", d.Owner, "count", count)
		c.note = store.AppendWithhold(c.note[:0], d, c.forbidden)
		c.partition.NoteNow(c.note)
	}
	c.forbidden = c.forbidden[:0]
}

// ReviewAccess follows a change to the accounts. Once it has returned and a loop has
// called Receive, that loop sends no persistent message that was chosen by older rules.
func (c *Courier) ReviewAccess() {
	c.partition.Lock()
	c.copyAllRules()
	for con := range c.consumers {
		c.reviewRules(con)
	}
	c.partition.Unlock()
	c.round()
}

// reviewRules puts the newest rules in force for a consumer. One that may read
// nothing is about to be ended by its loop, and its durable keeps what it is owed.
func (c *Courier) reviewRules(con *Consumer) {
	if con.client.reads() == con.reads {
		return
	}
	con.takeRules()
	c.revoke(con)
	c.changePool(con)
	c.seat(con)
}

func (con *Consumer) takeRules() {
	con.reads = con.client.reads()
	con.reach = con.reads.Reach(con.pattern)
}

// poolRules returns nil for all who may read all that the pattern matches, wherever it comes from, so that they share a pool.
func (con *Consumer) poolRules() *codec.Filter {
	if con.reach == codec.Everything && !con.reads.HasDenials() {
		return nil
	}
	return con.reads
}

func (c *Courier) copyAllRules() {
	for user := range c.state.Users() {
		if user.Name != catalog.LinkUser && (user.Durables > 0 || c.copied[user.Name] != nil) {
			c.copyRules(user)
		}
	}
}

// copyRules brings the store up to date before it applies another message.
func (c *Courier) copyRules(user store.User) {
	reads := codec.NoFilter
	if a := c.config.Catalog.Owner(user.Name); a != nil {
		reads = a.Grant().Reads
	}
	if old := cmp.Or(c.copied[user.Name], user.Reads); old != reads && !old.Rules().Equal(reads.Rules()) {
		c.partition.Note(store.AppendRules(nil, user.Name, reads.Rules()))
	}
	c.copied[user.Name] = reads
}

func notYours(d *store.Durable) error {
	return codec.Errorf(codec.CodeForbidden, "the durable subscription %q belongs to another user", d.Name)
}

func (c *Courier) owns(cl *Client, d *store.Durable) bool {
	return c.config.Catalog.Owns(cl.Session.Account, d.Owner)
}

// isOrphan reports whether a durable has lost its owner, and the last member that this had.
// It then counts as gone. The sweep removes it, unless its name is needed sooner.
func (c *Courier) isOrphan(d *store.Durable) bool {
	return c.config.Catalog.IsRemoved(d.Owner) && !c.isInUse(d)
}

// removeIfOrphan takes nil too.
func (c *Courier) removeIfOrphan(d *store.Durable) (isOrphan bool) {
	if isOrphan = d != nil && c.isOrphan(d); isOrphan && !c.poolOf(d).removing {
		c.config.Logger.Info("removing a durable subscription with its user", "name", d.Name, "user", c.config.Catalog.OwnerName(d.Owner), "owed", d.Len())
		c.removeDurable(d, func(error) {})
	}
	return isOrphan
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
	return slices.ContainsFunc((*Courier)(a).find(space.Name(), subject, anyone), func(s Subscriber) bool { return !s.IsTail() && s.MayRead(subject, nil) })
}
