package engine

import (
	"bytes"

	"github.com/gannetmq/gannet/codec"
	"github.com/gannetmq/gannet/queue"
)

// What an outlet drops is counted here, once for each shadow that would have had
// it. The other node only passes the counts on to its subscriptions.

// maxSetbacks is how many may wait to be told. A request whose reply is lost beyond that times out.
const maxSetbacks = 1 << 16

var errReplyDropped = codec.Errorf(codec.CodeBusy, "the reply was dropped on its way from another node")

// retire counts the first messages of a run that leave the outbox. They were offered only to wait there.
func (o *outlet) retire(t *tag, run *queue.Run, count int32, fate queue.Fate) {
	stats := &o.conn.loop.stats
	t.subscription.waiting -= int64(count)
	stats.Waiting, stats.Offered = stats.Waiting-uint64(count), stats.Offered-uint64(count)
	switch {
	case fate == queue.Sent:
		stats.Forwarded += uint64(count)
	case t.alone:
		o.loseAlone(t, run.Frames, count, fate)
	default:
		o.loseForAll(t, run.Frames, count, fate)
	}
}

func (o *outlet) loseAlone(t *tag, first codec.Frame, count int32, fate queue.Fate) {
	s := o.shadows[t.subscription.id] // which may have taken the place of the tag's
	if s == nil {
		s = t.subscription
	}
	if o.lose(s, t, first.Class(), count, fate); s.takesReplies() {
		_, request, _ := codec.ParsePrivate(first.Address().Subject())
		o.noteSetback(codec.Setback{Interest: s.id, Request: request, Expired: fate == queue.Expired})
	}
}

// loseForAll looks up who would have had each stretch of messages with the same addresses.
func (o *outlet) loseForAll(t *tag, frames []byte, count int32, fate queue.Fate) {
	for count > 0 {
		first, same := codec.First(frames), int32(0)
		address, original := first.Address(), first.Original()
		for ; same < count && bytes.Equal(codec.Frame(frames).Address(), address) && bytes.Equal(codec.Frame(frames).Original(), original); same++ {
			frames = frames[len(codec.First(frames)):]
		}
		count -= same
		found, _ := o.conn.loop.matchesOf(t.source, address) // checked on arrival
		for _, b := range found.Buckets {
			for i := 0; b.Gateway == &o.gateway.member && i < len(b.Members); i++ {
				if s := b.Members[i].Subscription; s.mayRead(address, original) {
					o.lose(s, t, first.Class(), same, fate)
				}
			}
		}
	}
}

// lose has messages wait for a shadow, and leave unsent.
func (o *outlet) lose(s *subscription, t *tag, class codec.Class, count int32, fate queue.Fate) {
	c, stats, own := o.conn, &o.conn.loop.stats, tag{subscription: s, overflow: t.overflow}
	s.waiting += int64(count)
	stats.Waiting, stats.Offered = stats.Waiting+uint64(count), stats.Offered+uint64(count)
	if c.retire(&own, class, count, fate); c.isTooSlowFor(&own, fate) {
		o.noteSetback(codec.Setback{Interest: s.id})
	}
}

func (o *outlet) noteSetback(s codec.Setback) {
	if len(o.setbacks) < maxSetbacks {
		o.setbacks[s] = struct{}{}
	}
	o.conn.markDirty()
}

func (o *outlet) reportLosses() {
	c := o.conn
	if c.report(); len(o.setbacks) == 0 {
		return
	}
	for s := range o.setbacks {
		c.put(s.Append(c.reserveControl()))
	}
	o.setbacks = map[codec.Setback]struct{}{}
}

func (in *inlet) passOnLoss(loss codec.Loss) {
	if loss == (codec.Loss{}) {
		in.reportGap()
		return
	}
	in.withInterest(loss.Subscription, func(s *subscription) {
		if loss.Subscription = s.id; !s.takesReplies() && loss.Dropped+loss.Expired > 0 {
			s.conn.noteLossAfar(s, loss)
		}
	})
}

func (c *conn) noteLossAfar(s *subscription, loss codec.Loss) {
	if c.sendLoss(loss); !s.looks {
		own := c.ownLosses()
		own.Dropped, own.Expired = own.Dropped+loss.Dropped, own.Expired+loss.Expired
	}
}

func (in *inlet) passOnSetback(setback codec.Setback) {
	in.withInterest(setback.Interest, func(s *subscription) {
		switch c := s.conn; {
		case setback.Request == 0:
			c.fail(errTooSlow)
		case setback.Expired && s.takesReplies():
			c.refuseRequest(claim{request: setback.Request}, errReplyExpired)
		case s.takesReplies():
			c.refuseRequest(claim{request: setback.Request}, errReplyDropped)
		}
	})
}

// withInterest calls f on the loop of a subscription, unless that has ended.
func (in *inlet) withInterest(id uint32, f func(*subscription)) {
	l := in.conn.loop
	if s := l.findInterest(id); s != nil {
		l.runOn(s.conn.loop, func() {
			if s.conn.state == open && !s.ended {
				f(s)
			}
		})
	}
}

// isCutOff reports whether an inlet that has ended may have lost messages, for clients that stay.
func (in *inlet) isCutOff() bool { return in.answered && !in.finished && !in.conn.loop.refusing }

// reportBreak tells each connection with a subscription that it may lose messages, by a LOSS without a count.
func (in *inlet) reportBreak() {
	from := in.conn.loop
	in.conn.log().Warn("the connection with a node has broken, and its non-persistent messages are lost until it is back")
	in.nodes.mu.Lock()
	in.nodes.toldUpTo[in.socket.Peer] = in.nodes.lastInterest
	in.nodes.mu.Unlock()
	for _, l := range from.broker.loops {
		from.runOn(l, func() {
			for c := range l.conns {
				if c.state == open && len(c.subscriptions) > 0 {
					c.sendLoss(codec.Loss{})
				}
			}
		})
	}
}

// reportGap does the same for the subscriptions that were made while there was no inlet, and the other node had clients.
func (in *inlet) reportGap() {
	n, conns := in.nodes, map[*conn]bool{}
	n.mu.Lock()
	told := n.toldUpTo[in.socket.Peer]
	for id, s := range n.byInterest {
		if int32(id-told) > 0 && int32(id-in.lastBefore) <= 0 && !s.takesReplies() { // as the numbers wrap around
			conns[s.conn] = true
		}
	}
	n.mu.Unlock()
	for c := range conns {
		in.conn.loop.runOn(c.loop, func() {
			if c.state == open {
				c.sendLoss(codec.Loss{})
			}
		})
	}
}
