package relay

import (
	"cmp"
	"time"

	"github.com/gannetmq/gannet/codec"
	"github.com/gannetmq/gannet/engine/internal/courier"
	"github.com/gannetmq/gannet/engine/internal/store"
)

// member is what a front knows of a subscription, or of an MQTT session. Each partition has a consumer for it.
type member struct {
	id         uint64
	client     *client
	subscriber courier.Subscriber
	// consumer is nil for a session, until that is open and unless it is stored.
	consumer *courier.Consumer
	interest
	// scope is the partitions that serve it, and home the one that decides for a durable.
	scope set
	home  int
	// join is nil unless it has a durable or is a session.
	join      *join
	observing bool
	draining  *errand
	gone      bool
	places    map[int]*places
	receiving
}

// memberOf makes one if need be. The caller announces it.
func (f *front) memberOf(s courier.Subscriber, cl *courier.Client) *member {
	m := f.members[s]
	if m == nil {
		_, pattern := s.Interest()
		m = &member{id: f.newID(), client: f.clientOf(cl), subscriber: s}
		m.interest = interest{client: m.client.id, pattern: pattern, since: codec.FirstID(time.Now()), guarded: s.Guarded()}
		m.scope = f.scopeOf(m.client)
		f.members[s], f.membersByID[m.id], m.client.members[m] = m, m, struct{}{}
	}
	return m
}

// subscriptionOf is memberOf for all but a session.
func (f *front) subscriptionOf(con *courier.Consumer) *member {
	m := f.memberOf(con.Subscriber(), con.Client())
	m.consumer, m.terms = con, con.Terms()
	return m
}

func (m *member) introduce(o *outlet) { m.code(o.begin(interestOrder, 0, m.id)) }

func (f *front) announce(m *member) {
	for _, o := range f.outlets {
		m.introduce(o)
	}
}

func (m *member) tell(call func()) { m.client.Tell(func(courier.Peer) { call() }) }

// tellLosses waits for the answer to a join, before which nobody listens.
func (m *member) tellLosses(losses store.Losses) {
	if j := m.join; j != nil && j.task != nil {
		j.lost.Dropped, j.lost.Expired = j.lost.Dropped+losses.Dropped, j.lost.Expired+losses.Expired
	} else if losses != (store.Losses{}) {
		m.tell(func() { m.subscriber.Lost(losses) })
	}
}

func (f *front) arrive(s courier.Subscriber) {
	m := f.subscriptionOf(s.Consumer())
	m.routed, m.deferring, m.mute = true, s.Claimant() == nil, !s.Acknowledges()
	f.announce(m)
}

func (f *front) observe(r *courier.Request) {
	m := f.subscriptionOf(r.Consumer)
	m.observing = true
	f.announce(m)
	for _, place := range r.Places {
		if partition, number := codec.PartitionOf(place); partition < len(f.stays) {
			m.placesIn(partition)[codec.MinPriority] = number
		}
	}
	for partition := range m.scope.all() {
		f.observeAt(m, partition)
	}
}

func (f *front) observeAt(m *member, partition int) {
	r := courier.Request{Kind: courier.ToObserve}
	if at := m.places[partition]; at != nil {
		r.Position = at[codec.MinPriority]
	}
	if !m.paused {
		f.ask(partition, m.client, m, r)
	}
}

func (m *member) placesIn(partition int) *places {
	if m.places == nil {
		m.places = map[int]*places{}
	}
	if m.places[partition] == nil {
		m.places[partition] = new(places)
	}
	return m.places[partition]
}

// drain has the loop call drained once each partition has sent what it had for the member alone.
// A peek or a replay fails if one cannot be reached, or it would take what it has got for all.
func (f *front) drain(m *member, drained func()) {
	f.stopDraining(m)
	m.draining = &errand{client: m.client, member: m, request: courier.Request{Kind: courier.ToDrain}, left: m.scope}
	m.draining.done = func(e *errand) {
		m.draining = nil
		if f.pause(m); e.refusal != nil && m.observing && !m.terms.Tail {
			f.end(m, e.refusal)
		}
		m.tell(drained)
	}
	f.start(m.draining)
}

func (f *front) stopDraining(m *member) {
	if m.draining != nil {
		f.abandon(m.draining)
		m.draining = nil
	}
}

func (f *front) pause(m *member) {
	f.stopDraining(m)
	if f.openGate(m); !m.paused {
		m.paused = true
		f.announce(m)
	}
}

// end is for a member that a partition no longer serves.
func (f *front) end(m *member, cause error) {
	if m.isSession {
		m.join.ousted = true
	}
	m.tell(func() { m.subscriber.Ended(cause) })
}

// leave waits for a join that is under way, so that a durable is made in all partitions or in none.
func (f *front) leave(m *member, how leaving) {
	if j := m.join; j != nil && (j.task != nil || f.keepsSeat(m)) {
		j.leaving, f.joining[m] = cmp.Or(j.leaving, &how), struct{}{}
		return
	} else if j != nil && j.leaving != nil {
		how = *j.leaving
	}
	if f.relay.closing.Load() && !m.isSession && !how.inGoodOrder {
		how = lost
	}
	if m.isSession {
		if delete(f.sessions, m.client.Connection); m.join.ousted { // and so has no say in it
			how = leaving{Closing: courier.Closing{Lost: true}}
		}
	}
	f.stopDraining(m)
	m.dropHeld(numbersOf(0).From, codec.MaxPersistentID)
	for _, o := range f.outlets {
		how.code(o.begin(leaveOrder, 0, m.id))
	}
	if m.terms.Retries && how.inGoodOrder && m.join.owns {
		f.removeDurable(m.client, m.terms.Durable, m.scope&^m.join.in)
	}
	m.gone = true
	delete(f.members, m.subscriber)
	delete(f.membersByID, m.id)
	delete(f.joining, m)
	delete(f.gated, m)
	delete(m.client.members, m)
	f.sendVerdicts(m.client, 0)
}
