package courier

import (
	"cmp"
	"slices"
	"time"

	"github.com/gannetmq/gannet/codec"
	"github.com/gannetmq/gannet/engine/internal/catalog"
	"github.com/gannetmq/gannet/engine/internal/store"
)

const (
	maxDurables = 1_000_000
	// returnTime is how long after a start the members of durables have to come back, at most.
	returnTime = time.Minute
)

func (c *Courier) poolOf(d *store.Durable) *pool {
	pl := c.durables[d]
	if pl == nil {
		pl = newPool(false)
		pl.durable, pl.marked, pl.failures, c.durables[d] = d, d.Mark, d.Failures, pl
		for _, lane := range d.Lanes {
			c.link(pl, c.feedOf(lane))
		}
	}
	return pl
}

// durable returns nil for one that is being removed, too.
func (c *Courier) durable(cl *Client, name string) *store.Durable {
	d := c.state.Durable(cl.space, []byte(name))
	if pl := c.durables[d]; pl != nil && pl.removing || d != nil && c.isOrphan(d) {
		return nil
	}
	return d
}

func (c *Courier) membersOf(d *store.Durable) int {
	if pl := c.durables[d]; pl != nil {
		return len(pl.members)
	}
	return 0
}

// putDurable makes or changes a durable, and calls done with the refusal, if any.
func (c *Courier) putDurable(cl *Client, config *codec.Durable, admin bool, done func(error)) {
	switch d := c.durable(cl, config.Name); {
	case config.RetryCount != nil || d != nil && d.RetryCount != nil:
		done(codec.Errorf(codec.CodeUnsupported, "a subscription with a retry count is made by subscribing, and cannot be changed"))
	case d == nil: // another user may be making it too, so whose it is shows only after the commit
		c.makeDurable(cl, config, func() { c.putDurable(cl, config, admin, done) }, done)
	case !admin && !c.owns(cl, d):
		done(notYours(d))
	case d.Shared != config.Shared && c.membersOf(d) > 0:
		done(codec.Errorf(codec.CodeInUse, "whether the durable subscription %q is shared cannot change while it has a member", d.Name))
	case d.Shared == config.Shared && d.Expiry == config.Expiry && slices.Equal(d.Filters, config.Filters):
		done(nil)
	default:
		c.logDurable(cl, config, false, done)
	}
}

// makeDurable calls then when it is worth looking for the durable again, or else refuse.
func (c *Courier) makeDurable(cl *Client, config *codec.Durable, then func(), refuse func(error)) {
	if c.config.Catalog.IsRemoved(string(cl.user)) {
		refuse(catalog.NotFound(cl.Session.Name))
		return
	}
	c.removeIfOrphan(c.state.Durable(cl.space, []byte(config.Name)))
	if refusal := c.checkRoom(cl, 1); refusal != nil {
		refuse(refusal)
		return
	}
	if c.checkRoom(cl, c.making+1) != nil { // it depends on whose those are
		c.whenTried(nil, then)
		return
	}
	c.making++
	c.copyRules(c.state.User(cl.user))
	c.logDurable(cl, config, true, func(refusal error) {
		if c.making--; refusal != nil {
			refuse(refusal)
		} else {
			then()
		}
	})
}

// checkRoom reports whether a client may not make so many more durables.
func (c *Courier) checkRoom(cl *Client, more int) error {
	if c.state.DurableCount()+more > maxDurables {
		return codec.Errorf(codec.CodeTooManySubscriptions, "a broker may have %d durable ones", maxDurables)
	}
	inSpace := more
	if space := c.state.Space(cl.space); space != nil {
		inSpace += len(space.Durables)
	}
	return cl.Session.CheckSubscriptions("durable ones", int64(c.state.User(cl.user).Durables+more), int64(inSpace))
}

func (c *Courier) logDurable(cl *Client, config *codec.Durable, onlyNew bool, done func(error)) {
	config.Expiry = (config.Expiry + time.Millisecond - 1).Truncate(time.Millisecond)
	c.whenTried(store.AppendPutDurable(nil, cl.space, config, string(cl.user), onlyNew, time.Now().UnixMilli()), func() { done(c.outcome()) })
}

// mark logs whether a durable has a member, and tells one what the durable has lost.
func (c *Courier) mark(pl *pool) {
	d, mark := pl.durable, store.Mark{IdleSince: time.Now().UnixMilli(), Told: pl.marked.Told, Failures: pl.failures}
	if pl.isSpared() {
		mark.IdleSince = pl.marked.IdleSince
	}
	for con := range pl.members {
		if pl.exhaustion() != nil || c.isForsaken(con) {
			break
		}
		if mark.IdleSince = 0; !con.stopped {
			c.reportLoss(con, store.Losses{Dropped: d.Lost.Dropped - mark.Told.Dropped, Expired: d.Lost.Expired - mark.Told.Expired})
			mark.Told = d.Lost
			break
		}
	}
	if mark != pl.marked {
		pl.marked, c.note = mark, store.AppendMarkDurable(c.note[:0], d, mark)
		c.partition.Note(c.note)
	}
}

// removeDurable removes one that has no member, and calls done with the refusal, if any.
func (c *Courier) removeDurable(d *store.Durable, done func(error)) {
	c.poolOf(d).removing = true
	c.whenTried(store.AppendRemoveDurable(nil, d), func() { done(c.outcome()) })
}

// sweepDurables removes those that have been idle too long or have lost their owner, and forgets those that are gone.
func (c *Courier) sweepDurables() {
	now := time.Now()
	if !c.markedAway {
		if now.Sub(c.started) < Grace {
			return
		}
		c.markAway()
	}
	for d := range c.state.Durables() {
		if !c.closing && c.removeIfOrphan(d) {
			continue
		}
		hasWill := d.Session != nil && d.Session.Will.ID != 0 // which is yet to be published
		if hasWill && c.config.Cluster != nil {
			c.executeIfDue(d)
		}
		if !c.closing && !hasWill && now.Sub(c.started) >= min(d.Expiry, returnTime) && c.hasExpired(d, now) {
			if !endsAtOnce(d) || d.Len() > 0 {
				c.config.Logger.Info("removing an idle durable subscription", "name", d.Name, "owed", d.Len())
			}
			c.removeDurable(d, func(error) {})
		}
	}
	for d, pl := range c.durables {
		if c.endGrace(pl, now); pl.removing && d.Space.Durables[d.Name] != d {
			delete(c.durables, d)
		}
	}
}

func (c *Courier) isInUse(d *store.Durable) bool {
	pl := c.durables[d]
	return pl != nil && (pl.opening || len(pl.members) > 0)
}

// endsAtOnce reports whether a durable stands for one of MQTT's that has no expiry to wait for.
func endsAtOnce(d *store.Durable) bool {
	return d.Expiry == time.Millisecond && store.IsForMQTT(d.Name)
}

// hasExpired reports whether a durable that is not being removed has been idle too long.
func (c *Courier) hasExpired(d *store.Durable, now time.Time) bool {
	if d.Expiry == 0 || c.isInUse(d) || d.IsHeld() || c.isSpared(d) {
		return false
	}
	idleSince := d.IdleSince
	if pl := c.durables[d]; pl != nil {
		if idleSince = pl.marked.IdleSince; pl.removing {
			return false
		}
	}
	// One that had a member when the broker crashed has been idle since the start.
	return endsAtOnce(d) || now.Sub(time.UnixMilli(cmp.Or(idleSince, c.started.UnixMilli()))) >= d.Expiry
}
