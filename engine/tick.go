package engine

import "time"

// How often a loop does the work that only the passing of time calls for. No
// message waits for a tick, unless its socket was full: gnet does not say when
// a socket has room again.
const (
	fullSocketTick = time.Millisecond
	jamTick        = 10 * time.Millisecond
	idleTick       = 250 * time.Millisecond

	// tickPause is, for each jammed connection, the least time between two ticks.
	tickPause = 8 * time.Microsecond
)

func (l *loop) tick() {
	l.tickEvery = idleTick
	clear(l.healthyReceivers)
	l.mqtt.unpacked.release(l)
	for c := range l.jammed {
		c.review()
	}
	l.tickHops()
	if l.closing || l.now >= l.nextPatrol {
		l.nextPatrol = l.now + idleTick
		for c := range l.conns {
			c.patrol()
		}
		l.routes.Sweep()
	}
	if l.closing {
		l.tickEvery = min(l.tickEvery, jamTick)
	}
	l.nextTick = l.now + l.tickEvery
	l.timer.Reset(l.tickEvery)
}

// tickWithin makes the next tick come no later than d from now, if the loop can afford it.
func (l *loop) tickWithin(d time.Duration) {
	d = max(d, time.Duration(len(l.jammed))*tickPause)
	l.tickEvery = min(l.tickEvery, d)
	if l.now+d < l.nextTick {
		l.nextTick = l.now + d
		l.timer.Reset(d)
	}
}
