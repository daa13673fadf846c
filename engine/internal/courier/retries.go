package courier

import (
	"math"

	"github.com/gannetmq/gannet/codec"
	"github.com/gannetmq/gannet/engine/internal/store"
)

// A subscription with a retry count is a durable that keeps nothing while it has no
// member. Its pool counts the failures. One that has had too many stays until its
// client has heard so. In a cluster only the partition that is its home counts.

func (pl *pool) hasRetries() bool {
	return pl != nil && pl.durable != nil && pl.durable.RetryCount != nil
}

// exhaustion returns why the pool's subscription has ended, or nil.
func (pl *pool) exhaustion() error {
	if !pl.hasRetries() {
		return nil
	}
	return codec.CheckRetries(pl.failures, *pl.durable.RetryCount)
}

func (c *Courier) countsFailures(pl *pool) bool {
	return pl.hasRetries() && c.state.Owns([]byte(pl.durable.Name))
}

// isForsaken is all that the other partitions learn of an exhaustion: the member has stopped.
func (c *Courier) isForsaken(con *Consumer) bool {
	return con.stopped && con.own.pool.hasRetries() && !c.countsFailures(con.own.pool)
}

// TimedOut counts a failure that the loop has seen.
func (con *Consumer) TimedOut() { con.ask(Request{Kind: ToTimeOut}) }

// tallyTimeout counts one for all that times out together, persistent or not.
func (c *Courier) tallyTimeout(con *Consumer) {
	if con.timedOutAt == 0 || c.now-con.timedOutAt >= c.config.AckTimeout*3/4 {
		con.timedOutAt = c.now
		if c.tally(con, codec.Failed, 1); con.own.pool.hasRetries() && !c.countsFailures(con.own.pool) {
			c.tell(con.client, func() { c.config.Cluster.TimedOut(con.subscriber) })
		}
	}
}

// tally counts a verdict on some messages, if the consumer has a retry count.
func (c *Courier) tally(con *Consumer, verdict codec.Verdict, count int) {
	pl := con.own.pool
	switch {
	case !c.countsFailures(pl) || pl.exhaustion() != nil:
		return
	case verdict == codec.Handled && pl.failures > 0:
		pl.failures = 0
	case verdict == codec.Failed:
		pl.failures = min(pl.failures+count, math.MaxInt32)
	default:
		return
	}
	if err := pl.exhaustion(); err != nil {
		c.config.Logger.Warn("ending a subscription", "name", pl.durable.Name, "pattern", con.pattern.String(), "error", err)
		c.pause(con)
		c.tell(con.client, func() { con.subscriber.Ended(err) })
	}
	c.mark(pl)
}

// leaveRetries follows the exit of a member from a pool, which may be nil.
func (c *Courier) leaveRetries(pl *pool, inGoodOrder bool) {
	switch {
	case !pl.hasRetries():
	case inGoodOrder:
		c.removeDurable(pl.durable, func(error) {})
	case !c.closing && !pl.isSpared() && c.countsFailures(pl) && pl.exhaustion() == nil:
		pl.failures = min(pl.failures+1, math.MaxInt32)
		c.mark(pl)
	}
}

// markAway follows a start. The subscriptions that had a member before it have none, unless that has come back.
func (c *Courier) markAway() {
	c.markedAway = true
	for d := range c.state.Durables() {
		if (d.RetryCount != nil || store.IsForMQTT(d.Name)) && d.IdleSince == 0 && !c.isInUse(d) {
			c.mark(c.poolOf(d))
		}
	}
}
