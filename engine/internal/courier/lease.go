package courier

import (
	"slices"
	"time"

	"github.com/gannetmq/gannet/codec"
	"github.com/gannetmq/gannet/engine/internal/partition"
	"github.com/gannetmq/gannet/engine/internal/store"
	"github.com/gannetmq/gannet/queue"
)

// A delivery is not logged, yet after a crash a receiver must be told if another
// may have seen its message. So a lane logs in advance how far it may hand out,
// and after a crash all below that counts as delivered once. The lease runs about
// a second ahead of the deliveries, so that they never wait for it.
const (
	leastStride = 8
	mostStride  = 1 << 20
	// liveNumbers is how far a lease reaches beyond the newest message.
	liveNumbers = 1 << 17
)

type lease struct {
	// granted is above the numbers that may be handed out, and suspect above those
	// that may have been before the start.
	granted, suspect uint64
	// asked is granted with the commit askedIn, unless that is 0.
	asked   uint64
	askedIn partition.Epoch
	askedAt queue.Time
	// The next is asked for at renewAt, for stride more messages.
	renewAt uint64
	stride  int
	// handed counts the messages since the last trim, and listed says that the next will look at it.
	handed int
	listed bool
}

// renewLease is called with the next number that a feed has to hand out.
func (c *Courier) renewLease(f *feed, next uint64) {
	l := &f.lease
	if f.lane == nil {
		return
	}
	if !l.listed {
		l.listed, c.leased = true, append(c.leased, f)
	}
	if next < l.renewAt || l.askedIn != 0 {
		return
	}
	switch lasted := c.now - l.askedAt; {
	case lasted < time.Second/4:
		l.stride *= 4
	case lasted > time.Second:
		l.stride /= 2
	}
	l.stride = min(max(l.stride, leastStride), mostStride)
	if l.renewAt = numberAfter(&f.lane.Owed, f.cursor, l.stride/2); l.renewAt == 0 {
		l.renewAt = c.state.NextNumber + liveNumbers/2
	}
	if l.asked = numberAfter(&f.lane.Owed, l.renewAt, l.stride/2); l.asked == 0 {
		l.asked = max(l.renewAt, c.state.NextNumber) + liveNumbers/2
	}
	l.asked = max(l.asked, l.granted)
	c.note = store.AppendLease(c.note[:0], f.lane, max(l.asked, l.suspect))
	l.askedIn, l.askedAt = c.partition.NoteNow(c.note), c.now
	c.tried = append(c.tried, waiter{epoch: l.askedIn, lease: f})
}

// trimLeases shortens those that have come to cover far more than a second, as
// when a burst has filled one, or the receivers have slowed down.
func (c *Courier) trimLeases() {
	c.leased = slices.DeleteFunc(c.leased, func(f *feed) bool {
		l, owed := &f.lease, &f.lane.Owed
		stride := max(l.handed*int(time.Second/sweepTime), leastStride)
		if end := numberAfter(owed, f.cursor, 2*stride); l.askedIn == 0 && end != 0 && end < l.granted {
			l.stride, l.renewAt, l.granted = stride, numberAfter(owed, f.cursor, stride/2), numberAfter(owed, f.cursor, stride)
			c.note = store.AppendLease(c.note[:0], f.lane, max(l.granted, l.suspect))
			c.partition.Note(c.note)
		}
		l.listed, l.handed = l.handed > 0 || l.askedIn != 0, 0
		return !l.listed
	})
}

// numberAfter returns what follows the first count numbers of a set from one on, or 0 if it has no more.
func numberAfter(s *queue.Set, from uint64, count int) uint64 {
	for span := range s.Spans(codec.Span{From: from, To: queue.Everything.To}) {
		if span.Len() > count {
			return span.From + uint64(count)
		}
		count -= span.Len()
	}
	return 0
}

// grantLease does not ask whether the commit succeeded: on a broken disk, it is
// better to deliver than to count deliveries.
func (c *Courier) grantLease(f *feed, epoch partition.Epoch) {
	if l := &f.lease; l.askedIn == epoch {
		l.granted, l.askedIn = l.asked, 0
		c.offer(f)
		for _, t := range f.tickets { // they have waited for it, even if it has nothing left
			c.activate(t.pool)
		}
	}
}

// rest is for a feed that has nothing with any receiver.
func (c *Courier) rest(f *feed) {
	for span := range f.unreadable.Spans(queue.Everything) {
		f.ready.Add(span)
	}
	f.unreadable = queue.Set{}
	if l := &f.lease; l.renewAt != 0 {
		*l = lease{suspect: l.suspect, listed: l.listed}
		c.note = store.AppendLease(c.note[:0], f.lane, l.suspect)
		c.partition.Note(c.note)
	}
}
