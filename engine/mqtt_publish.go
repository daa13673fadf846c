package engine

import (
	"cmp"
	"hash/maphash"
	"slices"
	"time"

	"github.com/gannetmq/gannet/codec"
	"github.com/gannetmq/gannet/engine/internal/mqtt"
	"github.com/gannetmq/gannet/engine/internal/store"
	"github.com/gannetmq/gannet/queue"
)

const (
	// transcodedBytes is how much of a read's messages is dispatched at a time.
	transcodedBytes = 128 << 10
	// After a retained message, a client's messages at QoS 0 on the same topic are stored, until it has sent none for followTime.
	followTime = 5 * time.Second
	// With maxFollowed such topics, so are those on any other.
	maxFollowed = 1 << 16
)

// mqttPublisher is what a connection has once it publishes more than plain messages at QoS 0.
type mqttPublisher struct {
	answers
	// received has the messages at QoS 2 that await their PUBREL, each with the partition that knows of it.
	received map[uint16]int
	// aliases has an empty address for a topic that is too long.
	aliases map[uint16]codec.Address
	// retained has hashes of the addresses that are followed: since turnedAt, and for a while before.
	retained [2]map[uint64]struct{}
	turnedAt queue.Time
	mark     []byte
}

func (m *mqttConn) publishing() *mqttPublisher {
	if m.publisher == nil {
		m.publisher = &mqttPublisher{received: map[uint16]int{}, turnedAt: m.conn.loop.now}
	}
	return m.publisher
}

func (p *mqttPublisher) tidy(now queue.Time, silence time.Duration) {
	if now-p.turnedAt >= followTime {
		p.retained, p.turnedAt = [2]map[uint64]struct{}{nil, p.retained[0]}, now
	}
	if p.len() == 0 && silence >= followTime {
		p.list = nil
	}
}

var addressSeed = maphash.MakeSeed()

// followsRetained reports whether a message is retained, or could overtake one that is stored for that reason.
func (m *mqttConn) followsRetained(address codec.Address, retain bool) bool {
	if p := m.publisher; !retain && (p == nil || len(p.retained[0])+len(p.retained[1]) == 0) {
		return false
	}
	p, hash := m.publishing(), maphash.Bytes(addressSeed, address)
	follows := retain || slices.ContainsFunc(p.retained[:], func(hashes map[uint64]struct{}) bool {
		_, found := hashes[hash]
		return found || len(hashes) == maxFollowed
	})
	if follows && len(p.retained[0]) < maxFollowed {
		if p.retained[0] == nil {
			p.retained[0] = map[uint64]struct{}{}
		}
		p.retained[0][hash] = struct{}{}
	}
	return follows
}

// parsePublish fills the loop's inbound message and address. It returns only errors that are fatal.
func (m *mqttConn) parsePublish(packet *mqtt.Packet) error {
	l := m.conn.loop
	scratch, in := &l.mqtt, &l.mqtt.inbound
	if err := in.Parse(packet); err != nil {
		return err
	}
	if err := codec.CheckPayloadSize(len(in.Payload)+packet.Missing, l.config.MaxPayloadBytes); err != nil {
		return &mqtt.Error{Reason: mqtt.PacketTooLarge, Cause: codec.Coded(err).Cause}
	}
	if len(in.Topic) == 0 {
		known, found := m.publishing().aliases[in.Alias]
		if scratch.address = append(scratch.address[:0], known...); !found {
			return mqtt.Errorf(mqtt.ProtocolError, "the topic alias %d has not been given a topic", in.Alias)
		} else if len(known) == 0 {
			in.Refusal = mqtt.Errorf(mqtt.BadTopic, "the topic of the alias %d is too long for a subject", in.Alias)
		}
		return nil
	}
	var tooLong error
	if scratch.address, tooLong = mqtt.AppendAddress(scratch.address[:0], in.Topic); tooLong != nil {
		in.Refusal = tooLong
	}
	if in.Alias != 0 {
		p := m.publishing()
		if p.aliases == nil {
			p.aliases = map[uint16]codec.Address{}
		}
		p.aliases[in.Alias] = append(p.aliases[in.Alias][:0], scratch.address...)
	}
	return nil
}

// publish handles a PUBLISH, and those at the start of the rest of the read that
// differ only in their payload, whose size it returns. It returns only errors that are fatal.
func (m *mqttConn) publish(packet *mqtt.Packet, rest []byte) (repeats int, err error) {
	c, l := m.conn, m.conn.loop
	if err := m.parsePublish(packet); err != nil {
		return 0, err
	}
	var e codec.Envelope
	in, g := &l.mqtt.inbound, &l.gathering
	if m.payloadLeft = int32(packet.Missing); in.Refusal == nil {
		m.describe(&e, in, l.mqtt.address)
	}
	if goesOn, err := m.expectAnswer(&e, in); !goesOn {
		return 0, err
	}
	e.HeaderBytes, e.BodyBytes = len(in.Headers), len(in.Headers)+len(in.Payload)+packet.Missing
	if e.Split = e.BodyBytes > c.packetBytes || packet.Missing > 0; g.Count == 0 || len(l.mqtt.transcoded) >= transcodedBytes {
		if g.dispatch(); l.mqtt.transcoded == nil {
			l.mqtt.transcoded = make([]byte, 0, transcodedBytes+codec.MaxFrameBytes)
		}
		l.mqtt.transcoded = l.mqtt.transcoded[:0]
	}
	start := len(l.mqtt.transcoded)
	frames := e.Append(l.mqtt.transcoded)
	if e.Split {
		return 0, cmp.Or(c.publish(frames[start:]), m.continueBody(in.Headers), m.continueBody(in.Payload))
	}
	frames = append(append(frames, in.Headers...), in.Payload...)
	err, l.mqtt.transcoded, l.proposing.head = c.publish(frames[start:]), frames, nil
	if err == nil && g.Count > 0 {
		var count, largest int
		head := codec.Frame(frames[start:]).Head(len(frames) - start - len(in.Payload))
		l.mqtt.transcoded, repeats, count, largest = in.Repeats(frames, rest, head, min(c.packetBytes-e.HeaderBytes, l.config.MaxPayloadBytes))
		g.extend(len(l.mqtt.transcoded)-len(frames), count, e.HeaderBytes+largest)
	}
	return repeats, err
}

// describe fills in an envelope, but for its sizes.
func (m *mqttConn) describe(e *codec.Envelope, in *mqtt.Publish, address codec.Address) {
	c, mode, grade, priority, held := m.conn, codec.FireAndForget, codec.MaxQoS, codec.MinPriority, false
	if e.Address, e.TTL = address, in.TTL; len(in.Reply) > 0 {
		e.Reply = in.Reply.Subject()
	}
	if !address.IsPrivate() {
		found, _ := c.loop.routes.Lookup(c.namespace, address) // which is valid as it was made
		if t := found.Topic(); t != nil {
			if priority, held = cmp.Or(t.Priority, priority), t.Hold; t.QoS != nil {
				grade = *t.QoS
			}
		}
		if m.followsRetained(address, in.Retain) || in.QoS > 0 {
			mode, e.Retain, e.Assurance = codec.Persistent, in.Retain, codec.AtMostOnce+codec.Assurance(in.QoS)
		}
	}
	if in.Priority >= 0 {
		priority = in.Priority
	}
	if in.Grade >= 0 {
		grade = in.Grade
	}
	if e.Class = codec.NewClass(mode, grade, priority); m.noLocals > 0 && (held || e.Class.Persistent()) {
		in.AddHeader([]byte(mqtt.SessionHeader), m.mark())
	}
}

// expectAnswer gives a message its place among the answers, if it has one, and reports whether it is to be published.
func (m *mqttConn) expectAnswer(e *codec.Envelope, in *mqtt.Publish) (goesOn bool, err error) {
	if in.QoS == 0 && !e.Class.Persistent() && in.Refusal == nil {
		return true, nil
	}
	p, a := m.publishing(), answer{kind: mqtt.TypePublish + mqtt.Type(in.QoS), id: in.ID}
	if in.QoS == 2 {
		if _, repeated := p.received[in.ID]; repeated {
			m.answerInTurn(a, nil)
			return false, nil
		}
		if p.received[in.ID] = 0; len(p.received) > mqtt.MaxUnanswered && m.Version == mqtt.V5 {
			return false, mqtt.Errorf(mqtt.ReceiveMaximumExceeded, "more than %d messages await their PUBREL", mqtt.MaxUnanswered)
		}
	}
	sequence := p.expect(a)
	switch {
	case in.Refusal != nil:
		m.conn.loop.stats.Refused++
		m.conclude(sequence, 1, in.Refusal)
	case e.Class.Persistent():
		m.conn.keep().sequence = codec.Sequence{Next: sequence, Floor: sequence}
	default: // a private address takes nothing persistent
		e.Token = replyToken
	}
	return in.Refusal == nil, nil
}

// continuePayload takes more of a large PUBLISH.
func (m *mqttConn) continuePayload(data []byte) error {
	m.payloadLeft -= int32(len(data))
	return m.continueBody(data)
}

// continueBody passes over that of a message which was not begun.
func (m *mqttConn) continueBody(data []byte) error {
	all := m.conn.unfinished.All()
	if len(all) == 0 || len(data) == 0 {
		return nil
	}
	all[0].ReceivedBytes += len(data)
	return m.conn.continueSplit(&all[0], data)
}

// appendReceipt appends the note that has a stored session know a message at QoS 2 again.
func (m *mqttConn) appendReceipt(notes []byte, sequence uint64, partition int) []byte {
	if s := m.lasting(); s != nil {
		id := m.publisher.at(sequence).id
		m.publisher.received[id] = partition
		return s.AppendExchange(notes, store.Exchange{ID: id, Stage: store.AwaitsPubrel}, false)
	}
	return notes
}

var errUnknownPacketID = mqtt.Errorf(mqtt.UnknownPacketID, "no message with this packet identifier is under way")

// releaseReceived handles a PUBREL. The client may use the identifier again once it has the answer.
func (m *mqttConn) releaseReceived(id uint16) {
	p, a, notes := m.publishing(), answer{kind: mqtt.TypePubcomp, id: id}, m.conn.loop.mqtt.notes[:0]
	if partition, known := p.received[id]; !known {
		a.refusal = errUnknownPacketID
	} else if s := m.lasting(); s != nil {
		notes = s.AppendExchange(notes, store.Exchange{ID: id, Stage: store.AwaitsPubrel, Number: codec.InPartition(partition, 0)}, true)
	}
	delete(p.received, id)
	m.conn.loop.mqtt.notes = notes
	m.answerInTurn(a, notes)
}
