package courier

import (
	"bytes"
	"slices"
	"time"

	"github.com/gannetmq/gannet/engine/internal/store"
	"github.com/gannetmq/gannet/queue"
)

// SendRetained has a routed subscription get the retained values that it matches, as
// claims. A new one does without those that it has had since it was routed. It gets only those among a set, unless that is nil.
func (p *Port) SendRetained(s Subscriber, isNew bool, among *queue.Set) {
	p.Ask(Request{Kind: ToSendRetained, Subscriber: s, Details: &Details{IsNew: isNew, Among: among}})
}

// seekTime is how long a round looks for the retained values of wildcards, before others have the partition.
const seekTime = 2 * time.Millisecond

type seeking struct {
	Subscriber
	isNew bool
	among *queue.Set
}

// seekRetained does so at once, unless that could take long after others have. Clients then take turns.
func (c *Courier) seekRetained(s seeking) {
	if _, pattern := s.Interest(); !bytes.ContainsAny(pattern.Subject(), "*>") || len(c.seekers) == 0 && c.hasTimeToSeek() {
		c.claimRetained(s.Subscriber, s.isNew, s.among)
		return
	}
	con := s.Consumer()
	switch {
	case con == nil:
	case len(con.client.seeking) == maxRequests:
		c.tell(con.client, func() { con.client.peer.Warn(errFlood) })
	default:
		if con.client.seeking = append(con.client.seeking, s); len(con.client.seeking) == 1 {
			c.seekers = append(c.seekers, con.client)
		}
	}
}

func (c *Courier) hasTimeToSeek() bool { return time.Since(c.config.Epoch)-c.now < seekTime }

// seekInTurn is part of each round.
func (c *Courier) seekInTurn() {
	for first := true; len(c.seekers) > 0 && (first || c.hasTimeToSeek()); first = false {
		cl := c.seekers[0]
		s := cl.seeking[0]
		if c.seekers, cl.seeking = c.seekers[1:], cl.seeking[1:]; len(cl.seeking) > 0 {
			c.seekers = append(c.seekers, cl)
		}
		if s.Consumer() != nil && !s.Consumer().stopped {
			c.claimRetained(s.Subscriber, s.isNew, s.among)
		}
	}
	if len(c.seekers) > 0 {
		c.bell.Ring()
	}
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
