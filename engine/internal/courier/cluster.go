package courier

import (
	"errors"
	"time"

	"github.com/gannetmq/gannet/codec"
	"github.com/gannetmq/gannet/engine/internal/partition"
	"github.com/gannetmq/gannet/engine/internal/store"
	"github.com/gannetmq/gannet/queue"
)

// Grace is how long the members of durables have to find a new leader, or to get through
// to the same one again, before they count as away.
const Grace = 5 * time.Second

// Cluster is what the courier of one of its partitions needs beyond a single broker's.
type Cluster interface {
	// TimedOut passes a failure on to the partition that counts them. Port.Receive calls it.
	TimedOut(Subscriber)
	// TookBack says that a subscriber's messages await its verdict no longer, though it has given none. Likewise.
	TookBack(Subscriber, codec.Span)
	// Execute has a will published. It does not wait.
	Execute(Testament)
}

// Resign is Close for a partition that goes on under another leader.
func (c *Courier) Resign() {
	c.halt()
	c.partition.Resign()
	c.timer.Stop()
	c.reader.Rest()
}

// isDeposed reports whether no commit will succeed any more.
func (c *Courier) isDeposed() bool {
	failure := c.partition.Failure
	return failure != nil && errors.Is(partition.Refusal(failure), codec.CodeNoMajority)
}

func (c *Courier) tookBack(con *Consumer, span codec.Span) {
	if cluster := c.config.Cluster; cluster != nil {
		c.tell(con.client, func() { cluster.TookBack(con.subscriber, span) })
	}
}

// Lose precedes the leaving of a consumer whose node shuts down, or can no longer be heard. That is no fault of its client's.
func (con *Consumer) Lose() { con.ask(Request{Kind: ToLose}) }

func (c *Courier) lose(con *Consumer) {
	con.window.assumeSent(c.now)
	if con.lost = true; con.durable() != nil {
		con.own.pool.spareUntil = time.Now().Add(Grace)
	}
}

// isSpared reports whether a durable's member has time left to come back.
func (c *Courier) isSpared(d *store.Durable) bool {
	idleSince, pl := d.IdleSince, c.durables[d]
	if pl != nil {
		idleSince = pl.marked.IdleSince
	}
	return !c.markedAway && idleSince == 0 || pl.isSpared()
}

func (pl *pool) isSpared() bool { return pl != nil && !pl.spareUntil.IsZero() }

// endGrace counts a lost member as away, once its time is up.
func (c *Courier) endGrace(pl *pool, now time.Time) {
	if pl.isSpared() && now.After(pl.spareUntil) {
		if pl.spareUntil = (time.Time{}); len(pl.members) == 0 && !pl.removing {
			c.leaveRetries(pl, false)
			c.mark(pl)
		}
	}
}

// HasQueues reports whether Port.Arrived can matter at present.
func (c *Courier) HasQueues() bool { return c.hasQueues.Load() }

// Claims are in memory only. So that a new leader can make them again, each node is told
// their floor now and then, and remembers how far each of its subscriptions has got.

// Floor has the client's loop call f with a number below which no claim waits, behind the deliveries of those that did.
func (c *Courier) Floor(cl *Client, f func(floor uint64)) {
	cl.port.Ask(Request{call: func() {
		floor := c.state.NextNumber
		for con := range c.consumers {
			for _, claims := range con.claims {
				if first := claims.ready.First(queue.Everything); !first.Empty() && !con.terms.Observes() && !claims.stored.Retained {
					floor = min(floor, first.From)
				}
			}
		}
		c.tell(cl, func() { f(floor) })
	}})
}

// Resumption is some plain subscriptions that an earlier leader has served.
type Resumption interface {
	// Begin returns the least number and the least ID that any of them lacks. They take new claims from now on.
	Begin() (number, id uint64)
	// Lacks reports whether a subscription is one of them, and has yet to get a message of some priority.
	Lacks(s Subscriber, priority int, number, id uint64) bool
}

// Resume gives them their claims on what is stored.
func (c *Courier) Resume(p *Port, r Resumption) {
	p.Ask(Request{call: func() {
		var (
			subject *store.Subject
			found   []*Consumer
		)
		number, id := r.Begin()
		for row := range c.state.Rows(c.state.Since(id).Within(codec.Span{From: number, To: c.state.NextNumber})) {
			if next := c.state.Subject(row); next != subject {
				subject, found = next, c.claimants(found[:0], next)
			}
			for _, con := range found {
				if f := c.claimsOf(con, row.Priority(), false); c.state.IsForAll(row) && r.Lacks(con.subscriber, f.priority, row.Number(), row.ID()) {
					c.claim(f, row.Span())
				}
			}
		}
	}})
}

// claimants appends the plain consumers of a subject.
func (c *Courier) claimants(dst []*Consumer, subject *store.Subject) []*Consumer {
	for _, s := range c.find(subject.Space.Name, subject.Address, anyone) {
		if s.Claimant() == nil || !s.MayRead(subject.Address, subject.Original()) {
			continue
		}
		if con := s.Consumer(); con != nil && !con.stopped && !con.draining && con.terms.Durable == "" && !con.terms.Observes() {
			dst = append(dst, con)
		}
	}
	return dst
}
