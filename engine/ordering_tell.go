package engine

import (
	"time"
	"unique"

	"github.com/gannetmq/gannet/queue"
)

// tellingPause is, for each connection of a loop, the least time between two rounds of telling them all.
const tellingPause = 100 * time.Microsecond

// telling is what a loop's connections know of the ordered subscriptions.
type telling struct {
	// told has the ORDERED frame of each whose list is not empty.
	told map[*conn]unique.Handle[string]
	// version is that of the last round.
	version   uint32
	nextRound queue.Time
}

// tellOrdered brings all connections up to date, soon after a change.
func (l *loop) tellOrdered() {
	switch t, version := &l.telling, l.broker.orderings.version.Load(); {
	case version == t.version:
	case l.now < t.nextRound:
		l.tickWithin(t.nextRound - l.now)
	default:
		t.version, t.nextRound = version, l.now+time.Duration(len(l.conns))*tellingPause
		for c := range l.conns {
			c.sendOrdered()
		}
	}
}

// catchUpOnOrdered comes before each CREDIT, so a message that waits for credit never leaves under an old list.
func (c *conn) catchUpOnOrdered() {
	if l := c.loop; l.broker.orderings.version.Load() != l.telling.version {
		c.sendOrdered()
	}
}

// sendOrdered sends a native client its list, unless it has that.
func (c *conn) sendOrdered() {
	if c.state != open || c.mqtt != nil || c.uplink != nil || c.hopEnd() != nil {
		return
	}
	var frame unique.Handle[string]
	told, list := c.loop.telling.told, c.loop.broker.orderings.listFor(c.namespace.Name(), c.grant.Writes)
	if !list.Empty() {
		frame = unique.Make(string(list.Append(nil)))
	}
	if frame == told[c] {
		return
	}
	if told[c] = frame; list.Empty() {
		delete(told, c)
	}
	c.put(list.Append(c.reserve(controlBytes + len(list.Patterns))))
}
