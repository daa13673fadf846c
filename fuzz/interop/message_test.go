package interop

import (
	"fmt"
	"hash/crc32"
	"strings"
	"testing"
	"time"

	"github.com/gannetmq/gannet/client"
	"github.com/gannetmq/gannet/fuzz/rig"
)

// message is a PUBLISH as a client's user sees it. The clients in other languages read and write it as JSON.
type message struct {
	Topic   string `json:"topic"`
	Payload []byte `json:"payload"`
	QoS     byte   `json:"qos"`
	Retain  bool   `json:"retain"`
	properties
}

// properties are those of MQTT 5. A zero one is absent.
type properties struct {
	ContentType     string      `json:"contentType,omitzero"`
	CorrelationData string      `json:"correlationData,omitzero"`
	ResponseTopic   string      `json:"responseTopic,omitzero"`
	IsText          bool        `json:"isText,omitzero"`
	ExpirySeconds   uint32      `json:"expirySeconds,omitzero"`
	User            [][2]string `json:"user,omitzero"`
}

func (m message) String() string {
	return fmt.Sprintf("%q, %s, QoS %d, retain %t, %+v", m.Topic, summary(m.Payload), m.QoS, m.Retain, m.properties)
}

func summary(payload []byte) string {
	return fmt.Sprintf("%d bytes %.16q with CRC %08x", len(payload), payload, crc32.ChecksumIEEE(payload))
}

// lifetime is the only expiry that the tests give.
const lifetime = time.Hour

// isLifetime allows for the time that a message was on its way.
func isLifetime(left time.Duration) bool { return left <= lifetime && left > lifetime-rig.Patience }

func checkMessage(t *testing.T, got, want message) {
	t.Helper()
	if isLifetime(time.Duration(got.ExpirySeconds) * time.Second) {
		got.ExpirySeconds = uint32(lifetime.Seconds())
	}
	if got.String() != want.String() {
		t.Fatalf("the MQTT client got\n%v, want\n%v", got, want)
	}
}

// nativeMessage is what a native client should make of a message.
type nativeMessage struct {
	subject, replyTo              string
	payload                       []byte
	persistent, retained, expires bool
	priority                      int
	// headers has the user properties in their order, and special the others, whose order is open.
	headers [][2]string
	special map[string]string
}

func (n nativeMessage) String() string {
	return fmt.Sprintf("%q, %s, persistent %t, retained %t, expires %t, priority %d, reply to %q, headers %q and %q",
		n.subject, summary(n.payload), n.persistent, n.retained, n.expires, n.priority, n.replyTo, n.headers, n.special)
}

func checkNative(t *testing.T, m *client.Message, want nativeMessage) {
	t.Helper()
	got := nativeMessage{
		subject: m.Subject(), replyTo: m.ReplyTo(), payload: m.Data, priority: m.Priority(),
		persistent: m.Persistent(), retained: m.Retained(), expires: isLifetime(m.TTL()), special: map[string]string{},
	}
	for name, value := range m.Headers() {
		if strings.HasPrefix(name, "$") {
			got.special[name] = value
		} else {
			got.headers = append(got.headers, [2]string{name, value})
		}
	}
	if got.String() != want.String() {
		t.Fatalf("the native client got\n%v, want\n%v", got, want)
	}
}
