package engine

import (
	"slices"
	"strings"

	"github.com/gannetmq/gannet/engine/internal/mqtt"
	"github.com/gannetmq/gannet/engine/internal/store"
	"github.com/gannetmq/gannet/queue"
)

// stepSearches is how many of a stored session's wildcard filters look for retained values in one commit.
const stepSearches = 4

// filterRequest is a SUBSCRIBE or an UNSUBSCRIBE on its way to an answer.
type filterRequest struct {
	// refused is the place of the last share that could not be joined.
	refused int
	answer  mqtt.Type
	id      uint16
	reasons []mqtt.Reason
	// changes has the same places as reasons.
	changes []filterChange
	// refusal is the last.
	refusal error
	// So many changes have gone to the store, the last step of which adds some bytes to the session.
	stored, addedBytes int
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
	places := map[*filter]int{}
	for i, request := range requests {
		if r.answer == mqtt.TypeSuback {
			m.subscribe(r, i, request)
			r.mergeRepeat(places, i)
		} else if r.changes[i].filter = m.filters[request.Filter]; r.changes[i].filter != nil {
			m.removeFilter(r.changes[i].filter)
		} else {
			r.reasons[i] = mqtt.NoSubscription
		}
	}
	m.awaitNodes()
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
		f, err = m.addFilter(name, options, share, m.conn.countSubscription)
	}
	if err != nil {
		m.refuseFilter(r, place, err)
		return
	}
	m.setOptions(f, options)
	r.reasons[place], r.changes[place] = mqtt.Reason(options.QoS()), filterChange{filter: f, isNew: isNew, wantsRetained: share == "" && options.WantsRetained(isNew)}
}

// mergeRepeat makes one change of all that a packet has for a filter.
func (r *filterRequest) mergeRepeat(places map[*filter]int, place int) {
	change := &r.changes[place]
	if earlier, repeated := places[change.filter]; repeated && change.filter != nil {
		change.isNew, change.wantsRetained = r.changes[earlier].isNew, change.wantsRetained || r.changes[earlier].wantsRetained
		r.changes[earlier] = filterChange{}
	}
	places[change.filter] = place
}

func (m *mqttConn) refuseFilter(r *filterRequest, place int, refusal error) {
	m.logRefusal(refusal)
	if r.refusal, r.reasons[place], r.changes[place] = refusal, refusalOf(refusal).Reason, (filterChange{}); r.reasons[place] == mqtt.BadTopic {
		r.reasons[place] = mqtt.BadFilter
	}
}

// awaitNodes holds the client's packets up until all nodes know its filters.
func (m *mqttConn) awaitNodes() {
	if c := m.conn; c.spread() {
		m.joining++
		c.ask().Barrier(joinToken)
	}
}

// joined follows that, and each attempt to join the durable of a shared subscription.
func (m *mqttConn) joined(refusal error) {
	c, r := m.conn, m.request
	switch m.joining--; {
	case refusal != nil && r == nil: // the session cannot be as it was
		c.fail(refusal)
	case refusal != nil:
		m.refuseShare(r, refusal)
	}
	if m.joining == 0 && r != nil {
		m.storeRequest()
	}
	if m.stalled {
		c.oweCredit()
	}
}

// refuseShare finds the filter whose subscription has just ended. That is most often the next after the last one.
func (m *mqttConn) refuseShare(r *filterRequest, refusal error) {
	for range r.changes {
		change := r.changes[r.refused]
		if change.filter != nil && slices.ContainsFunc(change.subscriptions[:], func(s *subscription) bool { return s != nil && s.ended }) {
			m.removeFilter(change.filter)
			m.refuseFilter(r, r.refused, refusal)
			return
		}
		r.refused = (r.refused + 1) % len(r.changes)
	}
}

// storeRequest has the request answered once its changes last, which may take several steps.
func (m *mqttConn) storeRequest() {
	r, session, searches := m.request, m.lasting(), 0
	var notes []byte
	if r.addedBytes = 0; session != nil { // what is in flight keeps its QoS, even after a crash
		notes = m.appendFlights(notes)
		for unsettled := m.unsettled(); r.stored < len(r.changes) && searches < stepSearches; r.stored++ {
			if change := &r.changes[r.stored]; change.filter != nil {
				if change.wantsRetained && strings.ContainsAny(string(change.name), "*>") {
					searches++
				}
				notes = r.appendChange(notes, session, change, unsettled)
			}
		}
	}
	if searches == 0 {
		m.request, r.stored = nil, len(r.changes)
	}
	m.answerInTurn(answer{kind: r.answer, request: r}, notes)
}

// appendChange appends its note. A session is owed only what it takes above QoS 0, retained values included.
func (r *filterRequest) appendChange(notes []byte, session *storedSession, change *filterChange, unsettled *queue.Set) []byte {
	if r.answer == mqtt.TypeUnsuback {
		return session.AppendFilter(notes, string(change.name), nil, false)
	}
	stored, replay := store.Filter{Options: uint64(change.options)}, false
	if change.options.QoS() > 0 {
		if stored.Share = change.share; change.share == "" {
			stored.Patterns, replay = change.name.Patterns(), change.wantsRetained
			change.wantsRetained, change.among = replay && unsettled != nil, unsettled
		}
	}
	if change.isNew {
		r.addedBytes += stored.Bytes(string(change.name))
	}
	return session.AppendFilter(notes, string(change.name), &stored, replay)
}

func (m *mqttConn) answerRequest(r *filterRequest) {
	if r.stored < len(r.changes) {
		m.storeRequest()
		return
	}
	if m.request == r {
		m.request = nil
	}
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
