package courier

import (
	"iter"
	"time"

	"github.com/gannetmq/gannet/codec"
	"github.com/gannetmq/gannet/engine/internal/store"
)

// A message that has failed comes again after a pause that doubles.
const (
	firstBackoff = 100 * time.Millisecond
	lastBackoff  = 30 * time.Second
)

// pause returns how long a message of a feed waits that has failed so often.
type pause func(f *feed, failures uint32) time.Duration

func backOff(_ *feed, failures uint32) time.Duration {
	return min(firstBackoff<<min(failures-1, 16), lastBackoff)
}

// owing yields the parts of a span that are owed, and can go to the consumer.
func (c *Courier) owing(con *Consumer, span codec.Span) iter.Seq2[*store.Lane, codec.Span] {
	return func(yield func(*store.Lane, codec.Span) bool) {
		for lane, part := range c.state.Owing(c.state.Space(con.client.space), con.durable(), span) {
			if con.mayTake(lane) && !yield(lane, part) {
				return
			}
		}
	}
}

func (c *Courier) judge(con *Consumer, span codec.Span, verdict codec.Verdict, delay time.Duration) {
	w := &con.window
	if con.left {
		return
	}
	if c.tally(con, verdict, span.Len()); span.From >= codec.FirstStreamed {
		return
	}
	switch verdict {
	case codec.Handled:
		if w.remove(span) == span.Len() {
			c.handled = store.Extend(c.handled, span)
		} else {
			c.handleLate(con, span)
		}
	case codec.Working:
		w.extend(span, c.now)
	case codec.Failed, codec.Deferred:
		wait := backOff
		if verdict == codec.Deferred {
			wait = func(*feed, uint32) time.Duration { return delay }
		}
		for part := range store.Parts(&w.sent, span) {
			c.fail(con, part, wait, true)
		}
		c.sendBack(con) // so that another gets them, if one is free
	}
}

// handleLate takes the verdict on messages that the consumer had before a timeout
// or a reconnect. They may be with another by now, on their way to it again,
// or among the dead letters.
func (c *Courier) handleLate(con *Consumer, span codec.Span) {
	con.client.late = true
	con.window.unsent.Remove(span)
	for lane, part := range c.state.Owing(c.state.Space(con.client.space), con.durable(), span) {
		if l := lane.Ledger; !con.mayTake(lane) && !con.worksAt(l.Subject) || l.Durable == nil && !allowsQueue(con.reads, l) {
			continue
		}
		if f := c.feeds[lane]; f != nil {
			f.ready.Remove(part)
		}
		c.handled = store.Extend(c.handled, part)
	}
}

// settle ends an ACK frame, whose consumer may be nil.
func (c *Courier) settle(cl *Client, con *Consumer) {
	c.note = c.note[:0]
	if con != nil && !con.left {
		if len(c.handled) > 0 {
			name := ""
			if d := con.durable(); d != nil {
				name = d.Name
			}
			c.note, c.handled = store.AppendAck(c.note, cl.space, name, c.handled), c.handled[:0]
		}
		w := &con.window
		if w.prefetch.probe != 0 && !w.has(w.prefetch.probe) {
			w.prefetch.returned(c.now)
		}
		w.progressAt, con.restsUntil = c.now, 0
		c.seat(con)
		c.checkDrained(con)
	}
	next := waiter{epoch: c.partition.Note(c.note), client: cl, acks: cl.acks, late: cl.late}
	if n := len(c.settling); n > 0 && c.settling[n-1].client == cl && c.settling[n-1].epoch == next.epoch {
		next.late, c.settling = next.late || c.settling[n-1].late, c.settling[:n-1]
	}
	cl.late, c.settling = false, append(c.settling, next)
}

// fail counts a failed delivery of sent messages. They come again after a pause,
// unless they are to blame and have failed too often.
func (c *Courier) fail(con *Consumer, span codec.Span, wait pause, toBlame bool) {
	con.window.remove(span)
	for lane, part := range c.owing(con, span) {
		f := c.feedOf(lane)
		for !part.Empty() {
			failures, same := c.failuresOf(f, part.From), codec.Span{From: part.From, To: part.From + 1}
			for same.To < part.To && c.failuresOf(f, same.To) == failures {
				same.To++
			}
			part.From = same.To
			if toBlame && c.areTooMany(f, failures+1) {
				c.config.Logger.Warn("moving messages to the dead letters", "subject", lane.Ledger.Subject.Address.String(), "count", same.Len())
				c.note = store.AppendBury(c.note[:0], con.client.space, []codec.Span{same})
				c.partition.Note(c.note)
			} else {
				c.retry(f, same, failures+1, wait(f, failures+1))
			}
		}
	}
}

func (c *Courier) retry(f *feed, span codec.Span, failures uint32, wait time.Duration) {
	ledger, name := f.lane.Ledger, ""
	if ledger.Durable != nil {
		name = ledger.Durable.Name
	}
	c.note = store.AppendFail(c.note[:0], ledger.Space.Key, name, failures, []codec.Span{span})
	if f.failedIn = c.partition.Note(c.note); f.failures == nil {
		f.failures = map[uint64]uint32{}
	}
	for number := span.From; number < span.To; number++ {
		f.failures[number] = failures
	}
	if wait == 0 {
		c.giveBack(f, span)
	} else {
		c.giveBackLater(f, span, wait)
	}
}
