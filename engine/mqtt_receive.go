package engine

import (
	"errors"
	"io"
	"time"

	"github.com/gannetmq/gannet/codec"
	"github.com/gannetmq/gannet/engine/internal/mqtt"
)

// smallInputBytes is how much of its input a connection may keep whatever the budget.
const smallInputBytes = 16 << 10

// receive handles the bytes of one read, in place.
func (m *mqttConn) receive(data []byte) {
	c := m.conn
	if m.web != nil {
		data = m.web.unwrap(c, data)
	}
	if c.state == open && len(data) > 0 {
		c.lastHeard = c.loop.now
	}
	var err error
	for m.input != nil && len(data) > 0 && err == nil && c.state < lingering {
		n := len(data)
		if !m.stalled {
			n = min(n, int(m.needed)-len(m.input.B))
		}
		if err, data = m.keepInput(data[:n]), data[n:]; err == nil && !m.stalled && len(m.input.B) == int(m.needed) {
			err = m.handleInput()
		}
	}
	if err == nil {
		if data, err = m.handlePackets(data); len(data) > 0 {
			err = m.keepInput(data)
		}
	}
	m.endInput(err)
}

func (m *mqttConn) keepInput(data []byte) error {
	l, size := m.conn.loop, m.input.Len()+len(data)
	m.input = l.unfinishedMeter.Grow(m.input, size)
	if m.input.B = append(m.input.B, data...); size > smallInputBytes && l.unfinishedBytes() > l.config.BudgetBytes {
		return codec.Errorf(codec.CodeBusy, "packets that are still arriving fill its %d bytes for them; try again", l.config.BudgetBytes)
	}
	return nil
}

func (m *mqttConn) handleInput() (err error) {
	if m.input.B, err = m.handlePackets(m.input.B); len(m.input.B) == 0 {
		m.conn.loop.unfinishedMeter.Release(m.input)
		m.input = nil
	}
	return err
}

// resume takes the place of credit.
func (m *mqttConn) resume() {
	c := m.conn
	if c.state != open {
		return
	}
	var err error
	if m.stream.deaf {
		c.lastHeard = c.loop.now
	}
	if m.throttled = false; m.stalled {
		m.stalled = false
		err = m.handleInput()
	}
	m.endInput(err)
}

// endInput passes on what has been handled, and decides whether to read more.
func (m *mqttConn) endInput(err error) {
	c, l := m.conn, m.conn.loop
	l.proposing.finish()
	l.mqtt.verdicts.finish()
	switch {
	case err != nil || m.stalled:
	case m.finished:
		err = io.EOF
	case m.web != nil:
		err = m.web.ended
	}
	switch {
	case c.state >= lingering:
	case errors.Is(err, io.EOF):
		c.linger()
	case err != nil:
		c.fail(err)
	default:
		proposed := c.custody != nil && c.custody.proposed
		if c.pacer != nil && l.handedBytes.Load() >= maxHandedBytes || proposed && l.port.Congested() {
			m.throttle()
			l.throttleAll()
		} else if proposed {
			c.custody.proposed = false
		}
		m.stream.listen(!m.stalled && !m.throttled && m.unreadBytes() < cloggedBytes)
	}
}

func (m *mqttConn) throttle() {
	m.throttled = true
	m.stream.listen(false)
	m.conn.oweCredit()
}

// throttleAll is for when so many publish that one more read from each would be too much.
func (l *loop) throttleAll() {
	if l.now < l.mqtt.nextThrottle || int(l.port.PendingBytes()) < l.config.BudgetBytes/8 {
		return
	}
	l.mqtt.nextThrottle = l.now + jamTick
	for c := range l.conns {
		if c.mqtt != nil && c.state == open && c.mqtt.publisher != nil && l.now-c.lastHeard < time.Second {
			c.keep().proposed = true
			c.mqtt.throttle()
		}
	}
}

// handlePackets handles the packets that data starts with, as far as they have come and need not wait, and returns the rest.
func (m *mqttConn) handlePackets(data []byte) ([]byte, error) {
	c := m.conn
	g := &c.loop.gathering
	defer g.dispatch()
	for len(data) > 0 && c.state < lingering {
		if m.payloadLeft > 0 {
			n := min(len(data), int(m.payloadLeft))
			if err := m.continuePayload(data[:n]); err != nil {
				return nil, err
			}
			data = data[n:]
			continue
		}
		if m.stalled = m.mustWait(mqtt.Type(data[0] >> 4)); m.stalled {
			return data, nil
		}
		packet := mqtt.Packet{Version: m.Version}
		size, err := packet.Next(data)
		switch {
		case err != nil:
		case packet.Missing > c.loop.maxMQTTPacketBytes():
			err = mqtt.Errorf(mqtt.PacketTooLarge, "a packet may have %d bytes", c.loop.maxMQTTPacketBytes())
		case size > len(data):
			m.needed = int32(size)
			return data, nil
		case packet.Type() == mqtt.TypePublish:
			var repeats int
			repeats, err = m.publish(&packet, data[size:])
			size += repeats
		default:
			g.dispatch()
			err = m.handleOther(&packet)
		}
		if err != nil {
			return nil, err
		}
		data = data[size:]
	}
	return nil, nil
}

// mustWait keeps the packets of a client in order. A change of its filters follows the storing of its messages and acknowledgements.
func (m *mqttConn) mustWait(next mqtt.Type) bool {
	if m.conn.state == checking || m.joining > 0 || m.request != nil {
		return true
	}
	p := m.publisher
	return p != nil && (p.len() >= maxAnswers || p.preceding > 0 && (next == mqtt.TypeSubscribe || next == mqtt.TypeUnsubscribe))
}

func (m *mqttConn) handleOther(packet *mqtt.Packet) error {
	switch t := packet.Type(); {
	case m.conn.state == greeting:
		return m.logIn(packet)
	case t >= mqtt.TypePuback && t <= mqtt.TypePubcomp:
		id, reason, err := mqtt.ParseAck(packet)
		if err != nil {
			return err
		} else if t == mqtt.TypePubrel {
			m.releaseReceived(id)
			return nil
		}
		return m.acknowledged(t, id, reason)
	case t == mqtt.TypeSubscribe || t == mqtt.TypeUnsubscribe:
		return m.changeFilters(packet)
	case t == mqtt.TypePingreq:
		err := mqtt.CheckPingreq(packet)
		if err == nil {
			m.conn.loop.collect()
			m.answerInTurn(answer{kind: mqtt.TypePingresp}, nil)
		}
		return err
	case t == mqtt.TypeDisconnect:
		return m.disconnect(packet)
	default:
		return mqtt.Errorf(mqtt.ProtocolError, "a client may not send %s here", t)
	}
}
