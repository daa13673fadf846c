package engine

import (
	"errors"
	"time"

	"github.com/gannetmq/gannet/codec"
	"github.com/gannetmq/gannet/engine/internal/mqtt"
	"github.com/gannetmq/gannet/queue"
)

// MQTT is a second codec on the same connections. Its packets become the native
// protocol's frames on the way in, and are made of those on the way out.
//
//	mqtt_stream.go, mqtt_web.go       the socket, and WebSocket around it
//	mqtt_receive.go                   cut the bytes read into packets, or wait
//	mqtt_connect.go, mqtt_session.go  log in, and open a session; mqtt_seats.go has whose turn it is
//	mqtt_publish.go, mqtt_answers.go  publish, and acknowledge in order
//	mqtt_subscribe.go                 answer changes to the subscriptions of mqtt_filters.go
//	mqtt_send.go, mqtt_transfer.go    send messages, small and large, on the terms of mqtt_match.go
//	mqtt_drip.go                      keep the receiver's socket short, for the sake of urgent ones
//	mqtt_flights.go                   take the client's acknowledgements
//	mqtt_will.go, mqtt_refusals.go    what follows a failure

// mqttConn is what a connection has if it speaks MQTT.
type mqttConn struct {
	conn *conn
	mqtt.Peer
	stream shortStream
	web    *webStream // nil without WebSocket

	// input has a packet that needs so many bytes, or while stalled, all that waits.
	input  *queue.Buffer
	needed int32
	// payloadLeft is what has yet to come of a large PUBLISH.
	payloadLeft int32
	// It is not read while it is stalled, or throttled for being ahead of the disk or of other loops.
	stalled, throttled bool
	// finished says that the peer has closed its TLS session behind what is stalled.
	finished bool
	// excess says that the broker had too many connections when it came.
	excess bool
	// opening says that the courier has yet to open its session, and leaving that it stays seated until its will is published.
	opening, leaving bool

	// connect is kept until it is answered.
	connect *mqtt.Connect
	// seat is its session's key among the broker's seats, or "".
	seat    string
	expiry  time.Duration
	session *storedSession // nil if nothing is stored
	will    *will
	// executing is the will that it has been made to publish.
	executing *will

	filters map[mqtt.Filter]*filter
	// request is the SUBSCRIBE that holds up the input. It may wait for so many joins.
	request                   *filterRequest
	joining, lastSubscription uint32
	// noLocals counts its filters with that option.
	noLocals uint32

	publisher *mqttPublisher // nil until it needs one
	flights   *flights       // likewise
	// aliases has those that the broker has given to subjects.
	aliases map[string]uint16
	dripping
}

// mqttScratch is what a loop holds while it works on a packet.
type mqttScratch struct {
	inbound mqtt.Publish
	address codec.Address
	// transcoded has the frames that are made of a read's packets.
	transcoded []byte
	// These are on their way out.
	packet, head, headers, framed []byte
	delivery                      mqtt.Delivery
	matched                       []*filter
	pattern, notes                []byte
	unpacked                      unpacked
	verdicts                      verdicts
	nextThrottle                  queue.Time
}

// The tokens with which the engine answers what an MQTT connection has asked of it.
const (
	replyToken = 1 + iota
	joinToken
)

// answer takes the place of OK and ERROR.
func (m *mqttConn) answer(token uint32, refusal error) {
	switch {
	case token == replyToken:
		if errors.Is(refusal, codec.CodeNoListener) {
			refusal = nil
		}
		m.conclude(m.publisher.next()-1, 1, refusal)
	case token == joinToken:
		m.joined(refusal)
	case refusal != nil:
		m.refuseUnanswered(refusal)
	}
}

// send sends a packet that is in the loop's scratch, unless it is too large for the client.
func (m *mqttConn) send(packet []byte) {
	c := m.conn
	switch c.loop.mqtt.packet = packet[:0]; {
	case uint32(len(packet)) > m.MaxPacketBytes:
	case c.isTransferring():
		c.jam.transfer.hold(c, packet)
	default:
		c.putFrames(packet)
	}
}

// scratch returns room for the argument of send.
func (m *mqttConn) scratch() []byte { return m.conn.loop.mqtt.packet }

// patrol is that of an open connection.
func (m *mqttConn) patrol(silence time.Duration) {
	c, l := m.conn, m.conn.loop
	switch timeout := l.config.UnfinishedTimeout; {
	case m.stalled || m.throttled:
	case c.keepalive != 0 && silence >= c.keepalive*3/2:
		c.fail(codec.Errorf(codec.CodeTimeout, "the peer was silent for one and a half keepalives of %v", c.keepalive))
	case (m.input != nil || m.payloadLeft > 0) && silence >= timeout:
		c.fail(codec.Errorf(codec.CodeUnfinished, "the rest of a packet did not come within %v", timeout))
	default:
		c.expireUnfinished()
	}
	if m.watchUnread(); m.publisher != nil {
		m.publisher.tidy(l.now, silence)
	}
}

// release follows that of the connection's subscriptions and outbox.
func (m *mqttConn) release() {
	c := m.conn
	c.loop.unfinishedMeter.Release(m.input)
	if m.input, m.filters = nil, nil; c.state != closed {
		m.stream.listen(true) // to hear of the peer's leaving
	}
	if !m.opening && !m.leaving {
		m.depart()
	}
}
