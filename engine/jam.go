package engine

import (
	"math/bits"
	"sync"
	"time"

	"github.com/gannetmq/gannet/codec"
	"github.com/gannetmq/gannet/engine/internal/courier"
	"github.com/gannetmq/gannet/queue"
)

// A connection's pressure says in one number, for all loops to read, how jammed
// it is. It is 0 for a receiver that keeps up, and otherwise grows with the
// logarithm of its backlog.
const (
	// unhealthyPressure is added for being a quarter of the lag limit behind.
	// Receivers that fall behind together thus stop being healthy well before
	// the first of them would shed for the others' sake.
	unhealthyPressure = 64
	gonePressure      = 2 * unhealthyPressure

	// burstBytes is the backlog that a receiver may have for a moment and still
	// count as keeping up.
	burstBytes = 64 << 10

	// sweepPause is, for each entry of an outbox, the least time between two sweeps.
	sweepPause = time.Microsecond
)

// tag is what the engine knows of an entry in an outbox.
type tag struct {
	subscription *subscription
	source       *conn  // nil for persistent messages
	id           uint64 // of the entry's next message
	// These are as in a non-persistent delivery.
	via      *link
	overflow codec.Overflow
	// offered says that it is not in an outbox, and begun that a part of it has been sent over MQTT.
	offered, begun bool
	// forbidden says that it is dropped for a change of rules.
	forbidden bool
	// grant is the stamp of the rules under which a non-persistent entry was queued.
	grant uint32
	// alone says that it goes to another node for the subscription only.
	alone bool
	// Persistent messages have these.
	revocations uint32
	label       courier.Label
}

var errTooSlow = codec.Errorf(codec.CodeTooSlow, "its outbox is full, and a topic's overflow policy is to disconnect")

type entry = queue.Entry[tag]

// givenBack is the fate of persistent messages that were not sent, and wait in the store again.
const givenBack = queue.Expired + 1

// jam is the state of a connection that has messages waiting. It comes from a
// pool with the first of them, and goes back with the last.
type jam struct {
	queue.Outbox[tag]
	pacing
	replies  replies
	transfer transfer
	// news holds the subscriptions that have something for report.
	news        []*subscription
	hasUnwanted bool
	// tooSlow says that a topic's policy is to end the connection.
	tooSlow   bool
	nextSweep queue.Time
	// announcedAt is when other nodes were last told of its pressure.
	announcedAt queue.Time
	// behind is as of the last tick.
	behind time.Duration
}

var jams = sync.Pool{New: func() any { return &jam{pacing: pacing{holds: map[flow]hold{}}} }}

func (c *conn) beginJam() {
	l := c.loop
	j := jams.Get().(*jam)
	j.Open((*outboxOwner)(c), &l.outboxMeter, l.config.OutboxBytes)
	j.behind, j.nextSweep, j.hasUnwanted, j.tooSlow = 0, 0, false, false
	c.jam = j
	l.jammed[c] = struct{}{}
	l.newJams++
	l.tickWithin(jamTick)
}

func (c *conn) endJam() {
	c.report()
	c.endPacing()
	if c.custody != nil {
		c.custody.marked = false
	}
	c.jam.transfer.release(c.loop)
	jams.Put(c.jam)
	c.jam = nil
	delete(c.loop.jammed, c)
	c.loop.newJams--
}

// enqueue puts a run into the outbox, and deals with an outbox that is full.
func (c *conn) enqueue(run *queue.Run, t tag) {
	l := c.loop
	if c.jam == nil {
		c.beginJam()
	}
	j := c.jam
	t.subscription.waiting += int64(run.Count)
	l.stats.Waiting += uint64(run.Count)
	if c.uplink != nil {
		c.uplink.waiting.Add(int64(run.Count))
	}
	c.sweep()
	if j.Bytes() >= l.outboxLimit && c.turnsAway(run, t) {
		c.retireStreamed(&t, run, run.Count, queue.Dropped)
		return
	}
	// An outbox that pacing has let grow past its limit is not cut back by
	// later messages, but each of them displaces its own size.
	limit := max(l.outboxLimit, j.Bytes())
	j.Push(run, t, l.now)
	if c.room() > 0 || c.socketFull {
		c.pump()
		c.markDirty()
	}
	if j.Bytes() > limit && !j.Shed(limit, c.spares) {
		c.pace(run, t)
	}
	c.showPressure()
	if int(l.outboxMeter) > l.config.BudgetBytes/32 { // one read can feed thousands of outboxes
		l.keepBudget()
		l.reportMemory()
	}
}

// settle follows a pump: it frees publishers, and ends a jam that is over.
func (c *conn) settle() {
	// Between ticks, a margin keeps pacing from going on and off with every message.
	j, margin := c.jam, c.loop.outboxLimit/8
	switch {
	case j.tooSlow:
		c.report()
		c.fail(errTooSlow)
	case c.hasSentAll() && !j.HoldsBack():
		c.endJam()
	case j.topHold > 0 && c.hasRoomFor(j.topHold, margin):
		c.releaseHolds(margin)
	}
	c.awaitSocket()
	c.showPressure()
}

func (c *conn) hasSentAll() bool {
	return c.jam == nil || c.jam.Empty() && !c.socketFull && c.jam.replies.bytes == 0 && !c.isTransferring()
}

// review is a jammed connection's part in a tick.
func (c *conn) review() {
	if c.state != open {
		return
	}
	c.sweep()
	c.reviewReplies()
	c.reviewPacing()
	c.markDirty()
	c.loop.tickWithin(jamTick)
}

// sweep clears out what has expired or lost its subscription. The pause keeps
// its cost to a small share of the loop's time, however large the outbox.
func (c *conn) sweep() {
	j, now := c.jam, c.loop.now
	if (j.hasUnwanted || j.HasExpired(now)) && now >= j.nextSweep {
		j.Sweep(now)
		j.hasUnwanted, j.nextSweep = false, now+time.Duration(j.Entries())*sweepPause
	}
}

func (c *conn) showPressure() {
	var pressure int32
	if j := c.jam; j != nil && (j.HeldBytes() > burstBytes || j.behind >= queue.JamTime) {
		pressure = int32(bits.Len(uint(j.HeldBytes())))
		if j.behind >= c.loop.config.LagLimit/4 {
			pressure += unhealthyPressure
		}
	}
	before := c.pressure.Load()
	if c.state != open || before|pressure == 0 {
		return
	}
	if before != pressure {
		c.pressure.Store(pressure)
	}
	if c.loop.broker.isNode() {
		c.announcePressure(before, pressure)
	}
}
