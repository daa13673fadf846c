package engine

import (
	"github.com/gannetmq/gannet/codec"
	"github.com/gannetmq/gannet/engine/internal/courier"
	"github.com/gannetmq/gannet/engine/internal/route"
	"github.com/gannetmq/gannet/engine/internal/store"
	"github.com/gannetmq/gannet/queue"
)

// subscriber is a subscription as the courier sees it.
type subscriber subscription

// neverAConsumer stands for the consumer of a subscription that was unrouted before it needed one.
var neverAConsumer = new(courier.Consumer)

// consumerIfAny makes none.
func (s *subscription) consumerIfAny() *courier.Consumer {
	if con := s.consumer.Load(); con != neverAConsumer {
		return con
	}
	return nil
}

func (s *subscriber) Consumer() *courier.Consumer {
	if s.consumer.Load() == nil {
		s.consumer.CompareAndSwap(nil, s.conn.asClient().NewConsumer(s, codec.Terms{}))
	}
	return (*subscription)(s).consumerIfAny()
}

func (s *subscriber) Claimant() *courier.Client {
	if s.deferring.Load() {
		return nil
	}
	return s.conn.asClient()
}

func (s *subscriber) IsTail() bool { return (*subscription)(s).isTail() }

func (s *subscriber) Acknowledges() bool { return !s.mute.Load() }

func (s *subscriber) Guarded() bool { return s.conn.mqtt != nil }

func (s *subscriber) Interest() (route.Name, codec.Address) {
	return s.conn.namespace.Name(), codec.Address(s.pattern)
}

func (s *subscriber) MayRead(subject, original codec.Address) bool {
	return (*subscription)(s).mayRead(subject, original)
}

func (s *subscriber) Joined(token uint32, refusal error) {
	switch s := (*subscription)(s); {
	case refusal != nil:
		s.remove(true)
	case !s.unrouted.Load() && (s.conn.uplink == nil || s.conn.uplink.streams):
		s.route()
	}
	if refusal == nil && s.conn.spread() {
		s.conn.asClient().Barrier(token)
	} else {
		(*peer)(s.conn).Answer(token, nil, refusal)
	}
}

func (s *subscriber) Deliver(d *courier.Delivery) {
	c := s.conn
	l, t := c.loop, tag{subscription: (*subscription)(s), id: d.ID, label: d.Label, revocations: s.revocations}
	if c.keep(); c.state != open || s.ended {
		t.retire(d.Class, d.Count, true, t.fateOf(queue.Dropped), 0)
		return
	}
	if c.jam == nil {
		c.beginJam()
	}
	s.waiting += int64(d.Count)
	l.stats.Offered, l.stats.Waiting = l.stats.Offered+uint64(d.Count), l.stats.Waiting+uint64(d.Count)
	c.jam.Push(&d.Run, t, l.now)
	c.markDirty()
}

func (s *subscriber) Revoke() {
	if s.revocations++; s.waiting > 0 {
		s.conn.jam.hasUnwanted = true
	}
}

func (s *subscriber) Lost(lost store.Losses) {
	c := s.conn
	if c.state != open || s.ended {
		return
	}
	if l, class := c.loop, codec.NewClass(codec.Persistent, codec.MaxQoS, codec.MinPriority); !s.IsTail() {
		l.stats.Offered += lost.Dropped + lost.Expired
		c.lose(&l.drops.Removed, class, lost.Dropped)
		c.lose(&l.drops.Expired, class, lost.Expired)
	}
	c.sendLoss(codec.Loss{Subscription: s.id, Dropped: lost.Dropped, Expired: lost.Expired})
}

func (s *subscriber) Drained() {
	s.awaitsCourier = false
	s.conn.report()
	(*subscription)(s).endIfDrained()
}

func (s *subscriber) Ended(cause error) {
	if s.conn.mqtt != nil && s.filter == nil { // it is the session
		s.conn.fail(cause)
	} else if s.conn.state == open && !s.ended {
		(*subscription)(s).endFor(cause)
	}
}

// appendStored is appendRun for persistent messages.
func (c *conn) appendStored(dst []byte, t *tag, frames []byte, count int32) []byte {
	k := c.custody
	if k.stored != t.label.Stored {
		dst = t.label.Append(dst)
	}
	k.stored = t.label.Stored
	k.stored.Number += uint64(count)
	dst = c.appendRun(dst, codec.Origin{Subscription: t.subscription.id, Connection: t.label.Sender, ID: t.id}, frames, count)
	k.position = c.allowance.Sent + uint64(len(dst)-len(c.out.B))
	return dst
}

// retireStored is retire for the next messages of a persistent entry.
func (c *conn) retireStored(e *entry, count int32, fate queue.Fate) {
	if c.uplink != nil && fate == queue.Sent {
		c.uplink.unanswered += int(count)
	}
	stored := e.Tag.fateOf(fate)
	if stored == courier.Unsent || stored == courier.Unclaimed || stored == courier.UnclaimedValue {
		fate = givenBack
	}
	e.Tag.retire(e.Class, count, count == e.Count, stored, max(c.custody.position, c.allowance.Sent))
	c.retire(&e.Tag, e.Class, count, fate)
}

func (t *tag) fateOf(fate queue.Fate) courier.Fate {
	switch s := t.subscription; {
	case t.label.Owed && fate == queue.Sent:
		return courier.Sent
	case t.label.Owed:
		return courier.Unsent
	case s.ended || t.revocations == s.revocations:
		return courier.Done
	case t.label.Retained:
		return courier.UnclaimedValue
	}
	return courier.Unclaimed
}

// retire tells the courier of the next messages of a persistent entry.
func (t *tag) retire(class codec.Class, count int32, last bool, fate courier.Fate, position uint64) {
	numbers := codec.Span{From: t.label.Number, To: t.label.Number + uint64(count)}
	r := courier.Retirement{Numbers: numbers, Fate: fate, Priority: class.Priority(), Position: position, Tenure: t.label.Tenure}
	if t.label.Number = numbers.To; last {
		r.HeldBytes = int(t.label.HeldBytes)
	}
	t.subscription.consumer.Load().Retire(r)
}
