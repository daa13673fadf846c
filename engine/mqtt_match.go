package engine

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"slices"

	"github.com/gannetmq/gannet/codec"
	"github.com/gannetmq/gannet/engine/internal/mqtt"
	"github.com/gannetmq/gannet/engine/internal/route"
)

// match puts the terms on which the client takes a message into a delivery, and reports whether it takes it at all.
func (m *mqttConn) match(d *mqtt.Delivery, t *tag, e *codec.Envelope) (wanted bool) {
	filters, own := []*filter{t.subscription.filter}, m.noLocals > 0 && m.isOwn(t, d.Headers)
	if filters[0] == nil {
		filters = m.filtersFor(e.Address)
	}
	for _, f := range filters {
		if own && f.options.NoLocal() {
			continue
		}
		wanted, d.QoS = true, max(d.QoS, f.options.QoS())
		if d.Retain = d.Retain || t.label.Retained || e.Retain && f.options.RetainAsPublished(); f.options.ID() != 0 {
			d.SubscriptionIDs = append(d.SubscriptionIDs, f.options.ID())
		}
	}
	switch {
	case t.source != nil:
		d.QoS = 0
	case e.Assurance != 0:
		d.QoS = min(d.QoS, uint8(e.Assurance-codec.AtMostOnce))
	}
	if t.label.Queued || m.lasting() != nil && !m.isOfSession(t.subscription) { // and so may come again as another message
		d.QoS = min(d.QoS, 1)
	}
	return wanted
}

func (m *mqttConn) isOfSession(s *subscription) bool { return m.session != nil && s == &m.session.owed }

// filtersFor returns those that match an address and are not shared. They are good until the next call.
func (m *mqttConn) filtersFor(address codec.Address) []*filter {
	c, l := m.conn, m.conn.loop
	scratch := &l.mqtt
	scratch.matched = scratch.matched[:0]
	found, _ := l.routes.Lookup(c.namespace, address) // checked on arrival
	for _, b := range found.Buckets {
		if b.Loop != l.index || len(b.Members) == 0 {
			continue
		}
		scratch.pattern = append(append(scratch.pattern[:0], b.Members[0].Subscription.pattern...), ".>"...)
		if route.Hides(scratch.pattern, address) {
			continue
		}
		below := scratch.pattern[1:]
		for _, f := range [...]*filter{m.filters[mqtt.Filter(below[:len(below)-len(".>")])], m.filters[mqtt.Filter(below)]} {
			if f != nil && f.name != lossFilter && !slices.Contains(scratch.matched, f) {
				scratch.matched = append(scratch.matched, f)
			}
		}
	}
	return scratch.matched
}

// isOwn reports whether the client has published a message. A retained value counts as nobody's.
func (m *mqttConn) isOwn(t *tag, headers codec.Headers) bool {
	if t.source != nil || t.label.Retained {
		return t.source == m.conn
	}
	for key, value := range headers.All() {
		if string(key) == mqtt.SessionHeader {
			return bytes.Equal(value, m.mark())
		}
	}
	return false
}

// mark returns what the session knows its persistent messages by.
func (m *mqttConn) mark() []byte {
	p := m.publishing()
	if p.mark == nil {
		digest := sha256.Sum256([]byte(m.seat))
		p.mark = hex.AppendEncode(nil, digest[:8])
	}
	return p.mark
}
