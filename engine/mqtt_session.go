package engine

import (
	"math/rand/v2"
	"slices"
	"time"

	"github.com/gannetmq/gannet/codec"
	"github.com/gannetmq/gannet/engine/internal/courier"
	"github.com/gannetmq/gannet/engine/internal/mqtt"
	"github.com/gannetmq/gannet/engine/internal/store"
)

// storedSession is a connection's durable. One that only keeps a will is owed nothing.
type storedSession struct {
	store.SessionKey
	// owed takes what the durable is owed, for whichever filters that matches.
	owed subscription
	// lasts says that filters and exchanges are stored.
	lasts bool
}

// lasting returns the session if filters and exchanges are stored in it, or else nil.
func (m *mqttConn) lasting() *storedSession {
	if m.session != nil && m.session.lasts {
		return m.session
	}
	return nil
}

// durableExpiry is a session's expiry as its durable has it.
func durableExpiry(expiry time.Duration) time.Duration {
	if expiry > codec.MaxTTL {
		return 0
	}
	return max(expiry, time.Millisecond)
}

// openSession is called once the connection holds its seat.
func (m *mqttConn) openSession() {
	c, in := m.conn, m.connect
	if c.state != checking {
		return
	}
	terms := courier.SessionTerms{
		Name: m.sessionName(c.session.Name), Former: m.sessionName(codec.Anonymous),
		Clean: in.CleanStart, Keep: in.Expiry != 0 || in.Will != nil, Expiry: durableExpiry(in.Expiry),
	}
	var w *will
	if in.Will != nil {
		w = &will{owner: c.session.StoredName(), delay: in.WillDelay, packet: in.Will}
		w.ID, w.Home = rand.Uint64()|1, store.Home([]byte(terms.Name), c.loop.broker.partitions)
		terms.Will = courier.NewWill(w.ID, w.delay, w.packet)
	}
	s := &storedSession{owed: subscription{conn: c, pattern: string(codec.AppendSubject(nil, ">")), durable: true}}
	m.opening = true
	c.asClient().OpenSession(terms, (*subscriber)(&s.owed), func(stored *courier.Session, refusal error) {
		if stored != nil {
			s.SessionKey, s.lasts, m.session = stored.SessionKey, stored.Present || in.Expiry != 0, s
			if s.owed.consumer.Store(stored.Consumer); w != nil {
				w.SessionKey, m.will = s.SessionKey, w
			}
		} else if !c.loop.broker.isNode() { // or else it has the seat that all nodes know of
			c.client.Store(nil) // which an idle connection does without
		}
		m.opened(stored, refusal)
	})
}

func (m *mqttConn) opened(stored *courier.Session, refusal error) {
	c, l := m.conn, m.conn.loop
	if refusal == nil {
		if w := l.broker.seats.takeWill(m.seat, nil); w != nil && (stored == nil || !stored.Present) {
			l.publishWill(w) // as its session has ended
		}
	}
	switch m.opening = false; {
	case c.state != checking:
		if !slices.Contains(l.ended, c) { // or else its release is still to come
			m.depart()
		}
	case refusal != nil:
		c.fail(refusal)
	default:
		m.accept(stored)
	}
}

// restore takes up the filters and the exchanges of a session that was there.
func (m *mqttConn) restore(stored *courier.Session) {
	for name, f := range stored.Filters {
		_, _ = m.addFilter(mqtt.Filter(name), mqtt.Options(f.Options), f.Share, func(*codec.Subscribe) error {
			m.conn.session.Resubscribe() // or else it could not unsubscribe to get below a limit
			return nil
		})
	}
	m.awaitNodes()
	for _, x := range stored.Exchanges {
		if x.Stage == store.AwaitsPubrel {
			m.publishing().received[x.ID], _ = codec.PartitionOf(x.Number)
		} else {
			m.restoreFlight(x)
		}
	}
}

// depart ends the connection's hold on its session.
func (m *mqttConn) depart() {
	l, w, how := m.conn.loop, m.will, courier.Closing{Ends: m.expiry == 0, Expiry: durableExpiry(m.expiry)}
	if s := m.session; s != nil {
		s.owed.ended = true
		m.conn.asClient().Note(m.appendFlights(nil))
	}
	switch clustered := l.broker.isNode(); {
	case w == nil:
	case w.withdrawn:
		how.SeesToWill = true
		l.port.RemoveWill(w.WillKey)
	case l.refusing || clustered && min(w.delay, m.expiry) > 0: // it is for the next start, or for the session's leader
		how.Ends = false
	case clustered:
		how.Ends = false
		m.leaveBehindWill(how)
		return
	default:
		how.Ends, how.SeesToWill = false, true // until the will is stored
		l.executeWill(m.seat, w, min(w.delay, m.expiry))
	}
	m.leave(how)
}

// leaveBehindWill keeps the session until the will is stored, which the messages of the next connection
// could otherwise overtake from another node. A will that cannot be published now is left to the session's leader.
func (m *mqttConn) leaveBehindWill(how courier.Closing) {
	l, w := m.conn.loop, m.will
	m.leaving, w.tried = true, func(stays bool) {
		how.SeesToWill = !stays
		m.leave(how)
	}
	m.session.owed.consumer.Load().Pause()
	m.conn.asClient().Vouch(w.WillKey, func(vouched bool) {
		if vouched {
			l.publishWill(w)
		} else {
			w.tried(true)
		}
	})
}

func (m *mqttConn) leave(how courier.Closing) {
	if s := m.session; s != nil {
		s.owed.consumer.Load().CloseSession(how)
	}
	if l := m.conn.loop; m.seat != "" {
		m.conn.forget()
		l.sendToCourier() // before the next holder asks
		l.broker.seats.leave(m)
	}
	m.will, m.session, m.flights, m.leaving = nil, nil, nil, false
}
