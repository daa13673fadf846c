package courier

import (
	"cmp"
	"slices"
	"time"

	"github.com/gannetmq/gannet/codec"
	"github.com/gannetmq/gannet/engine/internal/store"
)

var errReplaced = codec.Errorf(codec.CodeReplaced, "the client has taken its durable subscription over on a newer connection")

// joinDurable waits for a commit before it joins one that has a retry count, unless it has waited. That then
// keeps nothing of the time without this member.
func (c *Courier) joinDurable(con *Consumer, token uint32, waited bool) {
	joined := func(refusal error) {
		if refusal != nil {
			c.leave(con, true)
		}
		c.tell(con.client, func() { con.subscriber.Joined(token, refusal) })
	}
	t := &con.terms
	d := c.durable(con.client, t.Durable)
	con.joining.Found = con.joining.Found || d != nil && !waited
	switch refusal := checkOrigin(con.client, t.Durable); {
	case refusal != nil:
		joined(refusal)
	case con.left:
		if joined(nil); d != nil && con.leftInGoodOrder && c.membersOf(d) == 0 && c.owns(con.client, d) {
			c.leaveRetries(c.poolOf(d), true)
		}
	case d == nil:
		config := codec.Durable{Name: t.Durable, Filters: con.joining.Filters, Shared: t.Shared, Expiry: t.Expiry, From: t.From}
		if t.Retries {
			config.RetryCount = &t.RetryCount
		}
		c.makeDurable(con.client, &config, func() { c.joinDurable(con, token, true) }, joined)
	case !c.owns(con.client, d):
		joined(notYours(d))
	case con.client.MQTT && !waited && c.hasExpired(d, time.Now()):
		c.removeDurable(d, func(error) { c.joinDurable(con, token, true) })
	default:
		pl := c.poolOf(d)
		switch refusal := cmp.Or(checkTerms(con, d), c.makeWay(con, pl)); {
		case refusal != nil:
			joined(refusal)
		case pl.exhaustion() != nil:
			c.leaveRetries(pl, true)
			joined(pl.exhaustion())
		case pl.hasRetries() && !waited:
			c.whenTried(nil, func() { c.joinDurable(con, token, true) })
		default:
			joined(nil)
			pl.ordered, pl.keepsOrder = t.Ordered, t.Ordered || con.client.isLink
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
	case (d.RetryCount != nil) != con.terms.Retries:
		return codec.Errorf(codec.CodeConflict, "the durable subscription %q must be joined as it was made, with or without a retry count", d.Name)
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
		if old.Instance != young.Instance || old.Instance == (codec.Instance{}) || !young.isYounger(old) {
			return codec.Errorf(codec.CodeInUse, "the durable subscription %q has a member, on connection %d", pl.durable.Name, old.Connection)
		}
		member.window.assumeSent(c.now) // its loop may be sending them at this moment
		c.leave(member, false)
		c.tell(old, func() { old.peer.Warn(errReplaced) })
	}
	return nil
}
