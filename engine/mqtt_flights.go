package engine

import (
	"cmp"

	"github.com/gannetmq/gannet/codec"
	"github.com/gannetmq/gannet/engine/internal/mqtt"
	"github.com/gannetmq/gannet/engine/internal/store"
	"github.com/gannetmq/gannet/queue"
)

// What a stored session is owed has a packet identifier that follows from the
// message, so that it is the same after a crash. Those below are dealt out in turn.
//
//	 15      12 11                  0
//	+----------+---------------------+
//	| priority | number modulo prime |
//	+----------+---------------------+
const (
	priorityShift = 12
	flightPrime   = 4093
	maxFlights    = 1<<priorityShift - 1
)

// flightOf returns the lower bits. Each partition has its share of them, as after a crash their messages come in any order.
func (b *Broker) flightOf(number uint64) uint16 {
	partition, own := codec.PartitionOf(number)
	share := flightPrime / b.partitions
	return uint16(partition*share + int(own%uint64(share)))
}

// flights is the messages above QoS 0 that the client has yet to acknowledge.
type flights struct {
	all map[uint16]flight
	// active counts those that take up the client's Receive Maximum.
	active int
	lastID uint16
	// resends has, by number, those of an earlier connection that are yet to be sent on this one.
	resends map[uint64]uint16
}

type flight struct {
	// owed is the subscription that is, or nil.
	owed   *subscription
	number uint64
	stage  store.Stage
	// dormant says that it only keeps its identifier: for a resend, or until its end is stored.
	dormant bool
	// settled says that the courier has been told of its end, and saved that the store knows of its start.
	settled, saved bool
}

func (m *mqttConn) flying() *flights {
	if m.flights == nil {
		m.flights = &flights{all: map[uint16]flight{}, resends: map[uint64]uint16{}}
	}
	return m.flights
}

func (m *mqttConn) mostFlights() int { return min(int(m.ReceiveMaximum), maxFlights) }

func (m *mqttConn) restoreFlight(x store.Exchange) {
	fl, f := m.flying(), flight{owed: &m.session.owed, number: x.Number, stage: x.Stage, dormant: x.Stage != store.AwaitsPubcomp, settled: x.Stage == store.AwaitsPubcomp}
	if fl.all[x.ID] = f; f.dormant {
		fl.resends[x.Number] = x.ID
		return
	}
	fl.active++
	m.send(m.AppendAck(m.scratch(), mqtt.TypePubrel, x.ID, nil))
}

// isResend reports whether an earlier connection has begun to deliver a message, and if so makes it the same packet.
func (m *mqttConn) isResend(o *outgoing, d *mqtt.Delivery) bool {
	if m.flights == nil || len(m.flights.resends) == 0 || !m.isOfSession(o.subscription) {
		return false
	}
	if d.ID = m.flights.resends[o.number()]; d.ID != 0 {
		d.QoS, d.Dup = uint8(m.flights.all[d.ID].stage), true
	}
	return d.ID != 0
}

// findPacketID reports whether a message can be sent now. At QoS 2 it waits for its own identifier.
func (m *mqttConn) findPacketID(o *outgoing, d *mqtt.Delivery) bool {
	fl := m.flying()
	if fl.active >= m.mostFlights() || d.ID != 0 {
		return fl.active < m.mostFlights()
	}
	if m.isOfSession(o.subscription) {
		d.ID, d.Dup = uint16(o.Class.Priority()<<priorityShift)|m.conn.loop.broker.flightOf(o.number()), o.label.Deliveries > 1
		other, taken := fl.all[d.ID]
		if awaitsResend := fl.resends[other.number] == d.ID; !taken || d.QoS == 2 && !awaitsResend {
			return !taken
		}
	}
	for range maxFlights {
		fl.lastID = fl.lastID%maxFlights + 1
		if _, taken := fl.all[fl.lastID]; !taken {
			d.ID = fl.lastID
			return true
		}
	}
	return false
}

func (m *mqttConn) beginFlight(o *outgoing, d *mqtt.Delivery) {
	fl, f := m.flights, flight{number: o.number(), stage: store.Stage(d.QoS)}
	if o.label.Owed {
		f.owed = o.subscription
	}
	if fl.resends[f.number] == d.ID {
		delete(fl.resends, f.number)
	}
	fl.all[d.ID], fl.active = f, fl.active+1
}

// acknowledged handles a PUBACK, a PUBREC or a PUBCOMP.
func (m *mqttConn) acknowledged(t mqtt.Type, id uint16, reason mqtt.Reason) error {
	fl, l := m.flying(), m.conn.loop
	f, known := fl.all[id]
	switch awaited := [...]mqtt.Type{0, mqtt.TypePuback, mqtt.TypePubrec, mqtt.TypePubcomp}[f.stage]; {
	case t == mqtt.TypePubrec && reason < mqtt.Unspecified && (!known || awaited == mqtt.TypePubcomp):
		a := answer{kind: mqtt.TypePubrel, id: id}
		if !known {
			a.refusal = errUnknownPacketID
		}
		m.answerInTurn(a, nil)
		return nil
	case !known || f.dormant: // as for a message that has expired, or is about to be sent again
		return nil
	case t != awaited:
		return mqtt.Errorf(mqtt.ProtocolError, "the packet identifier %d awaits %s, not %s", id, awaited, t)
	}
	goesOn, notes := t == mqtt.TypePubrec && reason < mqtt.Unspecified, l.mqtt.notes[:0]
	if s := m.session; m.isOfSession(f.owed) && t != mqtt.TypePuback {
		if t == mqtt.TypePubrec { // in one commit, so that no crash leaves both the message and its release, or neither
			notes = store.AppendAck(notes, s.Space, s.Name, []codec.Span{{From: f.number, To: f.number + 1}})
		}
		notes = s.AppendExchange(notes, store.Exchange{ID: id, Stage: store.AwaitsPubcomp, Number: f.number}, !goesOn)
		l.mqtt.notes = notes
	}
	a := answer{id: id}
	if goesOn {
		a.kind, f.stage = mqtt.TypePubrel, store.AwaitsPubcomp
	} else if fl.active, f.dormant = fl.active-1, true; m.conn.jam != nil {
		m.conn.markDirty()
	}
	if fl.all[id] = f; len(notes) == 0 {
		m.give(&a)
	} else {
		m.answerInTurn(a, notes)
	}
	return nil
}

// settleFlight tells the courier, once, that the client has a message.
func (m *mqttConn) settleFlight(id uint16) {
	if f := m.flights.all[id]; f.owed != nil && !f.settled {
		m.conn.loop.mqtt.verdicts.add(f.owed, f.number, codec.Handled)
		f.settled = true
		m.flights.all[id] = f
	}
}

func (m *mqttConn) releaseFlight(id uint16) {
	m.settleFlight(id)
	m.send(m.AppendAck(m.scratch(), mqtt.TypePubrel, id, nil))
}

func (m *mqttConn) endFlight(id uint16) {
	m.settleFlight(id)
	if delete(m.flights.all, id); m.conn.jam != nil {
		m.conn.markDirty()
	}
}

// appendFlights appends the notes by which the session's next connection sends the same packets again.
func (m *mqttConn) appendFlights(notes []byte) []byte {
	if m.flights == nil {
		return notes
	}
	for id, f := range m.flights.all {
		if m.isOfSession(f.owed) && !f.dormant && !f.saved && f.stage != store.AwaitsPubcomp {
			f.saved = true
			m.flights.all[id] = f
			notes = m.session.AppendExchange(notes, store.Exchange{ID: id, Stage: f.stage, Number: f.number}, false)
		}
	}
	return notes
}

// unsettled returns the messages that the session has been sent and is still owed, or nil.
func (m *mqttConn) unsettled() (numbers *queue.Set) {
	for _, f := range m.flying().all {
		if m.isOfSession(f.owed) && !f.dormant && f.stage != store.AwaitsPubcomp {
			numbers = cmp.Or(numbers, new(queue.Set))
			numbers.Add(codec.Span{From: f.number, To: f.number + 1})
		}
	}
	return numbers
}

// verdicts is the ACK frame that a loop is putting together for an MQTT client.
type verdicts struct {
	of      *subscription
	verdict codec.Verdict
	numbers []byte
	last    codec.Span
}

func (v *verdicts) add(s *subscription, number uint64, verdict codec.Verdict) {
	switch {
	case s != v.of || verdict != v.verdict:
		v.finish()
	case number == v.last.To:
		v.last.To++
		return
	default:
		v.numbers = codec.AppendSpan(v.numbers, v.last)
	}
	v.of, v.verdict, v.last = s, verdict, codec.Span{From: number, To: number + 1}
}

func (v *verdicts) finish() {
	if v.of == nil {
		return
	}
	c, con, numbers := v.of.conn, v.of.consumerIfAny(), codec.AppendSpan(v.numbers, v.last)
	v.of, v.numbers = nil, numbers[:0]
	c.keep().acks++
	if err := c.asClient().Acknowledge(con, codec.Ack{Verdict: v.verdict, Numbers: numbers}); err != nil {
		c.fail(err)
	}
}
