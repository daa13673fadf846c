package engine

import (
	"errors"
	"slices"

	"github.com/gannetmq/gannet/codec"
	"github.com/gannetmq/gannet/engine/internal/mqtt"
	"github.com/gannetmq/gannet/engine/internal/partition"
	"github.com/gannetmq/gannet/queue"
)

// maxAnswers is how many of a connection's packets may wait for the store before it is not read.
const maxAnswers = mqtt.MaxUnanswered / 2

// answer is what a client gets for one of its packets, once that has taken effect.
type answer struct {
	// kind is that of the packet, but TypePublish for a message at QoS 0, and 0 for the end of a flight.
	kind    mqtt.Type
	id      uint16
	done    bool
	refusal error
	// request is for a SUBACK or an UNSUBACK.
	request *filterRequest
}

func (a *answer) isForMessage() bool { return a.kind >= mqtt.TypePublish && a.kind <= mqtt.TypePubrec }

// precedesFilters reports whether a later change of filters must wait for it.
func (a *answer) precedesFilters() bool { return a.isForMessage() || a.kind == mqtt.TypePubrel }

func (a *answer) sessionBytes() int {
	if a.request == nil {
		return 0
	}
	return a.request.addedBytes
}

// answers is those that wait, in order. The store knows each by a sequence number.
type answers struct {
	list []answer
	// The first is at head, and has the number first.
	head  int
	first uint64
	// preceding counts those that precede filters.
	preceding int
}

func (q *answers) len() int                   { return len(q.list) - q.head }
func (q *answers) next() uint64               { return q.first + uint64(q.len()) }
func (q *answers) at(sequence uint64) *answer { return &q.list[q.head+int(sequence-q.first)] }

func (q *answers) expect(a answer) (sequence uint64) {
	if q.list = append(q.list, a); a.precedesFilters() {
		q.preceding++
	}
	return q.next() - 1
}

func (q *answers) pop() answer {
	a := q.list[q.head]
	if q.head, q.first = q.head+1, q.first+1; a.precedesFilters() {
		q.preceding--
	}
	if q.head >= q.len() {
		q.list, q.head = slices.Delete(q.list, 0, q.head), 0
	}
	return a
}

// answerInTurn gives an answer after all earlier ones, and once some notes are stored, if there are any.
func (m *mqttConn) answerInTurn(a answer, notes []byte) {
	c := m.conn
	if a.done = len(notes) == 0; a.done && (m.publisher == nil || m.publisher.len() == 0) {
		m.give(&a)
		return
	}
	if sequence := m.publishing().expect(a); !a.done {
		c.loop.proposing.finish()
		c.keep().proposed = true
		c.asClient().Publish(&partition.Proposal{Sequence: codec.Sequence{Next: sequence}, Count: 1, Notes: queue.Copy(notes), SessionBytes: a.sessionBytes()})
	}
}

// conclude takes in what has become of some packets. The refusal may be nil.
func (m *mqttConn) conclude(sequence uint64, count uint32, refusal error) {
	c, q := m.conn, m.publisher
	for i := range uint64(count) {
		a := q.at(sequence + i)
		a.done, a.refusal = true, refusal
	}
	for q.len() > 0 && q.list[q.head].done && c.state == open {
		a := q.pop()
		m.give(&a)
	}
	if c.loop.mqtt.verdicts.finish(); m.stalled {
		c.oweCredit()
	}
}

func (m *mqttConn) give(a *answer) {
	c := m.conn
	switch {
	case a.refusal != nil:
		m.giveRefusal(a)
	case a.kind == 0:
		m.endFlight(a.id)
	case a.kind == mqtt.TypePublish:
	case a.kind == mqtt.TypePingresp:
		c.report()
		m.send(mqtt.AppendPingresp(m.scratch()))
	case a.request != nil:
		m.answerRequest(a.request)
	case a.kind == mqtt.TypePubrel:
		m.releaseFlight(a.id)
	default:
		m.send(m.AppendAck(m.scratch(), a.kind, a.id, nil))
	}
}

// giveRefusal ends the connection unless an acknowledgement can say it. A message that
// comes too late for a shutdown, or that a lost leader may have stored, stays unanswered, so that the client sends it again.
func (m *mqttConn) giveRefusal(a *answer) {
	if a.kind == mqtt.TypePubrec {
		delete(m.publisher.received, a.id)
	}
	switch refusal := refusalOf(a.refusal); {
	case a.kind == mqtt.TypePublish:
		m.refuseUnanswered(a.refusal)
	case refusal.Reason == mqtt.UnknownPacketID:
		m.send(m.AppendAck(m.scratch(), a.kind, a.id, refusal))
	case m.conn.loop.broker.isNode() && errors.Is(a.refusal, codec.CodeUnknownOutcome):
		m.conn.fail(mqtt.Errorf(mqtt.Unavailable, "%s", refusal.Cause))
	case a.isForMessage() && m.Version == mqtt.V5 && refusal.Reason != mqtt.ShuttingDown:
		m.logRefusal(a.refusal)
		m.send(m.AppendAck(m.scratch(), a.kind, a.id, refusal))
	default:
		m.conn.fail(a.refusal)
	}
}
