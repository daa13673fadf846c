package engine

import (
	"bytes"
	"sync/atomic"

	"github.com/gannetmq/gannet/codec"
	"github.com/gannetmq/gannet/engine/internal/route"
	"github.com/gannetmq/gannet/queue"
)

// subscription belongs to its connection's loop. Other loops read conn and unrouted.
type subscription struct {
	member  route.Member[*subscription]
	conn    *conn
	id      uint32
	levels  uint8
	pattern string // an Address
	// unrouted says that nothing more is offered to it.
	unrouted atomic.Bool
	// ended says that nothing more is sent to it either.
	ended bool

	// lastSource was told at notedAt that it has this receiver.
	lastSource uint32
	notedAt    queue.Time

	waiting int64
	// Losses that have not been reported yet.
	dropped, expired uint64
	// drainToken is answered when nothing waits any more, if draining is set.
	drainToken uint32
	draining   bool
	// hasNews says that it is in its jam's list for report.
	hasNews bool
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
	if c.subscriptions[request.Subscription] != nil {
		return codec.Errorf(codec.CodeProtocol, "subscription %d exists already", request.Subscription)
	}
	refusal := request.Pattern.CheckPattern()
	levels, limit := 1+bytes.Count(request.Pattern.Subject(), []byte(".")), l.config.MaxSubscriptions
	if maxLevels := max(levelsPerSubscription*limit, codec.MaxSubjectBytes); len(c.subscriptions) >= limit || c.levels+levels > maxLevels {
		refusal = codec.Errorf(codec.CodeTooManySubscriptions, "a connection may have %d, with %d levels in all", limit, maxLevels)
	}
	if refusal == nil {
		l.collect() // what was published before is not for it
		l.unlockRoutes()
		s := &subscription{conn: c, id: request.Subscription, levels: uint8(levels), pattern: string(request.Pattern)}
		c.levels += levels
		s.member.Subscription = s
		l.routes.Add(c.namespace, request.Pattern, &s.member)
		if c.subscriptions == nil {
			c.subscriptions = map[uint32]*subscription{}
		}
		c.subscriptions[s.id] = s
		l.stats.Subscriptions++
	}
	c.answer(request.Token, refusal)
	return nil
}

func (c *conn) unsubscribe(frame codec.Frame) error {
	request, err := codec.ParseUnsubscribe(frame)
	if err != nil {
		return err
	}
	s := c.subscriptions[request.Subscription]
	if s != nil {
		c.loop.collect() // what was published before is for it,
		s.unroute()
		c.loop.collect() // and so is what other loops picked it for meanwhile
	}
	c.report()
	if s != nil && request.Drain && !s.draining && s.waiting > 0 {
		s.draining, s.drainToken = true, request.Token
		return nil
	}
	if s != nil && !s.ended {
		s.end()
	}
	c.answer(request.Token, nil)
	return nil
}

func (s *subscription) unroute() {
	if !s.unrouted.Swap(true) {
		s.conn.loop.unlockRoutes()
		s.conn.loop.routes.Remove(&s.member)
	}
}

// end removes the subscription. What waits for it is dropped by the next sweep.
func (s *subscription) end() {
	c := s.conn
	s.unroute()
	s.ended = true
	delete(c.subscriptions, s.id)
	c.levels -= int(s.levels)
	c.loop.stats.Subscriptions--
	if s.waiting > 0 {
		c.jam.hasUnwanted = true
	}
	if s.draining && c.state == open {
		c.answer(s.drainToken, nil)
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
		if s.draining && s.waiting == 0 {
			s.end()
		}
	}
	c.jam.news = c.jam.news[:0]
}
