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
	// handled has the unsettled numbers of each durable by its name, and of all queues under "".
	handled map[string]*queue.Set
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

func (a *acks) handledOf(durable string) *queue.Set {
	if a.handled == nil {
		a.handled = map[string]*queue.Set{}
	}
	if a.handled[durable] == nil {
		a.handled[durable] = new(queue.Set)
	}
	return a.handled[durable]
}

// judge has the writer send a verdict, with all others that gather until it runs.
func (c *Conn) judge(s *Subscription, stored codec.Stored, verdict codec.Verdict, delay time.Duration) {
	next := ack{subscription: s, span: spanOf(stored), verdict: verdict, delay: delay}
	if verdict == codec.Handled {
		next.handled = s.dues.handled(stored)
		next.handled.Add(next.span)
	}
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
	for l != nil && a.sent < len(a.list) {
		first := &a.list[a.sent]
		if first.subscription.link != l {
			// The broker would pass over it. The numbers stay among the handled, in
			// case they come to another subscription.
			a.list = slices.Delete(a.list, a.sent, a.sent+1)
			continue
		}
		l.ackFrames++
		a.numbers = a.numbers[:0]
		for end := min(a.sent+codec.MaxAckSpans, len(a.list)); a.sent < end && first.goesWith(&a.list[a.sent]); a.sent++ {
			a.list[a.sent].frame = l.ackFrames
			a.numbers = codec.AppendSpan(a.numbers, a.list[a.sent].span)
		}
		l.put(codec.Ack{Subscription: first.subscription.id, Verdict: first.verdict, Delay: first.delay, Numbers: a.numbers}.Append(l.out))
	}
}

// settle forgets the verdicts of the link's first frames.
func (a *acks) settle(frames uint64) {
	n := 0
	for ; n < a.sent && a.list[n].frame <= frames; n++ {
		if settled := &a.list[n]; settled.handled != nil {
			settled.handled.Remove(settled.span)
		}
	}
	a.list, a.sent = slices.Delete(a.list, 0, n), a.sent-n
}

// rewind readies the verdicts for a new link. The broker has taken back all that
// was not handled, so only that one is worth repeating.
func (a *acks) rewind() {
	a.list = slices.DeleteFunc(a.list, func(old ack) bool { return old.verdict != codec.Handled })
	a.sent = 0
}
