package courier

import (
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
	leastStride = 64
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
}

// renewLease is called with the next number that a feed has to hand out.
func (c *Courier) renewLease(f *feed, next uint64) {
	l := &f.lease
	if f.lane == nil || next < l.renewAt || l.askedIn != 0 {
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

// endLease is for a feed that has nothing with any receiver.
func (c *Courier) endLease(f *feed) {
	if l := &f.lease; l.renewAt != 0 {
		*l = lease{suspect: l.suspect}
		c.note = store.AppendLease(c.note[:0], f.lane, l.suspect)
		c.partition.Note(c.note)
	}
}
