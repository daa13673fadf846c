package engine

import "github.com/gannetmq/gannet/codec"

func (c *conn) unsubscribe(frame codec.Frame) error {
	request, err := codec.ParseUnsubscribe(frame)
	if err != nil {
		return err
	}
	if s := c.subscriptions[request.Subscription]; s != nil && request.Drain && s.interest != 0 && !s.awaitsNodes {
		s.drainAfar(request)
	} else {
		c.leave(s, request)
	}
	return nil
}

// leave ends a subscription, which may be nil or have ended.
func (c *conn) leave(s *subscription, request codec.Unsubscribe) {
	if s == nil || c.subscriptions[s.id] != s {
		c.report()
		c.answer(request.Token, nil)
		return
	}
	c.loop.collect() // what was published before is for it,
	s.unroute()
	c.loop.collect() // and so is what other loops picked it for meanwhile
	c.report()
	switch con := s.consumerIfAny(); {
	case request.Drain && !s.draining && !s.ended:
		if s.draining, s.drainToken, s.awaitsCourier = true, request.Token, con != nil; con != nil {
			con.Drain()
		}
		s.endIfDrained()
	case con == nil:
		s.remove(true)
		c.answerChange(request.Token)
	case request.Drain || request.Pause:
		s.end()
		c.spread()
		con.Pause()
		c.ask().Barrier(request.Token)
	default:
		s.remove(true)
		c.spread()
		c.ask().Barrier(request.Token)
	}
}

func (s *subscription) unroute() {
	if !s.unrouted.Swap(true) && s.routed {
		if s.conn.loop.unlockRoutes(); s.interest != 0 {
			s.conn.loop.broker.nodes.withdraw(s, true)
		}
		s.conn.loop.routes.Remove(s.conn.namespace, &s.member)
		s.countOrdered()
	}
	s.consumer.CompareAndSwap(nil, neverAConsumer)
}

// endIfDrained keeps a subscription that may have messages to acknowledge.
func (s *subscription) endIfDrained() {
	switch {
	case !s.draining || s.waiting > 0 || s.awaitsCourier:
	case s.consumerIfAny() == nil:
		s.remove(true)
	default:
		s.end()
	}
}

// end stops all sending. What waits is dropped by the next sweep.
func (s *subscription) end() {
	c := s.conn
	s.unroute()
	if s.ended = true; s.waiting > 0 {
		c.jam.hasUnwanted = true
	}
	if s.draining && c.state == open {
		c.answer(s.drainToken, nil)
	}
	s.draining = false
}

// remove ends the subscription and frees its number, unless that is done.
func (s *subscription) remove(inGoodOrder bool) {
	c := s.conn
	if c.subscriptions[s.id] != s {
		return
	}
	s.end()
	if delete(c.subscriptions, s.id); c.custody != nil {
		delete(c.custody.watched, s)
	}
	if c.levels -= int(s.levels); s.isTail() {
		c.loop.broker.tails.Add(-1)
	}
	c.loop.stats.Subscriptions--
	c.session.Unsubscribe()
	if con := s.consumerIfAny(); con != nil {
		con.Leave(inGoodOrder)
	}
}

// report tells the receiver of its losses, and ends the drains that are done.
func (c *conn) report() {
	if c.jam == nil {
		return
	}
	for i, s := range c.jam.news {
		c.jam.news[i], s.hasNews = nil, false
		if s.ended {
			continue
		}
		if s.dropped+s.expired > 0 {
			c.sendLoss(codec.Loss{Subscription: s.id, Dropped: s.dropped, Expired: s.expired})
			s.dropped, s.expired = 0, 0
		}
		s.endIfDrained()
	}
	c.jam.news = c.jam.news[:0]
}
