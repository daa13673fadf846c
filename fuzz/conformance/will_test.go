package conformance

import (
	"strings"
	"testing"
	"time"

	"github.com/gannetmq/gannet/engine"
	"github.com/gannetmq/gannet/fuzz/rig"
	mq "github.com/gannetmq/gannet/fuzz/rig/mqtttest"
)

func willing(connect, will mq.Packet) mq.Packet {
	connect.Will = &will
	return connect
}

func delayed(seconds uint32) mq.Packet { return message("will", "x", 1, mq.WillDelay.Number(seconds)) }

// [MQTT-3.1.2-7] [MQTT-3.1.2-8] [MQTT-3.1.2-10] [MQTT-3.1.2-14] [v3 MQTT-3.1.2-8] [v3 MQTT-3.1.2-10] [v3 MQTT-3.1.2-16]
func TestAWillIsPublishedOnceWhenTheConnectionFails(t *testing.T) {
	inAllSessions(t, func(t *testing.T, b *broker, connect mq.Packet) {
		watcher := b.subscriber("will/#", 2)
		for _, will := range []mq.Packet{message("will/0", "\x00\xff", 0), message("will/1", "", 1), message("will/2", strings.Repeat("x", 65535), 2)} {
			b.connect(willing(connect, will)).Close()
			want(t, watcher, will)
		}
		drop(t, b.connect(connect)) // [v3 MQTT-3.1.2-12]
		quiet(t, watcher)
		quiet(t, b.subscriber("will/#", 2))
	})
}

// [MQTT-3.14.4-3] [v3 MQTT-3.14.4-3]
func TestANormalDisconnectDiscardsTheWill(t *testing.T) {
	inAllSessions(t, func(t *testing.T, b *broker, connect mq.Packet) {
		watcher := b.subscriber("will", 1)
		b.connect(willing(connect, message("will", "x", 1))).Disconnect()
		drop(t, b.connect(mq.Packet{ClientID: connect.ClientID, Clean: true}))
		quiet(t, watcher)
	})
}

func TestAnyOtherDisconnectLeavesTheWill(t *testing.T) {
	inBothSessions(t, mq.V5, func(t *testing.T, b *broker, connect mq.Packet) {
		watcher := b.subscriber("will", 1)
		for _, code := range []byte{withWill, unspecified} {
			disconnectWith(t, b.connect(willing(connect, message("will", "x", 1))), code)
			want(t, watcher, message("will", "x", 1))
		}
	})
}

// [MQTT-3.1.2-15] [v3 MQTT-3.1.2-17]
func TestAWillMayBeRetained(t *testing.T) {
	both(t, func(t *testing.T, b *broker) {
		watcher := b.subscriber("will", 1)
		b.connect(willing(clean(), retained("will", "x", 0))).Close()
		want(t, watcher, message("will", "x", 0))
		want(t, b.subscriber("will", 1), retained("will", "x", 0))

		b.connect(willing(clean(), retained("will", "", 1))).Close()
		want(t, watcher, message("will", "", 1))
		quiet(t, b.subscriber("will", 1))
	})
}

// [MQTT-3.1.3-10]
func TestAWillKeepsItsProperties(t *testing.T) {
	b := startV5(t)
	watcher := b.subscriber("will", 1)
	for _, qos := range []byte{0, 1} {
		b.connect(willing(clean(), message("will", "x", qos, append(everyProperty(), mq.WillDelay.Number(0))...))).Close()
		want(t, watcher, message("will", "x", qos, everyProperty()...))
	}
}

func TestAWillFollowsItsClientsMessages(t *testing.T) {
	both(t, func(t *testing.T, b *broker) {
		watcher := b.subscriber("a", 1)
		for _, qos := range []byte{0, 1} {
			messages := numbered("a", 100, qos)
			c := b.connect(willing(clean(), message("a", "will", qos)))
			c.Send(messages...)
			drop(t, c)
			want(t, watcher, append(messages, message("a", "will", qos))...)
		}
	})
}

// A client that says "online" after each CONNECT must not be left as "offline" by the will of its old connection.
func TestAWillAtATakeoverComesBeforeTheNewConnectionsMessages(t *testing.T) {
	inAllSessions(t, func(t *testing.T, b *broker, connect mq.Packet) {
		watcher := b.subscriber("state", 1)
		connect = willing(connect, retained("state", "offline", 1))
		b.connect(connect)
		for range 6 {
			b.connect(connect).Publish(retained("state", "online", 1))
			want(t, watcher, message("state", "offline", 1), message("state", "online", 1))
		}
		want(t, b.subscriber("state", 1), retained("state", "online", 1))
	})
}

// The Message Expiry Interval runs from when the will is published.
func TestAWillWaitsForItsDelay(t *testing.T) {
	b := startV5(t)
	watcher, in := b.subscriber("will", 1), rig.Subscribe(t, b.native(), "will")
	c := b.connect(willing(lasting("s"), message("will", "x", 1, mq.WillDelay.Number(1), mq.MessageExpiry.Number(600))))
	left := time.Now()
	c.Close()
	equal(t, "the payload", string(watcher.Receive().Payload), "x")
	notBefore(t, "the will came", left, time.Second)
	equal(t, "the TTL", in.Await(1)[0].TTL(), 10*time.Minute)
	b.resume("s").Disconnect()
	quiet(t, watcher)
}

// [MQTT-3.1.3-9]
func TestAClientThatIsBackInTimeHasNoWill(t *testing.T) {
	b := startV5(t)
	watcher := b.subscriber("will", 1)
	old := b.connect(willing(lasting("taken"), delayed(2)))
	b.resume("taken")
	wantDisconnect(t, old, takenOver)

	drop(t, b.connect(willing(lasting("back"), delayed(1000))))
	disconnectWith(t, b.resume("back"), 0, mq.SessionExpiry.Number(0))

	// This one is due after the first would have been.
	b.connect(willing(lasting("gone"), message("will", "gone", 1, mq.WillDelay.Number(3)))).Close()
	want(t, watcher, message("will", "gone", 1))
	quiet(t, watcher)
}

// [MQTT-3.1.2-8]
func TestTheEndOfTheSessionEndsTheDelay(t *testing.T) {
	t.Parallel()
	for name, end := range map[string]func(*broker){
		"no expiry": func(b *broker) { b.connect(willing(clean(), delayed(1000))).Close() },
		"expiry":    func(b *broker) { b.connect(willing(expiring("s", 1), delayed(1000))).Close() },
		"DISCONNECT": func(b *broker) {
			disconnectWith(b.t, b.connect(willing(lasting("s"), delayed(1000))), withWill, mq.SessionExpiry.Number(0))
		},
		"clean start": func(b *broker) {
			drop(b.t, b.connect(willing(lasting("s"), delayed(1000))))
			b.connect(mq.Packet{ClientID: "s", Clean: true})
		},
		"clean takeover": func(b *broker) {
			b.connect(willing(lasting("s"), delayed(1000)))
			b.connect(mq.Packet{ClientID: "s", Clean: true})
		},
	} {
		t.Run(name, func(t *testing.T) {
			b := startV5(t)
			watcher := b.subscriber("will", 1)
			end(b)
			want(t, watcher, message("will", "x", 1))
			quiet(t, watcher)
		})
	}
}

func TestAWillThatCannotBePublishedIsRefused(t *testing.T) {
	b := startV5(t)
	wantRefused(t, b.dialer(), willing(clean(), message(strings.Repeat("x", 224), "x", 0)), badTopic)
	wantRefused(t, b.dialer(), willing(clean(), message("will", "x", 0, mq.User("gannet-priority", "16"))), implementation)
}

func TestAWillWaitsForRoomInTheStore(t *testing.T) {
	b := start(t, mq.V5, engine.Config{Store: engine.StoreConfig{LimitBytes: 1 << 20}})
	watcher, will := b.subscriber("will", 1), message("will", string(rig.Numbered(0, 40<<10)), 1)
	c := b.connect(willing(clean(), will))
	b.leave("s", "a", 1)
	stored := b.fill(func(_ int, payload string) mq.Packet { return message("a", payload, 1) })
	drop(t, c)
	b.awaitLog("cannot publish a will; still trying")
	b.resume("s").ReceiveMany(len(stored))
	want(t, watcher, will)
	quiet(t, watcher)
}

// [MQTT-3.1.2-7]
func TestARefusedConnectHasNoWill(t *testing.T) {
	b := startV5(t)
	watcher, c := b.subscriber("will", 1), b.dialer().Dial(t)
	connect := willing(clean(mq.MaximumPacketSize.Number(8)), message("will", "x", 1))
	c.Send(connect)
	c.UntilClosed()
	b.connect(mq.Packet{ClientID: connect.ClientID, Clean: true}) // which waits for the end of the first
	quiet(t, watcher)
}
