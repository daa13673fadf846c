package engine

import (
	"bytes"
	"sync/atomic"

	"github.com/gannetmq/gannet/codec"
	"github.com/gannetmq/gannet/engine/internal/courier"
	"github.com/gannetmq/gannet/engine/internal/route"
	"github.com/gannetmq/gannet/queue"
)

// subscription belongs to its connection's loop. Other loops and the courier read
// the fields down to consumer.
type subscription struct {
	conn    *conn
	pattern string // an Address
	durable bool
	// unrouted says that nothing more is offered to it.
	unrouted atomic.Bool
	consumer atomic.Pointer[courier.Consumer]

	member route.Member[*subscription]
	id     uint32
	levels uint8
	routed bool
	// ended says that nothing more is sent to it either.
	ended bool
	// hasNews says that it is in its jam's list for report.
	hasNews bool

	// lastSource was told at notedAt that it has this receiver.
	notedAt    queue.Time
	lastSource uint32
	// revocations counts how often the courier has taken back what waits.
	revocations uint32

	waiting int64
	// Losses that have not been reported yet.
	dropped, expired uint64
	// While it is draining, drainToken is answered when nothing waits any more, here or at the courier.
	drainToken              uint32
	draining, awaitsCourier bool
}

// levelsPerSubscription is the average depth of pattern that a connection with
// the most subscriptions can have. Each level takes memory in the table.
const levelsPerSubscription = 8

func (c *conn) subscribe(frame codec.Frame) error {
	l := c.loop
	request, err := codec.ParseSubscribe(frame)
	if err != nil {
		return err
	}
	if old := c.subscriptions[request.Subscription]; old != nil {
		if !old.ended {
			return codec.Errorf(codec.CodeProtocol, "subscription %d exists already", request.Subscription)
		}
		old.remove(true)
	}
	levels := 1 + bytes.Count(request.Pattern.Subject(), []byte("."))
	if refusal := c.checkSubscribe(&request, levels); refusal != nil {
		c.answer(request.Token, refusal)
		return nil
	}
	s := &subscription{conn: c, id: request.Subscription, levels: uint8(levels), pattern: string(request.Pattern), durable: request.Durable != ""}
	if s.member.Subscription = s; request.Shared {
		s.member.Team = request.Durable
	}
	if c.subscriptions == nil {
		c.subscriptions = map[uint32]*subscription{}
	}
	c.subscriptions[s.id], c.levels = s, c.levels+levels
	l.stats.Subscriptions++

	var con *courier.Consumer
	if request.Terms != (codec.Terms{}) && l.port != nil && !request.Pattern.IsChannel() {
		con = c.asClient().NewConsumer((*subscriber)(s), request.Terms)
		s.consumer.Store(con)
	}
	if s.durable {
		c.ask()
		con.Join(request.Token)
		return nil
	}
	if !request.Peek {
		s.route()
	}
	if request.Observes() {
		con.Observe()
	}
	c.answer(request.Token, nil)
	return nil
}

func (c *conn) checkSubscribe(request *codec.Subscribe, levels int) error {
	limit := c.loop.config.MaxSubscriptions
	if maxLevels := max(levelsPerSubscription*limit, codec.MaxSubjectBytes); len(c.subscriptions) >= limit || c.levels+levels > maxLevels {
		return codec.Errorf(codec.CodeTooManySubscriptions, "a connection may have %d, with %d levels in all", limit, maxLevels)
	}
	if c.loop.port == nil && (request.Durable != "" || request.Observes()) {
		return errNoStore
	}
	return request.Check()
}

func (s *subscription) route() {
	l, pattern := s.conn.loop, codec.Address(s.pattern)
	l.collect() // what was published before is not for it
	l.unlockRoutes()
	l.routes.Add(s.conn.namespace, pattern, &s.member)
	if s.routed = true; l.port != nil && !pattern.IsChannel() {
		l.port.Arrived((*subscriber)(s))
	}
}

func (c *conn) unsubscribe(frame codec.Frame) error {
	request, err := codec.ParseUnsubscribe(frame)
	if err != nil {
		return err
	}
	s := c.subscriptions[request.Subscription]
	if s == nil {
		c.report()
		c.answer(request.Token, nil)
		return nil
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
		c.answer(request.Token, nil)
	case request.Drain || request.Pause:
		s.end()
		con.Pause()
		c.ask().Barrier(request.Token)
	default:
		s.remove(true)
		c.ask().Barrier(request.Token)
	}
	return nil
}

func (s *subscription) unroute() {
	if !s.unrouted.Swap(true) && s.routed {
		s.conn.loop.unlockRoutes()
		s.conn.loop.routes.Remove(&s.member)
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
	delete(c.subscriptions, s.id)
	c.levels -= int(s.levels)
	c.loop.stats.Subscriptions--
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
			c.put(codec.Loss{Subscription: s.id, Dropped: s.dropped, Expired: s.expired}.Append(c.reserveControl()))
			s.dropped, s.expired = 0, 0
		}
		s.endIfDrained()
	}
	c.jam.news = c.jam.news[:0]
}
