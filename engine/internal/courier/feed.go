package courier

import (
	"math"
	"slices"

	"github.com/gannetmq/gannet/codec"
	"github.com/gannetmq/gannet/engine/internal/partition"
	"github.com/gannetmq/gannet/engine/internal/store"
	"github.com/gannetmq/gannet/queue"
)

// feed is messages of one priority that wait to be handed out: those of a lane,
// or the claims of one consumer.
type feed struct {
	lane     *store.Lane // nil for claims
	priority int
	// stored is what a receiver is told of them, but for the numbers.
	stored codec.Stored
	// ready has the claims, or those below the cursor that have come back.
	ready queue.Set
	// delayed has those that will after a pause.
	delayed queue.Set
	// unsearched is the history in which a replay may have more claims. Later ones wait for it.
	unsearched codec.Span
	// unreadable has those that are not tried again until all who take from it have left.
	unreadable queue.Set
	// cursor is above all that the lane has handed out.
	cursor uint64
	// tickets has one for each pool that may take from it.
	tickets []*ticket
	// linked says that all who could take from it have been looked for.
	linked bool
	// blocked says that a pool which takes only what is held has met a job at its head.
	blocked bool

	// failures is ahead of the lane's until the commit failedIn.
	failures map[uint64]uint32
	failedIn partition.Epoch
	lease    lease
	// refused is the first that another broker has not taken, or was once.
	refused uint64
	// maxDeliveries is as of a version of the topics.
	maxDeliveries int
	topicsVersion uint64
}

func (c *Courier) feedOf(lane *store.Lane) *feed {
	f := c.feeds[lane]
	if f == nil {
		f = &feed{lane: lane, priority: lane.Priority, stored: codec.Stored{Owed: true, Queued: lane.Ledger.Subject != nil, Dead: lane.Ledger.Dead}}
		f.lease.suspect = min(lane.Lease, c.recovered)
		c.feeds[lane] = f
	}
	return f
}

// next returns the first messages that wait below a number.
func (f *feed) next(until uint64) codec.Span {
	bounds := codec.Span{To: until}
	if f.lane == nil {
		if !f.unsearched.Empty() {
			bounds.To = min(until, f.unsearched.From)
		}
		return f.ready.First(bounds)
	}
	if f.ready.Len() > 0 {
		for span := range store.Common(&f.ready, &f.lane.Owed) {
			return span.Within(bounds)
		}
		f.ready = queue.Set{} // none of them is owed any longer
	}
	return f.lane.Owed.First(codec.Span{From: f.cursor, To: until})
}

// take takes the start of what next returned.
func (f *feed) take(span codec.Span) {
	if f.ready.Len() > 0 {
		f.ready.Remove(codec.Span{To: span.To})
	}
	f.cursor = max(f.cursor, span.To)
}

// giveBack has messages of the lane handed out again.
func (c *Courier) giveBack(f *feed, span codec.Span) {
	if span = span.Within(codec.Span{To: f.cursor}); !span.Empty() {
		f.ready.Add(span)
	}
	c.offer(f)
}

// unblock follows each change to the head of a feed, which may be nil.
func (c *Courier) unblock(f *feed) {
	if f != nil && f.blocked && !c.startsWithJob(f.next(math.MaxUint64)) {
		f.blocked = false
		c.offer(f)
	}
}

// failuresOf returns how many deliveries of a message have failed.
func (c *Courier) failuresOf(f *feed, number uint64) uint32 {
	if f.lane == nil {
		return 0
	}
	if f.failures != nil && f.failedIn <= c.partition.Committed {
		f.failures = nil
	}
	return max(f.failures[number], f.lane.Failures(number))
}

// takers counts the consumers that the feed's messages can go to.
func (f *feed) takers() int { return f.rivals(true) }

// rivals is takers, with or without those who take only what is held. Of many pools, most count as one each.
func (f *feed) rivals(heldOnly bool) int {
	const looked = 16
	n := max(len(f.tickets)-looked, 0)
	for _, t := range f.tickets[n:] {
		if heldOnly || !t.pool.heldOnly {
			n += len(t.pool.members)
		}
	}
	return n
}

// link lets a pool take from a feed.
func (c *Courier) link(pl *pool, f *feed) {
	if pl.tickets[f] == nil {
		t := &ticket{pool: pl}
		t.value = f
		pl.tickets[f], f.tickets = t, append(f.tickets, t)
	}
}

func (c *Courier) unlink(t *ticket) {
	f := t.value
	t.pool.work.remove(&t.ranked)
	c.activate(t.pool)
	delete(t.pool.tickets, f)
	f.tickets = slices.DeleteFunc(f.tickets, func(other *ticket) bool { return other == t })
}

func (c *Courier) dropFeed(lane *store.Lane) {
	if f := c.feeds[lane]; f != nil {
		for len(f.tickets) > 0 {
			c.unlink(f.tickets[0])
		}
		f.lease.granted = 0 // so that it is not trimmed
		delete(c.feeds, lane)
	}
}
