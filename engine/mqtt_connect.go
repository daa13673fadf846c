package engine

import (
	"cmp"
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"io"
	"math"
	"net/url"
	"strings"

	"github.com/gannetmq/gannet/codec"
	"github.com/gannetmq/gannet/engine/internal/courier"
	"github.com/gannetmq/gannet/engine/internal/mqtt"
	"github.com/gannetmq/gannet/engine/internal/store"
)

// maxMQTTPacketBytes is the Maximum Packet Size, which leaves room for the topic and the properties.
func (l *loop) maxMQTTPacketBytes() int { return l.config.MaxPayloadBytes + 128<<10 }

func (m *mqttConn) logIn(packet *mqtt.Packet) (err error) {
	c := m.conn
	m.connect, err = mqtt.ParseConnect(packet)
	in := m.connect
	if m.Peer = in.Peer; err != nil {
		return err
	}
	if m.excess {
		return c.loop.errTooManyConnections()
	}
	hello := codec.Hello{
		PacketBytes: codec.MaxPacketBytes, Keepalive: in.Keepalive, User: in.User, Password: in.Password,
		Name: in.ClientID[:min(len(in.ClientID), codec.MaxNameBytes)],
	}
	if parts := strings.SplitN(in.User, "/", 3); len(parts) == 3 {
		hello.Group, hello.Product, hello.User = parts[0], parts[1], parts[2]
	}
	if max(len(hello.Group), len(hello.Product), len(hello.User), len(hello.Password)) > codec.MaxNameBytes {
		return mqtt.Errorf(mqtt.BadLogin, "a group, a product, a user and a password may each have %d bytes", codec.MaxNameBytes)
	}
	return c.logIn(hello)
}

// admitted follows the login. The connection opens once it has its session.
func (m *mqttConn) admitted() error {
	c, in := m.conn, m.connect
	if c.state, m.expiry = checking, in.Expiry; in.Will != nil {
		if err := m.checkWill(in.Will); err != nil {
			return err
		}
	}
	if in.ClientID == "" {
		c.name = "auto-" + rand.Text()
	}
	m.seat = seatOf(store.KeyOf(c.namespace.Name()), m.sessionName(c.session.Name))
	if c.loop.broker.seats.claim(m) {
		m.openSession()
	}
	return nil
}

// sessionName returns what the session's durable is called if it is some user's.
func (m *mqttConn) sessionName(user string) string {
	return durableName(store.SessionPrefix, user, cmp.Or(m.connect.ClientID, m.conn.name))
}

// durableName spells out whose a session or a share is, and which. What no durable can be called becomes a digest.
func durableName(prefix, user, own string) string {
	name := prefix + url.PathEscape(user) + "/" + own
	if codec.CheckDurableName(name) != nil {
		return fmt.Sprintf("%s#%x", prefix, sha256.Sum256([]byte(name)))
	}
	return name
}

// accept opens the connection.
func (m *mqttConn) accept(stored *courier.Session) {
	c, l, in := m.conn, m.conn.loop, m.connect
	connack := mqtt.Connack{SessionPresent: stored != nil && stored.Present, MaxPacketBytes: l.maxMQTTPacketBytes()}
	if in.ClientID == "" {
		connack.AssignedID = c.name
	}
	if most := l.config.MQTT.MaxKeepalive; most != 0 && m.Version == mqtt.V5 && (c.keepalive == 0 || c.keepalive > most) {
		c.keepalive, connack.Keepalive = most, most
	}
	c.state, c.lastHeard, c.lastRead = open, l.now, l.now
	_, _ = c.allowance.Update(codec.Credit{Window: math.MaxInt32}) // which nothing uses up
	packet := m.AppendConnack(nil, &connack)
	if c.reviewAccess(); uint32(len(packet)) > m.MaxPacketBytes {
		c.fail(mqtt.Errorf(mqtt.PacketTooLarge, "CONNACK has %d bytes, which is more than the client takes", len(packet)))
	}
	if c.state != open {
		m.withdrawWill()
		return
	}
	m.connect = nil
	if c.putFrames(packet); connack.SessionPresent {
		m.restore(stored)
	}
	if m.stalled {
		c.oweCredit()
	}
}

// disconnect returns io.EOF, which ends a connection in good order.
func (m *mqttConn) disconnect(packet *mqtt.Packet) error {
	reason, expiry, err := mqtt.ParseDisconnect(packet, m.expiry)
	if err != nil {
		return err
	}
	if m.expiry = expiry; reason == mqtt.Success {
		m.withdrawWill()
	}
	return io.EOF
}
