package engine

import (
	"maps"
	"slices"

	"github.com/gannetmq/gannet/codec"
	"github.com/gannetmq/gannet/engine/internal/catalog"
	"github.com/gannetmq/gannet/engine/internal/route"
)

// A shadow stands in the table for a subscription at another node, so that whatever looks for
// a receiver finds it as it would one here. Its conn has the user's rules and the receiver's
// pressure, but no socket: all goes through its outlet, on whose loop it lives.

// isServedAlone reports whether other nodes send a subscription its messages apart from those for the
// rest of its node: a tail wants only a sample, and an ordered one must not have them overtake each other.
func (s *subscription) isServedAlone() bool { return s.isTail() || s.ordered }

// carrier returns the connection in whose outbox a receiver's messages wait.
func (c *conn) carrier() *conn {
	if c.outlet != nil {
		return c.outlet.conn
	}
	return c
}

// worstPressure is that of a receiver, or of the hop to it. Any goroutine may call it.
func (c *conn) worstPressure() int32 {
	if c.outlet != nil {
		return max(c.pressure.Load(), c.outlet.conn.pressure.Load())
	}
	return c.pressure.Load()
}

// addShadow makes one, which takes the place of any with the same ID without a gap.
func (o *outlet) addShadow(i codec.Interest) {
	if route.IsLinkSpace(i.Namespace) {
		return
	}
	l := o.conn.loop
	l.unlockRoutes()
	c := o.shadowConn(&i)
	s := &subscription{conn: c, id: i.ID, interest: i.ID, pattern: string(i.Pattern), durable: i.Durable, ordered: i.Ordered, looks: i.Tail}
	if s.member = (route.Member[*subscription]{Subscription: s, Team: i.Team, Key: i.Key, Guarded: i.Guarded}); i.Pattern != nil {
		s.setScreen(c.grant.Reads.Reach(i.Pattern))
	}
	if i.Tail {
		s.sampler, s.member.Tail = new(sampler), true
		l.broker.tails.Add(1)
	}
	if s.isServedAlone() {
		l.routes.Add(c.namespace, i.Pattern, &s.member)
	} else {
		l.routes.AddBehind(&o.gateway.member, c.namespace, i.Pattern, &s.member)
	}
	s.countOrdered()
	old := o.shadows[i.ID]
	if o.shadows[i.ID], c.subscriptions[i.ID] = s, s; old != nil {
		o.removeShadow(old)
	}
}

// shadowConn returns the connection of an interest, under its user's newest rules.
func (o *outlet) shadowConn(i *codec.Interest) *conn {
	l, old := o.conn.loop, o.receivers[i.Connection]
	if old != nil && old.name == i.User && old.namespace.Name() == i.Namespace && !o.isOutdated(old) {
		return old
	}
	c := &conn{
		id: i.Connection, name: i.User, loop: l, outlet: o, state: open, packetBytes: codec.MaxFrameBytes, welcomedAt: l.broker.loopTime(i.Since),
		session: o.sessionOf(i.User, old), namespace: l.broker.table.Open(i.Namespace), subscriptions: map[uint32]*subscription{},
	}
	if c.grant, o.receivers[c.id] = c.session.Grant(), c; old != nil {
		c.pressure.Store(old.pressure.Load())
	}
	return c
}

// sessionOf lets a user read all whom this node has yet to hear of. The subscriber's own node applies the rules in any case.
// One who was known on the same connection has been removed, and must take no turns, which its own node would discard.
func (o *outlet) sessionOf(user string, old *conn) catalog.Session {
	if account := o.conn.loop.broker.accounts.catalog.Account(user); account != nil {
		return catalog.Session{Account: account}
	}
	if old != nil && old.name == user && old.grant != o.stranger.Grant() {
		return o.removed
	}
	return o.stranger
}

func (o *outlet) isOutdated(c *conn) bool { return o.sessionOf(c.name, c).Grant() != c.grant }

// reviewShadows follows a change to the accounts.
func (b *Broker) reviewShadows() {
	if !b.nodes.isOpen() {
		return
	}
	b.onEachLoop(func(l *loop) {
		for _, c := range l.hops {
			if c.outlet != nil && c.state == open {
				c.outlet.reviewAccess()
			}
		}
	})
}

// reviewAccess replaces the shadows whose users have changed, as other loops may be reading them.
func (o *outlet) reviewAccess() {
	for _, c := range slices.Collect(maps.Values(o.receivers)) {
		if !o.isOutdated(c) {
			continue
		}
		o.conn.report()
		for _, s := range c.subscriptions {
			i := s.asInterest()
			i.User = c.name
			o.addShadow(i)
		}
	}
}

func (o *outlet) withdraw(w codec.Withdraw) {
	if s := o.shadows[w.Interest]; s != nil {
		o.conn.report()
		o.removeShadow(s)
	}
}

// removeShadow leaves what waits for it to be sent.
func (o *outlet) removeShadow(s *subscription) {
	c, l := s.conn, s.conn.loop
	s.unrouted.Store(true)
	l.unlockRoutes()
	if l.routes.Remove(c.namespace, &s.member); s.isTail() {
		l.broker.tails.Add(-1)
	}
	s.countOrdered()
	deleteIf(o.shadows, s.id, s)
	if deleteIf(c.subscriptions, s.id, s); len(c.subscriptions) == 0 {
		deleteIf(o.receivers, c.id, c)
		l.broker.table.Close(c.namespace)
	}
}

func (o *outlet) removeShadows() {
	for _, s := range o.shadows {
		o.removeShadow(s)
	}
}

// deleteIf leaves a key alone whose value has been replaced.
func deleteIf[V comparable](m map[uint32]V, key uint32, value V) {
	if m[key] == value {
		delete(m, key)
	}
}

func (o *outlet) setPressure(p codec.Pressure) {
	if c := o.receivers[p.Connection]; c != nil {
		c.pressure.Store(min(int32(p.Level), gonePressure-1))
	}
}
