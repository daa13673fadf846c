package conformance

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/gannetmq/gannet/fuzz/rig"
	mq "github.com/gannetmq/gannet/fuzz/rig/mqtttest"
)

// The reason codes of MQTT 5, section 2.4.
const (
	withWill           = 0x04
	noSubscription     = 0x11
	unspecified        = 0x80
	malformed          = 0x81
	protocolError      = 0x82
	implementation     = 0x83
	unsupportedVersion = 0x84
	badLogin           = 0x86
	notAuthorized      = 0x87
	unavailable        = 0x88
	busy               = 0x89
	shuttingDown       = 0x8B
	badAuthentication  = 0x8C
	keepaliveTimeout   = 0x8D
	takenOver          = 0x8E
	badFilter          = 0x8F
	badTopic           = 0x90
	idNotFound         = 0x92
	receiveMaximum     = 0x93
	badAlias           = 0x94
	tooLarge           = 0x95
	quotaExceeded      = 0x97
)

// returnCodes is what an MQTT 3.1.1 CONNACK has for them.
var returnCodes = map[byte]byte{unsupportedVersion: 1, unavailable: 3, busy: 3, quotaExceeded: 3, badLogin: 4, notAuthorized: 5}

var everyQoS = []byte{0, 1, 2}

func message(topic, payload string, qos byte, properties ...mq.Property) mq.Packet {
	return mq.Packet{Type: mq.Publish, Topic: topic, Payload: []byte(payload), QoS: qos, Properties: properties}
}

func retained(topic, payload string, qos byte, properties ...mq.Property) mq.Packet {
	m := message(topic, payload, qos, properties...)
	m.Retain = true
	return m
}

// numbered returns n messages whose payloads count from 0.
func numbered(topic string, n int, qos byte) (messages []mq.Packet) {
	for i := range n {
		messages = append(messages, withID(uint16(i%65535+1), message(topic, strconv.Itoa(i), qos)))
	}
	return messages
}

func withID(id uint16, m mq.Packet) mq.Packet {
	m.ID = id
	return m
}

// again returns a message as it is resent.
func again(m mq.Packet) mq.Packet {
	m.Dup = true
	return m
}

func equal[T comparable](t *testing.T, what string, got, want T) {
	if got != want {
		t.Helper()
		t.Fatalf("%s: got %.300s, want %.300s", what, fmt.Sprint(got), fmt.Sprint(want))
	}
}

func equalLists[S ~[]T, T comparable](t *testing.T, what string, got, want S) {
	if !slices.Equal(got, want) {
		t.Helper()
		t.Fatalf("%s: got %.1000s, want %.1000s", what, fmt.Sprint(got), fmt.Sprint(want))
	}
}

func notBefore(t *testing.T, what string, since time.Time, least time.Duration) {
	if took := time.Since(since); took < least {
		t.Helper()
		t.Fatalf("%s after %v, and must not before %v", what, took, least)
	}
}

// same compares messages but for their packet IDs, and the order of properties of different kinds.
func same(t *testing.T, got, want mq.Packet) {
	sorted := func(properties mq.Properties) mq.Properties {
		return slices.SortedStableFunc(slices.Values(properties), func(a, b mq.Property) int {
			return cmp.Or(cmp.Compare(a.ID, b.ID), cmp.Compare(a.Number, b.Number))
		})
	}
	if got.Topic != want.Topic || !bytes.Equal(got.Payload, want.Payload) || got.QoS != want.QoS || got.Retain != want.Retain ||
		got.Dup != want.Dup || !slices.Equal(sorted(got.Properties), sorted(want.Properties)) {
		t.Helper()
		t.Fatalf("got %v, want %v", got, want)
	}
}

// sameInOrder compares lists of messages, of which a cluster need keep only each topic's in order. It returns got in the order of want.
func sameInOrder(t *testing.T, got, want []mq.Packet) []mq.Packet {
	t.Helper()
	if rig.Nodes(t) > 1 {
		return samePerTopic(t, got, want)
	}
	for i := range got {
		same(t, got[i], want[i])
	}
	return got
}

func samePerTopic(t *testing.T, got, want []mq.Packet) (ordered []mq.Packet) {
	t.Helper()
	for _, m := range want {
		i := max(slices.IndexFunc(got, func(p mq.Packet) bool { return p.Topic == m.Topic }), 0)
		same(t, got[i], m)
		ordered, got = append(ordered, got[i]), slices.Delete(got, i, i+1)
	}
	return ordered
}

// want receives and acknowledges just these messages, in this order.
func want(t *testing.T, c *mq.Client, messages ...mq.Packet) {
	t.Helper()
	sameInOrder(t, c.ReceiveMany(len(messages)), messages)
}

// wantAnyOrder is want for messages that differ in topic, payload, QoS or RETAIN.
func wantAnyOrder(t *testing.T, c *mq.Client, messages ...mq.Packet) {
	t.Helper()
	key := func(m mq.Packet) string { return fmt.Sprintf("%q %q %d %t", m.Topic, m.Payload, m.QoS, m.Retain) }
	order := func(a, b mq.Packet) int { return cmp.Compare(key(a), key(b)) }
	messages = slices.SortedFunc(slices.Values(messages), order)
	for i, got := range slices.SortedFunc(slices.Values(c.ReceiveMany(len(messages))), order) {
		same(t, got, messages[i])
	}
}

// take is want without acknowledging. It returns the messages with their packet IDs.
func take(t *testing.T, c *mq.Client, messages ...mq.Packet) []mq.Packet {
	t.Helper()
	return sameInOrder(t, next(c, mq.Publish, len(messages)), messages)
}

// next reads n packets of a type.
func next(c *mq.Client, kind mq.Type, n int) (packets []mq.Packet) {
	for range n {
		packets = append(packets, c.Expect(kind))
	}
	return packets
}

// echo publishes at QoS 1 to a topic that the client has subscribed to, and returns the next message, acknowledged.
func echo(t *testing.T, c *mq.Client, m mq.Packet) mq.Packet {
	t.Helper()
	c.Send(withID(c.NextID(), m))
	return messageAnd(t, c, mq.Puback)
}

// messageAnd reads a message and a good answer, which may come in either order. It acknowledges and returns the message.
func messageAnd(t *testing.T, c *mq.Client, answer mq.Type) mq.Packet {
	t.Helper()
	m := takeWith(t, c, answer)
	c.Acknowledge(m)
	return m
}

// takeWith is messageAnd without acknowledging.
func takeWith(t *testing.T, c *mq.Client, answer mq.Type) mq.Packet {
	t.Helper()
	m, firstErr := c.Read()
	other, err := c.Read()
	if m.Type == answer {
		m, other = other, m
	}
	if err = cmp.Or(firstErr, err); err != nil || m.Type != mq.Publish || other.Type != answer || other.Code != 0 {
		t.Fatalf("got %v and %v (%v), want a message and %v", m, other, err, answer)
	}
	return m
}

// quiet shows that nothing is on its way to a client: a mark that it sends through the store is the next thing to come.
func quiet(t *testing.T, c *mq.Client) {
	t.Helper()
	c.Subscribe("$mark", 1)
	if got := echo(t, c, message("$mark", "mark", 1)); string(got.Payload) != "mark" {
		t.Fatalf("got %v, want nothing", got)
	}
	c.Unsubscribe("$mark")
}

func wantProperty(t *testing.T, p mq.Packet, property mq.Property) {
	t.Helper()
	equalLists(t, "the properties of "+p.String(), p.Properties.All(property.ID), mq.Properties{property})
}

func wantNoProperty(t *testing.T, p mq.Packet, id mq.PropertyID) {
	t.Helper()
	equalLists(t, "the properties of "+p.String(), p.Properties.All(id), nil)
}

// wantReason requires one of some reason codes, and a cause.
func wantReason(t *testing.T, p mq.Packet, codes ...byte) {
	t.Helper()
	reason, _ := p.Properties.Get(mq.ReasonString)
	if !slices.Contains(codes, p.Code) || reason.Text == "" {
		t.Fatalf("got %v, want one of the codes %#x and a Reason String", p, codes)
	}
}

// wantClosed requires that nothing comes but the end of the connection, and in MQTT 5 a last packet with one of some codes.
func wantClosed(t *testing.T, c *mq.Client, last mq.Type, codes ...byte) {
	t.Helper()
	if c.Version == mq.V5 {
		wantReason(t, c.Expect(last), codes...)
	}
	wantSilentEnd(t, c)
}

func wantDisconnect(t *testing.T, c *mq.Client, codes ...byte) {
	t.Helper()
	wantClosed(t, c, mq.Disconnect, codes...)
}

func wantSilentEnd(t *testing.T, c *mq.Client) {
	t.Helper()
	if packets := c.UntilClosed(); len(packets) > 0 {
		t.Fatalf("got %v, want only the end of the connection", packets)
	}
}

// wantRefused sends a CONNECT that must be refused with a reason code, or with the return code for that, and then closed.
// [MQTT-3.2.2-7] [v3 MQTT-3.2.2-5]
func wantRefused(t *testing.T, d mq.Dialer, connect mq.Packet, code byte) {
	t.Helper()
	c := d.Dial(t)
	if ack := c.Connect(connect); d.Version == mq.V5 {
		wantReason(t, ack, code)
	} else {
		equal(t, "the return code", ack.Code, returnCodes[code])
	}
	wantSilentEnd(t, c)
}

// wantPublishRefused has a new client send a message that must be refused with a code.
func (b *broker) wantPublishRefused(m mq.Packet, code byte) {
	b.t.Helper()
	c := b.client()
	if c.Version == mq.V5 && m.QoS > 0 {
		wantReason(b.t, c.TryPublish(m), code)
		c.Ping()
		return
	}
	c.Send(withID(1, m))
	wantDisconnect(b.t, c, code)
}

// wantFilterRefused requires a reason code in SUBACK, or the only one that MQTT 3.1.1 has.
func wantFilterRefused(t *testing.T, c *mq.Client, filter string, code byte) {
	t.Helper()
	if c.Version == mq.V311 {
		code = unspecified
	}
	equal(t, "the code for "+filter, c.TrySubscribe(mq.Filter{Topic: filter, QoS: 1}), code)
}
