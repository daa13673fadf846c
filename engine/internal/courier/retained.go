package courier

import (
	"slices"

	"github.com/gannetmq/gannet/engine/internal/store"
	"github.com/gannetmq/gannet/queue"
)

// SendRetained has a routed subscription get the retained values that it matches, as
// claims. A new one does without those that it has had since it was routed. It gets only those among a set, unless that is nil.
func (p *Port) SendRetained(s Subscriber, isNew bool, among *queue.Set) {
	p.requests = append(p.requests, request{call: func() { p.courier.claimRetained(s, isNew, among) }})
}

func (c *Courier) claimRetained(s Subscriber, isNew bool, among *queue.Set) {
	namespace, pattern := s.Interest()
	rows := c.state.Retained(c.state.Space(store.KeyOf(namespace)), pattern, s.Guarded())
	if rows = slices.DeleteFunc(rows, func(row store.Row) bool { return among != nil && !among.Contains(row.Number()) }); len(rows) == 0 {
		return
	}
	con := s.Consumer()
	if con == nil || con.stopped {
		return
	}
	for _, row := range rows {
		if !isNew || con.firstClaim == 0 || row.Number() < con.firstClaim {
			c.claim(c.claimsOf(con, row.Priority(), true), row.Span())
		}
	}
}

// isOutdated reports whether a feed's message was a retained value, and has been followed by another that the consumer gets too.
func (c *Courier) isOutdated(con *Consumer, f *feed, row store.Row) bool {
	return f.stored.Retained && !con.terms.Peek && !c.state.IsRetained(row)
}

// isReplayed reports whether a feed has a message as a retained value.
func (f *feed) isReplayed(number uint64) bool {
	if f.lane == nil {
		return f.stored.Retained
	}
	d := f.lane.Ledger.Durable
	return d != nil && d.Session != nil && d.Session.Replayed.Contains(number)
}
