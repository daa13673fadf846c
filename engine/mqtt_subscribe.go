package engine

import (
	"encoding/json"
	"slices"
	"strings"

	"github.com/gannetmq/gannet/codec"
	"github.com/gannetmq/gannet/engine/internal/mqtt"
	"github.com/gannetmq/gannet/engine/internal/store"
	"github.com/gannetmq/gannet/queue"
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

// filterRequest is a SUBSCRIBE or an UNSUBSCRIBE on its way to an answer.
type filterRequest struct {
	answer  mqtt.Type
	id      uint16
	reasons []mqtt.Reason
	// changes has the same places as reasons.
	changes []filterChange
	// refusal is the last.
	refusal error
}

type filterChange struct {
	// filter is nil if nothing has changed.
	*filter
	isNew, wantsRetained bool
	// among, unless nil, has the only retained values that it claims. The session is owed the others.
	among *queue.Set
}

func (m *mqttConn) changeFilters(packet *mqtt.Packet) error {
	id, requests, err := mqtt.ParseRequests(packet)
	if err != nil {
		return err
	}
	r := &filterRequest{answer: packet.Type() + 1, id: id, reasons: make([]mqtt.Reason, len(requests)), changes: make([]filterChange, len(requests))}
	m.conn.loop.mqtt.verdicts.finish()
	for i, request := range requests {
		if r.answer == mqtt.TypeSuback {
			m.subscribe(r, i, request)
		} else if r.changes[i].filter = m.filters[request.Filter]; r.changes[i].filter != nil {
			m.removeFilter(r.changes[i].filter)
		} else {
			r.reasons[i] = mqtt.NoSubscription
		}
	}
	if m.request = r; m.joining == 0 {
		m.storeRequest()
	}
	return nil
}

func (m *mqttConn) subscribe(r *filterRequest, place int, request mqtt.Request) {
	c, name, options, share := m.conn, request.Filter, request.Options, ""
	if name.Share() != "" {
		options, share = options.AtMost(1), durableName(store.SharePrefix, c.session.Name, strings.TrimPrefix(name.String(), store.SharePrefix))
	} else if name == lossFilter {
		options = options.AtMost(0)
	}
	f, err := m.filters[name], m.checkFilter(name)
	isNew := f == nil
	if err == nil && isNew {
		f, err = m.addFilter(name, options, share)
	}
	if err != nil {
		m.refuseFilter(r, place, err)
		return
	}
	m.setOptions(f, options)
	r.reasons[place], r.changes[place] = mqtt.Reason(options.QoS()), filterChange{filter: f, isNew: isNew, wantsRetained: share == "" && options.WantsRetained(isNew)}
}

// checkFilter refuses one that is too long, or under which the user may read nothing.
func (m *mqttConn) checkFilter(name mqtt.Filter) error {
	patterns := name.Patterns()
	if len(patterns) == 0 {
		return mqtt.Errorf(mqtt.BadFilter, "a filter may have %d bytes as a pattern", codec.MaxSubjectBytes)
	}
	for _, pattern := range patterns {
		if name == lossFilter || m.conn.grant.Reads.Reach(codec.AppendSubject(nil, pattern)) != codec.Nothing {
			return nil
		}
	}
	return m.conn.deny("read", codec.AppendSubject(nil, patterns[0]))
}

func (m *mqttConn) refuseFilter(r *filterRequest, place int, refusal error) {
	m.logRefusal(refusal)
	if r.refusal, r.reasons[place], r.changes[place] = refusal, refusalOf(refusal).Reason, (filterChange{}); r.reasons[place] == mqtt.BadTopic {
		r.reasons[place] = mqtt.BadFilter
	}
}

// addFilter makes one, whatever the rules allow at present.
func (m *mqttConn) addFilter(name mqtt.Filter, options mqtt.Options, share string) (*filter, error) {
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
		err := c.checkSubscribe(&request)
		if err == nil {
			err = c.session.Subscribe()
		}
		if err != nil {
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
	for _, s := range f.subscriptions {
		if s != nil && options.QoS() == 0 {
			s.deferring.Store(false)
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

// joined follows each attempt to join the durable of a shared subscription.
func (m *mqttConn) joined(refusal error) {
	c, r := m.conn, m.request
	switch m.joining--; {
	case refusal != nil && r == nil: // the session cannot be as it was
		c.fail(refusal)
	case refusal != nil:
		for i, change := range r.changes {
			if change.filter != nil && slices.ContainsFunc(change.subscriptions[:], func(s *subscription) bool { return s != nil && s.ended }) {
				m.removeFilter(change.filter)
				m.refuseFilter(r, i, refusal)
			}
		}
	}
	if m.joining == 0 && r != nil {
		m.storeRequest()
	}
	if m.stalled {
		c.oweCredit()
	}
}

// storeRequest has the request answered once its changes last. A session is owed only what it takes above QoS 0.
func (m *mqttConn) storeRequest() {
	r, session := m.request, m.lasting()
	var (
		notes     []byte
		unsettled *queue.Set
	)
	if session != nil { // what is in flight keeps its QoS, even after a crash
		notes, unsettled = m.appendFlights(notes), m.unsettled()
	}
	for i := range r.changes {
		change := &r.changes[i]
		switch {
		case change.filter == nil || session == nil:
		case r.answer == mqtt.TypeUnsuback:
			notes = session.AppendFilter(notes, string(change.name), nil, false)
		default:
			stored, replay := store.Filter{Options: uint64(change.options)}, false
			if change.options.QoS() > 0 {
				if stored.Share = change.share; change.share == "" {
					stored.Patterns, replay = change.name.Patterns(), change.wantsRetained
					change.wantsRetained, change.among = replay && unsettled != nil, unsettled
				}
			}
			notes = session.AppendFilter(notes, string(change.name), &stored, replay)
		}
	}
	m.request = nil
	m.answerInTurn(answer{kind: r.answer, request: r}, notes)
}

func (m *mqttConn) answerRequest(r *filterRequest) {
	cause := ""
	if r.refusal != nil {
		cause = refusalOf(r.refusal).Cause
	}
	m.send(m.AppendOutcomes(m.scratch(), r.answer, r.id, r.reasons, cause))
	for _, change := range r.changes {
		for i := 0; change.wantsRetained && i < len(change.subscriptions) && change.subscriptions[i] != nil; i++ {
			m.conn.loop.port.SendRetained((*subscriber)(change.subscriptions[i]), change.isNew, change.among)
		}
	}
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
