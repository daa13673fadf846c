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
// the fields down to consumer, and also member, ordered, durable and interest.
type subscription struct {
	conn    *conn
	pattern string // an Address
	// sampler is nil unless it is a tail.
	sampler *sampler
	// unrouted says that nothing more is offered to it.
	unrouted atomic.Bool
	// deferring says that its persistent messages come through its MQTT session alone, and so in order.
	deferring atomic.Bool
	// mute says that it cannot acknowledge, as at MQTT's QoS 0.
	mute     atomic.Bool
	consumer atomic.Pointer[courier.Consumer]

	member route.Member[*subscription]
	// filter is nil unless it stands for one of MQTT's.
	filter *filter
	// screen is set if its user may read only some of what it matches.
	screen          codec.Screen
	id              uint32
	levels          uint8
	routed, ordered bool
	// durable never changes.
	durable bool
	// ended says that nothing more is sent to it either.
	ended bool
	// hasNews says that it is in its jam's list for report.
	hasNews bool
	// looks says that it is a peek or a tail, to which nothing is owed.
	looks bool
	// awaitsNodes says that its drain has been put off for other nodes, which know it by interest.
	awaitsNodes bool
	interest    uint32

	// lastSource was told at notedAt that it has this receiver.
	notedAt    queue.Time
	lastSource uint32
	// revocations counts how often the courier has taken back what waits.
	revocations uint32

	waiting int64
	// unjudged counts the non-persistent messages that were sent, less those that have had a verdict.
	unjudged int64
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
	c.addSubscription(&request)
	return nil
}

func (c *conn) addSubscription(request *codec.Subscribe) {
	reach, refusal := c.admitSubscription(request)
	if refusal != nil {
		c.answer(request.Token, refusal)
		return
	}
	s := c.newSubscription(request, reach)
	con := s.consumerIfAny()
	if s.durable {
		c.ask()
		con.Join(request.Token)
		return
	}
	// The HTTP server's replay only looks at the store. With a route it would be a receiver of what is held, or is for any.
	if !request.Peek && (c.inside == nil || request.From == 0) {
		s.route()
	}
	switch {
	case con == nil:
	case request.Observes():
		con.Observe(request.Places)
	case request.Retained:
		c.loop.port.SendRetained((*subscriber)(s), true, nil)
	}
	c.answerChange(request.Token)
}

func levelsOf(pattern codec.Address) int { return 1 + bytes.Count(pattern.Subject(), []byte(".")) }

// newSubscription makes one that has been admitted. It is not routed yet.
func (c *conn) newSubscription(request *codec.Subscribe, reach codec.Reach) *subscription {
	l, levels := c.loop, levelsOf(request.Pattern)
	s := &subscription{conn: c, id: request.Subscription, levels: uint8(levels), pattern: string(request.Pattern), durable: request.Durable != "", ordered: request.Ordered}
	s.looks = request.Peek || request.Tail
	s.setScreen(reach)
	if s.member.Subscription, s.member.Guarded = s, c.mqtt != nil; request.Shared {
		s.member.Team = request.Durable
	}
	if c.instance != (codec.Instance{}) {
		s.member.Key = c.instance.SubscriptionKey(s.id)
	}
	if request.Tail {
		s.sampler, s.member.Tail = new(sampler), true
		l.broker.tails.Add(1)
	}
	if request.Retries {
		c.keep().startWatching(s)
	}
	if c.subscriptions == nil {
		c.subscriptions = map[uint32]*subscription{}
	}
	c.subscriptions[s.id], c.levels = s, c.levels+levels
	l.stats.Subscriptions++

	// Another node cannot make a consumer when it first needs one.
	if needs := request.Terms != (codec.Terms{}) || l.broker.isNode(); needs && c.takesStored(request.Pattern) {
		s.consumer.Store(c.asClient().NewConsumer((*subscriber)(s), request.Terms))
	}
	return s
}

// admitSubscription counts a subscription towards its limits, unless it refuses it.
func (c *conn) admitSubscription(request *codec.Subscribe) (codec.Reach, error) {
	if err := c.checkSubscribe(request); err != nil {
		return codec.Nothing, err
	}
	reach := c.grant.Reads.Reach(request.Pattern)
	if reach == codec.Nothing {
		return reach, c.deny("read", request.Pattern)
	}
	return reach, c.session.Subscribe()
}

func (c *conn) checkSubscribe(request *codec.Subscribe) error {
	limit := c.loop.config.MaxSubscriptions
	if maxLevels := max(levelsPerSubscription*limit, codec.MaxSubjectBytes); len(c.subscriptions) >= limit || c.levels+levelsOf(request.Pattern) > maxLevels {
		return codec.Errorf(codec.CodeTooManySubscriptions, "a connection may have %d, with %d levels in all", limit, maxLevels)
	}
	if c.loop.port == nil && (request.Durable != "" || request.Observes() && !request.Tail) {
		return errNoStore
	}
	return request.Check()
}

func (s *subscription) route() {
	l, pattern := s.conn.loop, codec.Address(s.pattern)
	l.collect() // what was published before is not for it
	l.unlockRoutes()
	l.routes.Add(s.conn.namespace, pattern, &s.member)
	s.announce()
	s.countOrdered()
	if s.routed = true; s.conn.takesStored(pattern) {
		l.port.Arrived((*subscriber)(s))
	}
}

// takesStored reports whether a subscription of the connection can get persistent messages.
func (c *conn) takesStored(pattern codec.Address) bool {
	return c.loop.port != nil && !pattern.IsChannel() && (c.uplink == nil || c.uplink.stores)
}

// answerChange answers OK for a change to the subscriptions, once all nodes know of it.
func (c *conn) answerChange(token uint32) {
	if c.spread() {
		c.ask().Barrier(token)
	} else {
		c.answer(token, nil)
	}
}

// spread has the next barrier wait until the other nodes know the connection's subscriptions, and reports whether there can be any.
func (c *conn) spread() bool {
	if !c.loop.broker.isNode() || c.uplink != nil || c.state != open {
		return false
	}
	c.asClient().Spread()
	return true
}
