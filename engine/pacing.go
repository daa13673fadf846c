package engine

import (
	"time"

	"github.com/gannetmq/gannet/codec"
	"github.com/gannetmq/gannet/queue"
)

// pacing is the receiver's side of pacing: which messages a full outbox keeps in
// spite of its limit, and which publishers it holds back in return. What they had
// on its way still arrives, so the outbox overshoots by about their credit.
type pacing struct {
	holds map[flow]hold
	// topHold is the highest rank among them.
	topHold int

	// pacedTime is how long there have been holds, not counting since pacingSince.
	pacedTime   time.Duration
	pacingSince queue.Time
	// lagging says that the lag limit is passed.
	lagging bool
}

// flow is the messages of one publisher for one subscription.
type flow struct {
	source       *conn
	subscription *subscription
	via          *link
}

// pattern returns what the publisher must hold back.
func (f flow) pattern() string {
	switch f.via {
	case nil:
		return f.subscription.pattern
	case viaPrivate:
		return string(codec.AppendSubject(nil, string(f.subscription.member.Key.Append(nil))))
	}
	return f.via.Source
}

// hold is a receiver's claim that a flow wait.
type hold struct {
	// priority is that of its messages, and rank that at which they wait, which is the lowest if they are ordered.
	priority, rank int
	overflow       codec.Overflow
	// address is where the publisher was publishing to.
	address *queue.Buffer
}

// spares reports whether a full outbox keeps an entry and relies on pacing.
func (c *conn) spares(e *entry) bool {
	return e.Class.Paceable() && !e.Tag.subscription.isTail() && c.mayPace(e.Tag.source, e.Tag.published(e.Frames), e.Tag.overflow)
}

// published returns the address that the publisher gave the first of some messages.
func (t *tag) published(frames codec.Frame) codec.Address {
	if t.via != nil && t.via != viaPrivate {
		return frames.Original()
	}
	return frames.Address()
}

// mayPace reports whether this receiver is allowed to slow a publisher down.
func (c *conn) mayPace(source *conn, address codec.Address, overflow codec.Overflow) bool {
	l, j := c.loop, c.jam
	switch {
	case overflow == codec.OverflowBlock && source != c:
		return true
	case l.now-c.lastRead >= l.config.StallLimit:
		return false
	case source == c: // not paced at all, so a burst is all that it is spared
		return !j.lagging && j.Bytes() <= 2*l.outboxLimit
	case c.uplink != nil && l.healthOf(source, address) == healthyHere:
		return false
	}
	return !j.lagging || overflow == codec.OverflowDrop && l.healthOf(source, address) == noneHealthy
}

// jams reports whether a priority is part of the jam, or more urgent than it.
func (c *conn) jams(priority int) bool { return c.jam.BytesAhead(priority) >= c.loop.outboxLimit/2 }

// turnsAway reports whether a full outbox drops a newcomer of the highest QoS
// that it cannot pace, because all it could displace was promised a place.
func (c *conn) turnsAway(run *queue.Run, t tag) bool {
	victim := c.jam.Victim()
	return run.Class.QoS() == codec.MaxQoS && victim != nil && c.spares(victim) &&
		!c.spares(&entry{Run: *run, Tag: t}) && c.jams(run.Class.Priority())
}

// pace holds back the publisher of a run that overfilled the outbox.
func (c *conn) pace(run *queue.Run, t tag) {
	l, j, priority, rank := c.loop, c.jam, codec.Frame(run.Frames).Class().Priority(), run.Class.Priority()
	if t.source == c || !c.jams(rank) || !c.spares(&entry{Run: *run, Tag: t}) {
		return
	}
	if len(j.holds) == 0 {
		j.pacingSince = l.now
	}
	f := flow{t.source, t.subscription, t.via}
	if h := j.holds[f]; priority > h.priority {
		t.source.noteHeldAt(t.published(run.Frames))
		l.changeHold(f.source, f.pattern(), h.priority, priority)
		l.readMeter.Release(h.address)
		j.holds[f] = hold{priority, rank, t.overflow, l.readMeter.Copy(t.published(run.Frames))}
		j.topHold = max(j.topHold, rank)
	}
}

// reviewPacing works out how far behind the receiver is, and what follows from it.
func (c *conn) reviewPacing() {
	l, j := c.loop, c.jam
	paced := j.pacedTime
	if len(j.holds) > 0 {
		paced += l.now - j.pacingSince
	}
	j.behind = j.Age(l.now) + paced
	// The next tick would be too late.
	j.lagging = j.behind+jamTick >= l.config.LagLimit
	if j.lagging && paced > 0 {
		// Shedding makes the oldest message younger. That must not earn the
		// receiver another, shorter pause, and another.
		j.pacedTime = max(j.pacedTime, l.config.LagLimit)
	}
	c.showPressure()                // or after a late tick it would shed for its own sake, as a healthy receiver
	j.Shed(l.outboxLimit, c.spares) // the overshoot that it may no longer keep
	c.releaseHolds(0)
}

// hasRoomFor reports whether a priority is clear of the jam by a margin.
func (c *conn) hasRoomFor(priority, marginBytes int) bool {
	limit := c.loop.outboxLimit
	return c.jam.Bytes()+marginBytes <= limit || c.jam.BytesAhead(priority)+marginBytes < limit/2
}

// releaseHolds frees the publishers that need not or may not wait any longer.
func (c *conn) releaseHolds(marginBytes int) {
	j := c.jam
	j.topHold = 0
	for f, h := range j.holds {
		over := f.source.pressure.Load() == gonePressure || f.subscription.unrouted.Load()
		if over || c.hasRoomFor(h.rank, marginBytes) || !c.mayPace(f.source, h.address.B, h.overflow) {
			c.releaseHold(f, h)
		} else {
			j.topHold = max(j.topHold, h.rank)
		}
	}
}

func (c *conn) releaseHold(f flow, h hold) {
	l, j := c.loop, c.jam
	l.changeHold(f.source, f.pattern(), h.priority, 0)
	l.readMeter.Release(h.address)
	if delete(j.holds, f); len(j.holds) == 0 {
		j.pacedTime += l.now - j.pacingSince
	}
}

func (c *conn) endPacing() {
	j := c.jam
	for f, h := range j.holds {
		c.releaseHold(f, h)
	}
	j.pacing = pacing{holds: j.holds}
}
