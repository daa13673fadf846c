package engine

import (
	"sync/atomic"
	"time"

	"github.com/panjf2000/gnet/v2"

	"github.com/gannetmq/gannet/engine/internal/route"
	"github.com/gannetmq/gannet/queue"
)

// How often a loop does the work that only the passing of time calls for. No
// message waits for a tick, unless its socket was full: gnet does not say when
// a socket has room again.
const (
	fullSocketTick = time.Millisecond
	jamTick        = 10 * time.Millisecond
	idleTick       = 250 * time.Millisecond
)

const (
	smallTurnBytes = 16 << 10
	// backToBackGap is the time between two turns below which the loop cannot have slept.
	backToBackGap = 12 * time.Microsecond
	// longestDeferral bounds how long a busy loop gathers before it sends.
	longestDeferral = time.Millisecond
)

// firstMessageID keeps the IDs of non-persistent messages in the upper half of
// the range. Each loop counts in a part of its own, so they share no counter.
func firstMessageID(loop int) uint64 { return 1<<63 | uint64(loop)<<57 | 1 }

// loop is one event loop and all that it owns. It works in turns: one read from
// one connection, or one ring of the doorbell. The clock is read when a turn
// begins, and what the turn produced is sent when it ends.
type loop struct {
	broker *Broker
	config *Config
	index  int

	poller     *gnet.Client
	socketLoop gnet.EventLoop
	timer      *time.Timer

	inTurn                            bool
	now, lastTurnEnded, deferredSince queue.Time

	routes    *route.Cache[*subscription]
	gathering gathering
	nextID    uint64
	// These hold a body, a frame and a route while a message is worked on.
	scratch, rewritten []byte
	buckets            []*bucket

	conns  map[*conn]struct{}
	jammed map[*conn]struct{}
	// Work for the end of the turn.
	dirty     []*conn // have something to write
	ended     []*conn // have state to give up
	creditors []*conn // are owed credit

	// staged holds, for each other loop, what this turn has for it. A bit of
	// stagedLoops is set for each that is not nil.
	staged      []*handover
	stagedLoops uint64
	dispatches  uint64

	// What this turn has not yet added to the broker's sums.
	outboxMeter, unfinishedMeter queue.Meter
	newJams                      int64
	// Write buffers, and small things that connections keep between turns.
	writeMeter, readMeter queue.Meter
	// outboxLimit is the outbox size that the budget allows at present.
	outboxLimit int

	nextTick, nextPatrol, nextAlarm queue.Time
	tickEvery                       time.Duration
	refusing, closing               bool
	stats                           Stats

	// Other loops use the rest.
	_        [64]byte
	doorbell doorbell
	// inbox has a ring for each loop to hand over through.
	inbox []*queue.Ring[*handover]
	// handedBytes is what this loop has handed over and others have not yet taken.
	handedBytes atomic.Int64
}

func newLoop(b *Broker, index int) *loop {
	l := &loop{
		broker: b, config: &b.config, index: index,
		routes:      route.NewCache(&b.table, index),
		nextID:      firstMessageID(index),
		conns:       map[*conn]struct{}{},
		jammed:      map[*conn]struct{}{},
		staged:      make([]*handover, b.config.Loops),
		outboxLimit: b.config.OutboxBytes,
	}
	for range b.config.Loops {
		l.inbox = append(l.inbox, queue.NewRing[*handover]())
	}
	return l
}

func (l *loop) clock() queue.Time { return time.Since(l.broker.epoch) }

func (l *loop) beginTurn() {
	l.inTurn = true
	l.now = l.clock()
	l.routes.Refresh()
}

// endSmallTurn ends a turn that read little. Many such turns in a row would each
// cost a write for every receiver, so while more input seems to be ready, sending
// is left to a turn of the doorbell, which gnet takes after the reads that are ready.
func (l *loop) endSmallTurn() {
	backToBack := l.now-l.lastTurnEnded < backToBackGap
	if l.deferredSince == 0 {
		l.deferredSince = l.now
	}
	if !backToBack || l.now-l.deferredSince >= longestDeferral || len(l.ended) > 0 {
		l.endTurn()
		return
	}
	l.routes.Unlock()
	l.doorbell.ring()
	l.inTurn, l.lastTurnEnded = false, l.clock()
}

func (l *loop) endTurn() {
	if l.now >= l.nextTick {
		l.tick()
	}
	l.keepBudget()
	l.post()
	l.grantCredit()
	// A write may end a connection, and an ending may free a publisher.
	for len(l.dirty)+len(l.ended) > 0 {
		l.routes.Unlock()
		drain(&l.dirty, (*conn).flush)
		drain(&l.ended, (*conn).release)
	}
	l.routes.Unlock()
	l.post()
	l.reportMemory()
	l.inTurn, l.lastTurnEnded, l.deferredSince = false, l.clock(), 0
}

// drain calls f for each connection of a list, which f may add to, and empties it.
func drain(list *[]*conn, f func(*conn)) {
	for i := 0; i < len(*list); i++ { //nolint:intrange // the list can grow
		f((*list)[i])
		(*list)[i] = nil
	}
	*list = (*list)[:0]
}

func (l *loop) tick() {
	l.tickEvery = idleTick
	for c := range l.jammed {
		c.review()
	}
	if l.closing || l.now >= l.nextPatrol {
		l.nextPatrol = l.now + idleTick
		for c := range l.conns {
			c.patrol()
		}
	}
	if l.closing {
		l.tickEvery = min(l.tickEvery, jamTick)
	}
	l.nextTick = l.now + l.tickEvery
	l.timer.Reset(l.tickEvery)
}

// tickWithin makes the next tick come no later than d from now.
func (l *loop) tickWithin(d time.Duration) {
	l.tickEvery = min(l.tickEvery, d)
	if l.now+d < l.nextTick {
		l.nextTick = l.now + d
		l.timer.Reset(d)
	}
}
