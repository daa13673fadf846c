package courier

import (
	"math"
	"time"

	"github.com/gannetmq/gannet/codec"
	"github.com/gannetmq/gannet/engine/internal/partition"
	"github.com/gannetmq/gannet/engine/internal/store"
	"github.com/gannetmq/gannet/queue"
)

const (
	// roundBytes is what one round reads, and turnBytes the same for one consumer's turn.
	roundBytes = 1 << 20
	turnBytes  = 128 << 10
	// dispatchBytes is about what a delivery takes beside its messages.
	dispatchBytes = 256
	// passedBytes is what a message counts for that is passed over.
	passedBytes = 16
)

// dispatch is something that a round sends: a call, the news of settled ACK
// frames, or consecutive messages of one record for a consumer.
type dispatch struct {
	client  *Client
	call    func()
	settled uint64
	late    bool

	consumer *Consumer
	partition.Location
	codec.Span
	stored    codec.Stored
	priority  int
	floor     uint64
	deadline  queue.Time
	heldBytes int
}

// plan hands out messages, for a round to read and send.
func (c *Courier) plan() {
	wall, left := time.Now(), roundBytes
	for c.relieve(); len(c.active)+len(c.relieved) > 0; {
		switch {
		case left <= 0:
			c.bell.Ring()
			return
		case len(c.active) == 0:
			c.relieve()
		default:
			left -= c.serve(c.active.first().value, wall)
		}
	}
}

// serve takes one step with a pool. It gives its first member messages of its
// first feed, and returns their size, or finds that one of them has nothing to do.
func (c *Courier) serve(pl *pool, wall time.Time) (bytes int) {
	s := pl.free.first()
	f, next, delayed := c.nextWork(pl)
	if f == nil || s == nil {
		if c.active.remove(&pl.place); s != nil {
			c.checkDrained(s.value)
		}
		return 0
	}
	con, priority := s.value, pl.priorityOf(f)
	count, room := c.countFor(con, pl, f, next.From), c.budget()-con.client.heldFrom(priority)
	switch {
	case delayed:
		pl.free.remove(s)
		c.watch(con) // in case they are removed meanwhile
	case count <= 0:
		pl.free.remove(s)
	case room <= 0:
		c.starve(&con.client.starved, pl, s, priority)
	case c.heldBytes > c.config.BudgetBytes && c.isLarge(next):
		c.starve(&c.barred, pl, s, priority)
	case f.lane != nil && next.From >= f.lease.granted: // nothing may overtake it meanwhile
		c.renewLease(f, next.From)
		c.active.remove(&pl.place)
		return 0
	default:
		bytes = c.handOut(con, pl, f, count, min(room, turnBytes), wall)
		c.renewLease(f, f.cursor)
		c.unblock(f)
		c.sendBack(con)
		c.checkDrained(con)
	}
	c.activate(pl)
	return bytes
}

// countFor returns how many messages of a feed, from its next on, a consumer may take in one turn.
func (c *Courier) countFor(con *Consumer, pl *pool, f *feed, next uint64) int {
	w := &con.window
	switch {
	case con.revoking || con.reach == codec.Nothing || c.closing && (pl.owes() || con.terms.Observes()):
		return 0
	case pl.shared() && (con.draining || c.now < con.restsUntil && f.rivals(pl.heldOnly) > 1):
		return 0
	case con.terms.Ordered:
		return c.countInOrder(con, pl, next)
	case !pl.owes():
		return math.MaxInt
	case con.client.isLink:
		return con.countForLink(f, next)
	case !pl.shared():
		return w.prefetch.most - w.len()
	}
	takers := f.rivals(pl.heldOnly)
	switch {
	case w.onTrial && w.len() > 0:
		return 0
	case c.areTooMany(f, c.failuresOf(f, next)):
		return 1 - w.len()
	}
	return min(w.prefetch.limit-w.len(), (f.lane.Owed.Len()+takers-1)/takers)
}

func (c *Courier) isLarge(next codec.Span) bool {
	for row := range c.state.Rows(next) {
		return row.Size() > turnBytes
	}
	return false
}

func (c *Courier) handOut(con *Consumer, pl *pool, f *feed, count, room int, wall time.Time) (bytes int) {
	var (
		lost  store.Losses
		now   = wall.UnixMilli()
		first = len(c.outgoing)
		until = pl.until
		last  *dispatch
		floor uint64
		// lastDeadline is in Unix milliseconds.
		lastDeadline int64
	)
	if f.lane != nil {
		until, floor = min(until, f.lease.granted, pl.firstDelayed(f).From), f.lane.Owed.First(queue.Everything).From
	}
	for span := f.next(until); !span.Empty() && count > 0 && bytes < room; span = f.next(until) {
		for row := range c.state.Rows(span) {
			number, deadline, size := row.Number(), c.state.Deadline(row), row.Size()
			deliveries := c.failuresOf(f, number) + 1
			onTrial := c.areTooMany(f, deliveries-1)
			if number < f.lease.suspect {
				deliveries++
			}
			if bytes > 0 && (size > turnBytes || onTrial || pl.heldOnly && row.ToAny()) { // serve decides on these
				span.To, count = number, 0
				break
			}
			if f.lane != nil {
				con.window.onTrial = onTrial
			}
			switch {
			case !pl.atQueues() && c.forbids(con, f, row):
				c.forbidden, size = store.Extend(c.forbidden, row.Span()), passedBytes
			case c.isOutdated(con, f, row):
				size = passedBytes
			case deadline <= now: // the janitor is about to remove it
				lost.Expired, size = lost.Expired+1, 1
			case last != nil && last.To == number && last.Offset == row.Offset() && last.File == row.File().Name && deadline == lastDeadline &&
				last.stored.Deliveries == deliveries && last.stored.Retained == f.isReplayed(number):
				last.To, last.heldBytes, count = number+1, last.heldBytes+size, count-1
			default:
				size += dispatchBytes
				c.outgoing = append(c.outgoing, dispatch{
					consumer: con, Location: partition.Locate(row), Span: row.Span(), stored: f.stored, priority: pl.priorityOf(f), floor: floor,
					deadline: c.onClock(deadline, wall), heldBytes: size,
				})
				last, lastDeadline, count = &c.outgoing[len(c.outgoing)-1], deadline, count-1
				last.stored.Deliveries, last.stored.Retained = deliveries, f.isReplayed(number)
			}
			if bytes += size; count == 0 || bytes >= room {
				span.To = number + 1
				break
			}
		}
		f.take(span)
		f.lease.handed += span.Len()
	}
	c.passOver(pl.durable)
	c.hold(con, c.outgoing[first:])
	if f.lane == nil {
		c.reportLoss(con, lost)
	}
	return bytes
}

// onClock turns a deadline of the store into one of the loops.
func (c *Courier) onClock(deadline int64, wall time.Time) queue.Time {
	if deadline == math.MaxInt64 {
		return 0
	}
	return wall.Sub(c.config.Epoch) + time.UnixMilli(deadline).Sub(wall)
}
