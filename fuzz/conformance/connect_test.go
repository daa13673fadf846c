package conformance

import (
	"slices"
	"strings"
	"testing"

	"github.com/gannetmq/gannet/fuzz/rig"
	mq "github.com/gannetmq/gannet/fuzz/rig/mqtttest"
)

// [MQTT-3.1.2-28] [MQTT-3.2.2-9] [MQTT-3.2.2-22] [MQTT-4.12.0-6]
func TestConnackStatesTheLimitsAndWithholdsNoFeature(t *testing.T) {
	ack := startV5(t).client(mq.User("who", "cares"), mq.User("who", "cares")).Connack
	wantProperty(t, ack, mq.ReceiveMaximum.Number(32768))
	wantProperty(t, ack, mq.TopicAliasMaximum.Number(256))
	wantProperty(t, ack, mq.MaximumPacketSize.Number(64<<20+128<<10))
	for _, id := range []mq.PropertyID{
		mq.MaximumQoS, mq.RetainAvailable, mq.WildcardsAvailable, mq.SubscriptionIDsAvailable, mq.SharedAvailable,
		mq.ServerKeepalive, mq.ResponseInfo, mq.AssignedClientID, mq.AuthMethod, mq.SessionExpiry,
	} {
		wantNoProperty(t, ack, id)
	}
}

// [MQTT-3.1.3-2] [MQTT-3.1.3-5] [MQTT-3.1.4-5] [v3 MQTT-3.1.3-2] [v3 MQTT-3.1.3-5] [v3 MQTT-3.1.4-4]
func TestEachClientIDHasItsOwnSession(t *testing.T) {
	both(t, func(_ *testing.T, b *broker) {
		ids := []string{
			"a", "A", "0123456789abcdefghijklm", "nopqrstuvwxyzABCDEFGHIJ", "KLMNOPQRSTUVWXYZ", "a/b", "a.b", "a%2Fb", "+/#", "é ü", "\uFEFFa",
			strings.Repeat("x", 300) + "1", strings.Repeat("x", 300) + "2", strings.Repeat("x", 65535),
		}
		for _, id := range ids {
			b.begin(id).Disconnect()
		}
		var clients []*mq.Client
		for _, id := range ids {
			clients = append(clients, b.resume(id))
		}
		for _, c := range clients {
			c.Ping()
		}
	})
}

// [MQTT-3.1.3-6] [v3 MQTT-3.1.3-6]
func TestClientsWithoutAnIDDoNotTakeEachOtherOver(t *testing.T) {
	both(t, func(t *testing.T, b *broker) {
		first, second := b.connect(mq.Packet{Clean: true}), b.connect(mq.Packet{Clean: true})
		first.Subscribe("a", 1)
		second.Publish(message("a", "x", 1))
		want(t, first, message("a", "x", 1))
	})
}

// [MQTT-3.1.3-7] [MQTT-3.2.2-16]
func TestAnAssignedClientIDIsNewAndNamesTheSession(t *testing.T) {
	b := startV5(t)
	var ids []string
	for range 4 {
		id, _ := b.begin("").Connack.Properties.Get(mq.AssignedClientID)
		if id.Text == "" || slices.Contains(ids, id.Text) {
			t.Fatalf("got the ID %q after %q", id.Text, ids)
		}
		ids = append(ids, id.Text)
	}
	wantNoProperty(t, b.resume(ids[0]).Connack, mq.AssignedClientID)
}

// [v3 MQTT-3.1.3-8] [v3 MQTT-3.1.3-9]
func TestAnOldSessionThatIsNotCleanNeedsAClientID(t *testing.T) {
	c := startV5(t).speaking(mq.V311).dialer().Dial(t)
	equal(t, "the return code", c.Connect(lasting("")).Code, 2)
	wantSilentEnd(t, c)
}

// [MQTT-3.1.2-2] [v3 MQTT-3.1.2-2]
func TestOtherVersionsAreRefused(t *testing.T) {
	b := startV5(t)
	for _, other := range []struct {
		name   string
		level  byte
		answer mq.Version
		code   byte
	}{{"MQIsdp", 3, mq.V311, 1}, {"MQTT", 3, mq.V311, 1}, {"MQTT", 6, mq.V5, unsupportedVersion}} {
		c := b.speaking(other.answer).dialer().Dial(t)
		c.SendBytes(mq.Frame(0x10, mq.String(other.name), []byte{other.level, 2, 0, 0}, mq.String("id")))
		equal(t, "the code", c.Expect(mq.Connack).Code, other.code)
		wantSilentEnd(t, c)
	}
}

// [MQTT-3.1.0-1] [MQTT-3.1.2-1] [MQTT-3.14.0-1] [v3 MQTT-3.1.0-1] [v3 MQTT-3.1.2-1]
func TestWhatDoesNotStartWithConnectIsClosed(t *testing.T) {
	both(t, func(t *testing.T, b *broker) {
		watcher := b.subscriber("#", 0)
		for _, first := range [][]byte{
			message("a", "x", 0).Encode(b.version),
			mq.Packet{Type: mq.Pingreq}.Encode(b.version),
			mq.Packet{Type: mq.Subscribe, ID: 1, Filters: []mq.Filter{{Topic: "a"}}}.Encode(b.version),
			mq.Frame(0x10, mq.String("AMQP"), []byte{byte(b.version), 2, 0, 0, 0}, mq.String("id")),
			mq.Frame(0x10),
			append([]byte{0x11}, clean().Encode(b.version)[1:]...),
			[]byte("GET / HTTP/1.1\r\nHost: localhost\r\n\r\n"),
		} {
			c := b.dialer().Dial(t)
			c.SendBytes(first)
			wantSilentEnd(t, c)
		}
		quiet(t, watcher)
	})
}

// [MQTT-3.2.0-1] [v3 MQTT-3.2.0-1]
func TestAClientNeedNotWaitForConnack(t *testing.T) {
	inAllSessions(t, func(t *testing.T, b *broker, connect mq.Packet) {
		c := b.dialer().Dial(t)
		c.Send(connect, mq.Packet{Type: mq.Subscribe, ID: 7, Filters: []mq.Filter{{Topic: "a"}}}, message("a", "x", 0))
		equal(t, "the code", c.Expect(mq.Connack).Code, 0)
		same(t, messageAnd(t, c, mq.Suback), message("a", "x", 0))
	})
}

func TestAClientMaySendEverythingAndLeaveAtOnce(t *testing.T) {
	inAllSessions(t, func(t *testing.T, b *broker, connect mq.Packet) {
		watcher := b.subscriber("#", 1)
		connect.Will = new(message("will", "x", 0))
		c := b.dialer().Dial(t)
		c.Send(connect, message("a", "x", 0), withID(1, message("b", "x", 1)), mq.Packet{Type: mq.Disconnect})
		drop(t, c)
		wantAnyOrder(t, watcher, message("a", "x", 0), message("b", "x", 1))
		quiet(t, watcher)
	})
}

// [MQTT-3.1.4-6] [v3 MQTT-3.1.4-5]
func TestNothingAfterARefusedConnectIsProcessed(t *testing.T) {
	both(t, func(t *testing.T, b *broker) {
		watcher, c := b.subscriber("#", 1), b.dialer().Dial(t)
		connect := b.as("nobody").login(clean())
		connect.Will = new(message("will", "x", 0))
		c.Send(connect, message("a", "x", 0), withID(1, retained("a", "x", 1)), clean())
		if got := c.UntilClosed(); len(got) != 1 || got[0].Type != mq.Connack || got[0].Code == 0 {
			t.Fatalf("got %v, want one refusal", got)
		}
		quiet(t, watcher)
	})
}

// [MQTT-4.12.0-1]
func TestEnhancedAuthenticationIsRefused(t *testing.T) {
	wantRefused(t, startV5(t).dialer(), clean(mq.AuthMethod.Text("SCRAM-SHA-1"), mq.AuthData.Text("\x00\xff")), badAuthentication)
}

func TestShutdownTellsTheClients(t *testing.T) {
	both(t, func(t *testing.T, b *broker) {
		rig.Pin(b.Broker)
		clients := []*mq.Client{b.subscriber("a", 1), b.begin("stored"), b.webSocket().Connect(t, clean())}
		done := make(chan error)
		go func() { done <- b.Shutdown(t.Context()) }()
		for _, c := range clients {
			wantDisconnect(t, c, shuttingDown)
			c.Close()
		}
		equal(t, "the outcome", <-done, nil)
	})
}
