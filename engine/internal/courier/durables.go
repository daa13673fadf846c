package courier

import (
	"cmp"
	"slices"
	"time"

	"github.com/gannetmq/gannet/codec"
	"github.com/gannetmq/gannet/engine/internal/store"
)

const (
	maxDurables = 1_000_000
	// returnTime is how long after a start the members of durables have to come back, at most.
	returnTime = time.Minute
)

var errReplaced = codec.Errorf(codec.CodeReplaced, "the client has taken its durable subscription over on a newer connection")

func (c *Courier) poolOf(d *store.Durable) *pool {
	pl := c.durables[d]
	if pl == nil {
		pl = newPool()
		pl.durable, pl.idleSince, pl.told, c.durables[d] = d, d.IdleSince, d.Told, pl
		for _, lane := range d.Lanes {
			c.link(pl, c.feedOf(lane))
		}
	}
	return pl
}

// durable returns nil for one that is being removed, too.
func (c *Courier) durable(cl *Client, name string) *store.Durable {
	d := c.state.Durable(cl.space, []byte(name))
	if pl := c.durables[d]; pl != nil && pl.removing {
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
func (c *Courier) putDurable(cl *Client, config *codec.Durable, onlyNew bool, done func(error)) {
	switch d := c.durable(cl, config.Name); {
	case d == nil && c.state.DurableCount() >= maxDurables:
		done(codec.Errorf(codec.CodeTooManySubscriptions, "a broker may have %d durable ones", maxDurables))
	case d != nil && d.Shared != config.Shared && c.membersOf(d) > 0:
		done(codec.Errorf(codec.CodeInUse, "whether the durable subscription %q is shared cannot change while it has a member", d.Name))
	default:
		config.Expiry = (config.Expiry + time.Millisecond - 1).Truncate(time.Millisecond)
		c.whenTried(store.AppendPutDurable(nil, cl.space, config, "", onlyNew, time.Now().UnixMilli()), func() { done(c.outcome()) })
	}
}

func (c *Courier) joinDurable(con *Consumer, token uint32) {
	joined := func(refusal error) {
		if refusal != nil {
			c.leave(con, true)
		}
		c.tell(con.client, func() { con.subscriber.Joined(token, refusal) })
	}
	t := &con.terms
	d := c.durable(con.client, t.Durable)
	switch {
	case con.left:
		joined(nil)
	case d == nil:
		config := codec.Durable{Name: t.Durable, Filters: []string{con.pattern.String()}, Shared: t.Shared, Expiry: t.Expiry, From: t.From}
		c.putDurable(con.client, &config, true, func(refusal error) {
			if refusal != nil {
				joined(refusal)
			} else {
				c.joinDurable(con, token)
			}
		})
	default:
		pl := c.poolOf(d)
		refusal := cmp.Or(checkTerms(con, d), c.makeWay(con, pl))
		if joined(refusal); refusal == nil {
			c.enter(pl, &con.own)
			c.mark(pl)
		}
	}
}

func checkTerms(con *Consumer, d *store.Durable) error {
	switch {
	case !slices.Contains(d.Filters, con.pattern.String()):
		return codec.Errorf(codec.CodeConflict, "the durable subscription %q is for %q, not for %q", d.Name, d.Filters, con.pattern)
	case d.Shared && !con.terms.Shared:
		return codec.Errorf(codec.CodeConflict, "the durable subscription %q is shared, and must be joined as such", d.Name)
	case !d.Shared && con.terms.Shared:
		return codec.Errorf(codec.CodeConflict, "the durable subscription %q is not shared", d.Name)
	}
	return nil
}

// makeWay lets a client take an exclusive durable over from an older connection of its own.
func (c *Courier) makeWay(con *Consumer, pl *pool) error {
	if pl.durable.Shared || checkTerms(con, pl.durable) != nil {
		return nil
	}
	for member := range pl.members {
		old, young := member.client, con.client
		if old.Instance != young.Instance || old.Instance == (codec.Instance{}) || int32(young.Connection-old.Connection) <= 0 {
			return codec.Errorf(codec.CodeInUse, "the durable subscription %q has a member, on connection %d", pl.durable.Name, old.Connection)
		}
		member.window.assumeSent(c.now) // its loop may be sending them at this moment
		c.leave(member, false)
		c.tell(old, func() { old.peer.Warn(errReplaced) })
	}
	return nil
}

// mark logs whether a durable has a member, and tells one what the durable has lost.
func (c *Courier) mark(pl *pool) {
	d, idleSince, told := pl.durable, time.Now().UnixMilli(), pl.told
	for con := range pl.members {
		if idleSince = 0; !con.stopped {
			c.reportLoss(con, store.Losses{Dropped: d.Lost.Dropped - told.Dropped, Expired: d.Lost.Expired - told.Expired})
			told = d.Lost
			break
		}
	}
	if idleSince != pl.idleSince || told != pl.told {
		pl.idleSince, pl.told = idleSince, told
		c.note = store.AppendMarkDurable(c.note[:0], d, idleSince, told)
		c.partition.Note(c.note)
	}
}

// removeDurable removes one that has no member, and calls done with the refusal, if any.
func (c *Courier) removeDurable(d *store.Durable, done func(error)) {
	c.poolOf(d).removing = true
	c.whenTried(store.AppendRemoveDurable(nil, d), func() { done(c.outcome()) })
}

// sweepDurables removes those that have been idle too long, and forgets those that are gone.
func (c *Courier) sweepDurables() {
	now := time.Now()
	for d := range c.state.Durables() {
		if d.Expiry == 0 || now.Sub(c.started) < min(d.Expiry, returnTime) {
			continue
		}
		idleSince := d.IdleSince
		if pl := c.durables[d]; pl != nil {
			if idleSince = pl.idleSince; pl.removing || len(pl.members) > 0 {
				continue
			}
		}
		// One that had a member when the broker crashed has been idle since the start.
		if now.Sub(time.UnixMilli(cmp.Or(idleSince, c.started.UnixMilli()))) >= d.Expiry {
			c.config.Logger.Info("removing an idle durable subscription", "name", d.Name, "owed", d.Len())
			c.removeDurable(d, func(error) {})
		}
	}
	for d, pl := range c.durables {
		if pl.removing && d.Space.Durables[d.Name] != d {
			delete(c.durables, d)
		}
	}
}
