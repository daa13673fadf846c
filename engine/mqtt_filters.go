package engine

import (
	"encoding/json"

	"github.com/gannetmq/gannet/codec"
	"github.com/gannetmq/gannet/engine/internal/mqtt"
	"github.com/gannetmq/gannet/engine/internal/store"
)

// lossFilter is "$gannet/loss", on which a client is told of its own losses, and gets nothing else.
const lossFilter mqtt.Filter = "%24gannet.loss"

// filter is an MQTT subscription: one of the engine's for each of its patterns.
type filter struct {
	name    mqtt.Filter
	options mqtt.Options
	// share is the durable of a shared one.
	share         string
	subscriptions [2]*subscription
}

// checkFilter refuses one that is too long, or under which the user may read nothing.
func (m *mqttConn) checkFilter(name mqtt.Filter) error {
	patterns := name.Patterns()
	if len(patterns) == 0 || len(name.Share()) > len(store.SharePrefix)+codec.MaxNameBytes+len("/") {
		return mqtt.Errorf(mqtt.BadFilter, "a filter may have %d bytes as a pattern, and a share name %d", codec.MaxSubjectBytes, codec.MaxNameBytes)
	}
	for _, pattern := range patterns {
		if name == lossFilter || m.conn.grant.Reads.Reach(codec.AppendSubject(nil, pattern)) != codec.Nothing {
			return nil
		}
	}
	return m.conn.deny("read", codec.AppendSubject(nil, patterns[0]))
}

func (c *conn) countSubscription(request *codec.Subscribe) error {
	if err := c.checkSubscribe(request); err != nil {
		return err
	}
	return c.session.Subscribe()
}

// addFilter makes one, whatever the rules allow at present, if count takes its subscriptions.
func (m *mqttConn) addFilter(name mqtt.Filter, options mqtt.Options, share string, count func(*codec.Subscribe) error) (*filter, error) {
	c, f, patterns := m.conn, &filter{name: name, share: share}, name.Patterns()
	if name == lossFilter {
		patterns = nil
	}
	for i, pattern := range patterns {
		for m.lastSubscription++; m.lastSubscription == 0 || c.subscriptions[m.lastSubscription] != nil; {
			m.lastSubscription++
		}
		request := codec.Subscribe{Subscription: m.lastSubscription, Pattern: codec.AppendSubject(nil, pattern)}
		if share != "" {
			request.Terms = codec.Terms{Durable: share, Shared: true, Expiry: durableExpiry(0), MostPrefetch: m.mostFlights()}
		}
		if err := count(&request); err != nil {
			m.removeFilter(f)
			return nil, err
		}
		f.subscriptions[i] = c.newSubscription(&request, c.grant.Reads.Reach(request.Pattern))
		f.subscriptions[i].filter = f
		f.subscriptions[i].deferring.Store(m.lasting() != nil && options.QoS() > 0)
	}
	if m.setOptions(f, options); m.filters == nil {
		m.filters = map[mqtt.Filter]*filter{}
	}
	m.filters[name] = f
	for _, s := range f.subscriptions[:len(patterns)] {
		if share == "" {
			s.route()
			continue
		}
		c.ask()
		m.joining++
		s.consumerIfAny().JoinShare(joinToken, patterns)
	}
	return f, nil
}

func (m *mqttConn) setOptions(f *filter, options mqtt.Options) {
	if f.options.NoLocal() {
		m.noLocals--
	}
	if f.options = options; options.NoLocal() {
		m.noLocals++
	}
	mute := options.QoS() == 0
	for _, s := range f.subscriptions {
		if s == nil || s.mute.Swap(mute) == mute {
			continue
		}
		if s.deferring.Store(false); s.routed && !s.ended {
			m.conn.loop.port.Arrived((*subscriber)(s))
		}
	}
}

func (m *mqttConn) removeFilter(f *filter) {
	for _, s := range f.subscriptions {
		if s != nil {
			s.remove(true)
		}
	}
	m.setOptions(f, 0)
	delete(m.filters, f.name)
}

// sendLoss tells a client that has asked for it.
func (m *mqttConn) sendLoss(loss codec.Loss) {
	asking := m.filters[lossFilter]
	if asking == nil {
		return
	}
	news := struct {
		Filter  string `json:"filter"`
		Dropped uint64 `json:"dropped"`
		Expired uint64 `json:"expired"`
	}{"", loss.Dropped, loss.Expired}
	if s := m.conn.subscriptions[loss.Subscription]; s != nil {
		news.Filter = s.filter.name.String()
	}
	d := mqtt.Delivery{Subject: []byte(lossFilter)}
	if id := asking.options.ID(); id != 0 {
		d.SubscriptionIDs = []uint32{id}
	}
	payload, _ := json.Marshal(news) // which has nothing that JSON lacks
	head, _ := m.AppendHead(nil, &d)
	m.send(append(d.AppendPublish(m.scratch(), head, len(payload)), payload...))
}
