package engine

// The budget is kept in two steps. From three quarters full, outboxes count as
// full at a fair share of it, which makes them shed or pace as they otherwise
// would at their own limit. If the overshoot of pacing fills the rest, the
// largest outboxes are cut back whatever they hold.

// reportMemory adds what the turn took and gave back to the broker's sums.
func (l *loop) reportMemory() {
	b := l.broker
	if l.outboxMeter != 0 {
		b.outboxBytes.Add(int64(l.outboxMeter))
	}
	if l.unfinishedMeter != 0 {
		b.unfinishedBytes.Add(int64(l.unfinishedMeter))
	}
	if l.newJams != 0 {
		b.jams.Add(l.newJams)
	}
	l.outboxMeter, l.unfinishedMeter, l.newJams = 0, 0, 0
}

func (l *loop) usedBytes() int { return int(l.broker.outboxBytes.Load()) + int(l.outboxMeter) }

func (l *loop) unfinishedBytes() int {
	return int(l.broker.unfinishedBytes.Load()) + int(l.unfinishedMeter)
}

func (l *loop) keepBudget() {
	budget := l.config.BudgetBytes
	l.outboxLimit = l.config.OutboxBytes
	if l.usedBytes() <= budget {
		l.withinBudgetAt = l.now
	}
	if l.usedBytes() <= budget/4*3 {
		return
	}
	share := max(budget/2/int(max(l.broker.jams.Load()+l.newJams, 1)), 1)
	l.outboxLimit = min(l.outboxLimit, share)
	if l.usedBytes() <= budget {
		return
	}
	if l.now-l.withinBudgetAt > 2*idleTick {
		share = 0 // the other loops have had their chance, and small messages pin more than their size
	}
	target := budget / 8 * 7
	l.trim(target, share, unhealthyPressure)
	l.trim(target, share, 0)
	if l.usedBytes() <= budget {
		l.withinBudgetAt = l.now
	} else if l.now >= l.nextAlarm {
		l.nextAlarm = l.now + fullSocketTick
		for _, other := range l.broker.loops { // the large outboxes are theirs
			if other != l {
				other.doorbell.ring()
			}
		}
	}
}

// trim cuts back the outboxes of this loop that have at least the given
// pressure, largest first, until the target is met or all are down to their share.
func (l *loop) trim(targetBytes, shareBytes int, leastPressure int32) {
	ceiling := 0
	for c := range l.jammed {
		ceiling = max(ceiling, c.jam.HeldBytes())
	}
	for ceiling > shareBytes && l.usedBytes() > targetBytes {
		ceiling = max(ceiling*3/4, shareBytes)
		for c := range l.jammed {
			if c.pressure.Load() >= leastPressure {
				c.jam.Trim(ceiling)
			}
		}
	}
}
