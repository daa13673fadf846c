package courier

import (
	"math"
	"time"

	"github.com/gannetmq/gannet/codec"
	"github.com/gannetmq/gannet/engine/internal/store"
)

// pool is consumers that take turns at the same feeds: the members of a durable,
// all that have one pattern at the queues and may read the same, or one alone at its claims.
type pool struct {
	members map[*Consumer]struct{}
	// free has the members that may have room, longest unserved first.
	free    ranking[*Consumer]
	tickets map[*feed]*ticket
	// work has the feeds that may have messages: highest priority first, then oldest.
	work ranking[*feed]
	// place is in the courier's active pools.
	place ranked[*pool]
	// until is above the numbers that it takes.
	until uint64
	// starvedAt is the lowest priority for which a member had no room in its outbox, or 0.
	starvedAt int

	poolKey
	// keepsOrder says that its members are ordered, or that it is a link's.
	keepsOrder bool

	// A durable's pool has these, which may be ahead of the store's. Marked is the last that was noted.
	durable  *store.Durable
	marked   store.Mark
	failures int
	// removing says that the durable goes with the next commit, and opening that it gets a member then.
	removing, opening bool
	// A session's has these. Born is that of the last connection to have it.
	born int64
	will execution
	// spareUntil, unless zero, is when a member that was lost with its node counts as away.
	spareUntil time.Time

	// crew is nil unless it is at the queues.
	crew *crew
}

// ticket is a feed's place in a pool's work.
type ticket struct {
	ranked[*feed]
	pool *pool
}

// seat is a consumer's place among a pool's free members.
type seat struct {
	ranked[*Consumer]
	pool *pool
}

func newPool(ordered bool) *pool {
	pl := &pool{poolKey: poolKey{ordered: ordered}, keepsOrder: ordered, members: map[*Consumer]struct{}{}, tickets: map[*feed]*ticket{}, until: math.MaxUint64}
	pl.place.value = pl
	return pl
}

func (pl *pool) atQueues() bool { return pl.crew != nil }

func (pl *pool) shared() bool { return pl.atQueues() || pl.durable != nil && pl.durable.Shared }

func (pl *pool) owes() bool { return pl.atQueues() || pl.durable != nil }

// rankOf puts the highest priority first, and then the lowest number. Numbers stay far below its top four bits.
func rankOf(priority int, number uint64) uint64 {
	return uint64(codec.MaxPriority-priority)<<60 | number
}

func priorityOf(rank uint64) int { return codec.MaxPriority - int(rank>>60) }

// offer tells the pools of a feed that it may have more.
func (c *Courier) offer(f *feed) {
	if f.takers() == 0 {
		return
	}
	ready := f.next(math.MaxUint64)
	if !ready.Empty() {
		c.renewLease(f, ready.From)
	}
	for _, t := range f.tickets {
		pl, next := t.pool, ready
		if f.delayed.Len() > 0 {
			next, _ = pl.firstOf(f)
		}
		if next.Empty() {
			continue
		}
		if pl.work.put(&t.ranked, rankOf(pl.priorityOf(f), next.From)); pl.starvedAt != 0 && pl.priorityOf(f) > pl.starvedAt {
			pl.starvedAt = 0
			c.seatAll(pl)
		}
		c.activate(pl)
	}
}

// nextWork returns the feed whose turn it is, or nil, and what firstOf says of it.
func (c *Courier) nextWork(pl *pool) (_ *feed, next codec.Span, delayed bool) {
	for t := pl.work.first(); t != nil; t = pl.work.first() {
		switch next, delayed = pl.firstOf(t.value); {
		case next.Empty():
			pl.work.remove(t)
		case pl.heldOnly && c.startsWithJob(next):
			t.value.blocked = true
			pl.work.remove(t)
		case t.rank != rankOf(pl.priorityOf(t.value), next.From):
			pl.work.put(t, rankOf(pl.priorityOf(t.value), next.From))
		default:
			return t.value, next, delayed
		}
	}
	return nil, codec.Span{}, false
}

func (c *Courier) startsWithJob(span codec.Span) bool {
	for row := range c.state.Rows(span) {
		return row.ToAny()
	}
	return false
}

func (c *Courier) seatAll(pl *pool) {
	for con := range pl.members {
		c.seat(con)
	}
}

// seat says that a consumer may have room.
func (c *Courier) seat(con *Consumer) {
	for _, s := range [...]*seat{&con.own, &con.queue} {
		if s.pool != nil && !con.stopped {
			s.pool.free.put(&s.ranked, con.turn)
			c.activate(s.pool)
		}
	}
}

// activate has a pool served, or not. Where pools share a feed, the one whose
// member has waited longest comes first.
func (c *Courier) activate(pl *pool) {
	if len(pl.work) > 0 && len(pl.free) > 0 {
		c.active.put(&pl.place, pl.free.first().rank)
	} else {
		c.active.remove(&pl.place)
	}
}

// sendBack puts a consumer behind all others.
func (c *Courier) sendBack(con *Consumer) {
	c.turns++
	con.turn = c.turns
	c.seat(con)
}

func (c *Courier) enter(pl *pool, s *seat) {
	con := s.value
	pl.spareUntil = time.Time{}
	s.pool, pl.members[con], c.consumers[con] = pl, struct{}{}, struct{}{}
	if c.sendBack(con); len(pl.members) == 1 {
		pl.until = math.MaxUint64
		for f := range pl.tickets {
			c.offer(f)
		}
	}
	c.reviewRules(con) // which may have changed since it was made
}

func (c *Courier) exit(s *seat) {
	if pl := s.pool; pl != nil {
		c.unseat(s)
		s.pool = nil
		c.dropMember(pl, s.value)
	}
}

func (c *Courier) dropMember(pl *pool, con *Consumer) {
	if delete(pl.members, con); len(pl.members) > 0 {
		return
	}
	c.active.remove(&pl.place)
	for f, t := range pl.tickets {
		if f.takers() == 0 {
			c.rest(f)
		}
		if pl.atQueues() {
			c.unlink(t)
		}
	}
	if pl.atQueues() {
		c.disband(pl)
	} else if pl.durable != nil {
		c.mark(pl)
	}
}
