package client

import (
	"slices"
	"time"

	"github.com/gannetmq/gannet/codec"
	"github.com/gannetmq/gannet/queue"
)

// acks holds the verdicts of a Conn's subscriptions until the broker has settled
// them. Until then a message may come again, and is recognised. The Conn's mutex
// guards it.
type acks struct {
	// The first sent of list have gone out on the present link.
	list []ack
	sent int
	// settled is the verdicts that await the dispatcher; see settle.
	settled []ack
	// handled has the unsettled numbers of each durable by its name, and of all queues under "".
	handled map[string]*handledSet
	given   uint64
	numbers []byte
}

type ack struct {
	subscription *Subscription
	span         codec.Span
	verdict      codec.Verdict
	delay        time.Duration
	handled      *queue.Set // which has span, if the verdict is Handled
	frame        uint64     // its ACK frame's place on the link
}

func (a *ack) goesWith(other *ack) bool {
	return a.subscription == other.subscription && a.verdict == other.verdict && a.delay == other.delay
}

// handledSet is kept while it has numbers or members.
type handledSet struct {
	numbers queue.Set
	members int // the subscriptions that have not ended
}

func (a *acks) setOf(durable string) *handledSet {
	if a.handled == nil {
		a.handled = map[string]*handledSet{}
	}
	if a.handled[durable] == nil {
		a.handled[durable] = new(handledSet)
	}
	return a.handled[durable]
}

func (a *acks) handledOf(durable string) *queue.Set { return &a.setOf(durable).numbers }

func (a *acks) join(s *Subscription) { a.setOf(s.terms.Durable).members++ }

func (a *acks) part(s *Subscription) {
	if a.setOf(s.terms.Durable).members--; s.terms.Retries { // nobody else has its name
		delete(a.handled, s.terms.Durable)
	}
	a.prune(s.terms.Durable)
}

// prune spares the set of the queues, which all subscriptions share.
func (a *acks) prune(durable string) {
	if set := a.handled[durable]; durable != "" && set != nil && set.members == 0 && set.numbers.Len() == 0 {
		delete(a.handled, durable)
	}
}

// judge has the writer send a verdict, with all others that gather until it runs.
func (c *Conn) judge(s *Subscription, stored codec.Stored, verdict codec.Verdict, delay time.Duration) {
	next := ack{subscription: s, span: spanOf(stored), verdict: verdict, delay: delay}
	if verdict == codec.Handled && stored.Number < codec.FirstStreamed {
		if s.ended.Load() && !s.terms.Retries && !stored.Queued { // its set may have been pruned
			s.dues.fromDurable = c.acks.handledOf(s.terms.Durable)
		}
		next.handled = s.dues.handled(stored)
		next.handled.Add(next.span)
	}
	c.acks.given++
	c.acks.add(&next)
	if l := c.link; l != nil {
		l.put(l.out)
	}
}

func spanOf(stored codec.Stored) codec.Span {
	return codec.Span{From: stored.Number, To: stored.Number + 1}
}

func (a *acks) add(next *ack) {
	if len(a.list) > a.sent {
		last := &a.list[len(a.list)-1]
		if last.span.To == next.span.From && last.goesWith(next) && last.handled == next.handled && last.span.Len()+next.span.Len() <= codec.MaxPrefetch {
			last.span.To = next.span.To
			return
		}
	}
	a.list = append(a.list, *next)
}

// sendAcks puts the verdicts that have gathered on the link.
func (c *Conn) sendAcks() {
	a, l := &c.acks, c.link
	if l == nil || a.sent == len(a.list) {
		return
	}
	// The broker would pass over these. Their numbers stay among the handled, in
	// case they come to another subscription.
	unsent := slices.DeleteFunc(a.list[a.sent:], func(late ack) bool { return late.subscription.link != l })
	for a.list = a.list[:a.sent+len(unsent)]; a.sent < len(a.list); {
		first := &a.list[a.sent]
		l.ackFrames++
		a.numbers = a.numbers[:0]
		for end := min(a.sent+codec.MaxAckSpans, len(a.list)); a.sent < end && first.goesWith(&a.list[a.sent]); a.sent++ {
			a.list[a.sent].frame = l.ackFrames
			a.numbers = codec.AppendSpan(a.numbers, a.list[a.sent].span)
		}
		l.put(codec.Ack{Subscription: first.subscription.id, Verdict: first.verdict, Delay: first.delay, Numbers: a.numbers}.Append(l.out))
	}
}

// settle takes in that the link's first frames have taken effect. A second copy of
// one of their messages may have arrived before this news, so their numbers stay
// among the handled until the dispatcher has got as far.
func (c *Conn) settle(frames uint64) {
	a, n := &c.acks, 0
	for n < a.sent && a.list[n].frame <= frames {
		n++
	}
	if n > 0 {
		a.settled = append(a.settled, a.list[:n]...)
		a.list, a.sent = slices.Delete(a.list, 0, n), a.sent-n
		c.post(event{settled: n})
	}
}

// forgetSettled forgets the verdicts whose settling the dispatcher has passed, unless
// a message that began before that is still arriving, or waits.
func (d *dispatcher) forgetSettled() {
	if d.settled == 0 || len(d.unfinished.All())+d.lineup.splits > 0 {
		return
	}
	d.conn.mu.Lock()
	defer d.conn.mu.Unlock()
	a := &d.conn.acks
	for _, settled := range a.settled[:d.settled] {
		if settled.handled != nil {
			settled.handled.Remove(settled.span)
			a.prune(settled.subscription.terms.Durable)
		}
	}
	a.settled, d.settled = slices.Delete(a.settled, 0, d.settled), 0
}

// disregard is for a subscription that the broker has refused. What was sent for it
// has had no effect, so its numbers stay among the handled.
func (a *acks) disregard(s *Subscription) {
	for i := range a.list {
		if a.list[i].subscription == s {
			a.list[i].handled = nil
		}
	}
}

// awaitLink reports whether there are verdicts that the next link will carry.
func (a *acks) awaitLink() bool {
	return slices.ContainsFunc(a.list, func(v ack) bool { return !v.subscription.ended.Load() && !v.subscription.draining })
}

// rewind readies the verdicts for a new link. The broker has taken back all that
// was not handled, so only that one is worth repeating.
func (a *acks) rewind() {
	a.list = slices.DeleteFunc(a.list, func(old ack) bool { return old.verdict != codec.Handled || old.span.From >= codec.FirstStreamed })
	a.sent = 0
}
