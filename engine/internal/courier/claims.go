package courier

import (
	"cmp"

	"github.com/gannetmq/gannet/codec"
	"github.com/gannetmq/gannet/engine/internal/store"
	"github.com/gannetmq/gannet/queue"
)

// A plain subscription, a replay, a peek and a tail are owed nothing. They have claims,
// which are in memory only, need no acknowledgement, and are lost when the store is full.

// replayPriority is that of all of a replay, which goes by number alone.
const replayPriority = codec.MinPriority

func (c *Courier) claimsOf(con *Consumer, priority int, retained bool) *feed {
	if con.terms.Ordered {
		priority = replayPriority
	}
	for _, f := range con.claims {
		if f.priority == priority && f.stored.Retained == retained {
			return f
		}
	}
	if con.own.pool == nil {
		c.enter(newPool(con.terms.Ordered), &con.own)
	}
	c.addClaimant(con)
	f := &feed{priority: priority, stored: codec.Stored{Retained: retained}}
	con.claims = append(con.claims, f)
	c.link(con.own.pool, f)
	return f
}

// observe gives a replay or a peek what is stored, and a replay nothing below a number.
func (c *Courier) observe(con *Consumer, from uint64) {
	c.reviewRules(con)
	if con.terms.Retained {
		c.claimRetained(con.subscriber, false, nil)
		return
	}
	if con.terms.Tail {
		c.claimsOf(con, replayPriority, false)
		c.replays++
		return
	}
	if !con.terms.Peek {
		c.claimsOf(con, replayPriority, false).unsearched = c.state.Since(con.terms.From).Within(codec.Span{From: min(from, c.state.NextNumber), To: c.state.NextNumber})
		c.searching, c.replays = append(c.searching, con), c.replays+1
		return
	}
	for ledger := range c.state.Space(con.client.space).Queues(queuePattern(con.pattern)) {
		if !allowsQueue(con.reads, ledger) {
			continue
		}
		for _, lane := range ledger.Lanes {
			f := c.claimsOf(con, lane.Priority, false)
			f.stored = codec.Stored{Queued: true, Dead: ledger.Dead}
			for span := range lane.Owed.Spans(queue.Everything) {
				f.ready.Add(span)
			}
		}
	}
	for _, f := range con.claims {
		c.offer(f)
	}
}

// claimRun gives new messages to the plain subscriptions and replays that match.
func (c *Courier) claimRun(run *store.Run) {
	if run.Queued && c.replays == 0 {
		return
	}
	for _, s := range c.find(run.Subject.Space.Name, run.Subject.Address, anyone) {
		if !s.MayRead(run.Subject.Address, run.Subject.Original()) {
			continue
		}
		if cl := s.Claimant(); cl == nil || cl.session != nil && cl.session.Owes(run.From) {
			continue
		}
		con := s.Consumer()
		if con == nil || con.stopped || con.draining || con.terms.Durable != "" {
			continue
		}
		switch span := run.Span; {
		case con.terms.Tail:
			c.claimSample(con, span)
		case con.terms.From == 0 && !run.Queued:
			con.firstClaim = cmp.Or(con.firstClaim, span.From)
			c.claim(c.claimsOf(con, run.Priority, false), span)
		case con.terms.From != 0 && con.own.pool != nil: // or else observe is still to come
			for row := range c.state.Rows(run.Span) {
				if row.ID() >= con.terms.From {
					break
				}
				span.From++
			}
			c.claim(con.claims[0], span)
		}
	}
}

// claimSample gives a tail the start of some new messages, unless observe is still to come.
func (c *Courier) claimSample(con *Consumer, span codec.Span) {
	if con.own.pool == nil {
		return
	}
	for row := range c.state.Rows(span) {
		if !con.sampler.Takes(row.Size(), con.claimed(), c.now) {
			break
		}
		c.reportLoss(con, store.Losses{Dropped: con.sampler.Skipped})
		c.claim(con.claims[0], row.Span())
		con.sampler.Skipped, span.From = 0, row.Number()+1
	}
	con.sampler.Skipped += uint64(span.Len())
}

func (c *Courier) claim(f *feed, span codec.Span) {
	wasEmpty := f.ready.Len() == 0
	if f.ready.Add(span); wasEmpty {
		c.offer(f)
	}
}

// loseClaims takes messages that have been removed from a consumer, and tells it.
func (c *Courier) loseClaims(con *Consumer, removed *queue.Set, cause store.Cause) {
	var lost store.Losses
	for _, f := range con.claims {
		for span := range store.Common(&f.ready, removed) {
			lost.Count(cause, f.ready.Remove(span))
		}
	}
	c.reportLoss(con, lost)
}

func (c *Courier) reportLoss(con *Consumer, lost store.Losses) {
	if lost != (store.Losses{}) && !con.terms.Peek {
		c.tell(con.client, func() { con.subscriber.Lost(lost) })
	}
}

func (con *Consumer) claimed() (n int) {
	for _, f := range con.claims {
		n += f.ready.Len()
	}
	return n
}
