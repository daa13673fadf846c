package engine

import (
	"slices"
	"time"

	"github.com/gannetmq/gannet/queue"
)

// A loop works in turns: one read from one connection, or one ring of the
// doorbell. All of a turn happens at the time at which it began, and what it
// produced is sent when it ends.

const (
	smallTurnBytes = 16 << 10
	// backToBackGap is the time between two turns below which the loop cannot have slept.
	backToBackGap = 12 * time.Microsecond
	// longestDeferral bounds how long a busy loop gathers before it sends.
	longestDeferral = time.Millisecond
	// mostWrites is how many connections a turn writes to. The others come next, with what has been read meanwhile.
	mostWrites = 64
)

func (l *loop) clock() queue.Time { return time.Since(l.broker.epoch) }

// wallTime returns a time of the loops as the system's clock now has it, which may have been set since the start.
func (b *Broker) wallTime(at queue.Time) time.Time {
	now := time.Now()
	return now.Add(at - now.Sub(b.epoch)).Round(0)
}

// loopTime is the reverse of wallTime.
func (b *Broker) loopTime(at time.Time) queue.Time {
	now := time.Now()
	return now.Sub(b.epoch) + at.Sub(now)
}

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
	l.unlockRoutes()
	l.doorbell.ring()
	l.inTurn, l.lastTurnEnded = false, l.clock()
}

func (l *loop) endTurn() {
	if l.now >= l.nextTick {
		l.tick()
	}
	l.keepBudget()
	l.reportMemory() // before any answer lets a client add more
	l.post()
	l.sendToCourier()
	l.tellOrdered()
	l.grantCredit()
	// A write may end a connection, and an ending may free a publisher.
	for writes := mostWrites; len(l.resumed)+min(len(l.dirty), writes)+len(l.ended) > 0; {
		drain(&l.resumed, func(c *conn) { c.mqtt.resume() })
		l.unlockRoutes()
		writes = l.flushSome(writes)
		drain(&l.ended, (*conn).release)
	}
	if len(l.dirty) > 0 {
		l.doorbell.ring()
	}
	l.unlockRoutes()
	l.post()
	l.sendToCourier()
	l.reportMemory()
	l.inTurn, l.lastTurnEnded, l.deferredSince = false, l.clock(), 0
}

// flushSome flushes those that have waited longest, and returns how many of the writes are left.
// It flushes all before any connection is released.
func (l *loop) flushSome(writes int) int {
	n := 0
	for ; n < len(l.dirty) && (n < writes || len(l.ended) > 0 || l.closing); n++ {
		l.dirty[n].flush()
	}
	l.dirty = slices.Delete(l.dirty, 0, n)
	return max(writes-n, 0)
}

func (l *loop) openLetters() {
	if l.port != nil {
		l.port.Receive()
	}
}

func (l *loop) sendToCourier() {
	if l.port != nil {
		l.port.Send()
	}
}

// drain calls f for each connection of a list, which f may add to, and empties it.
func drain(list *[]*conn, f func(*conn)) {
	for i := 0; i < len(*list); i++ { //nolint:intrange // the list can grow
		f((*list)[i])
		(*list)[i] = nil
	}
	*list = (*list)[:0]
}
