package conformance

import (
	"fmt"
	"testing"
	"time"

	"github.com/gannetmq/gannet/engine"
	"github.com/gannetmq/gannet/fuzz/rig"
	mq "github.com/gannetmq/gannet/fuzz/rig/mqtttest"
)

// [MQTT-2.2.1-5] [MQTT-3.3.4-1] [MQTT-3.8.4-8] [MQTT-4.3.1-1] [MQTT-4.3.2-2] [MQTT-4.3.2-4] [MQTT-4.3.3-2] [MQTT-4.3.3-4]
// [MQTT-4.3.3-8] [MQTT-4.3.3-11] [v3 MQTT-2.3.1-6] [v3 MQTT-3.3.4-1] [v3 MQTT-3.8.4-6]
func TestAMessageArrivesAtTheLowerQoS(t *testing.T) {
	inAllSessions(t, func(t *testing.T, b *broker, connect mq.Packet) {
		c := b.connect(connect)
		for _, granted := range everyQoS {
			c.Subscribe("a", granted)
			for _, v := range []mq.Version{mq.V311, mq.V5} {
				for _, qos := range everyQoS {
					for _, payload := range []string{"", fmt.Sprint("\x00\xff", granted, v, qos)} {
						b.speaking(v).publish(message("a", payload, qos))
						want(t, c, message("a", payload, min(qos, granted)))
					}
				}
			}
		}
		quiet(t, c)
		rig.Settled(t, b.Broker)
	})
}

func TestAMessageForNobodyIsAcknowledged(t *testing.T) {
	both(t, func(t *testing.T, b *broker) {
		b.publish(message("a", "x", 0), message("a", "x", 1), message("a", "x", 2))
		quiet(t, b.subscriber("a", 2))
	})
}

// [MQTT-3.3.1-3] [MQTT-4.3.2-5] [v3 MQTT-3.3.1-3] [v3 MQTT-4.3.2-2]
func TestAnAcknowledgedIDStandsForANewMessage(t *testing.T) {
	inAllSessions(t, func(t *testing.T, b *broker, connect mq.Packet) {
		watcher, c, m := b.subscriber("a", 1), b.connect(connect), message("a", "x", 1)
		c.Ask(withID(65535, m), mq.Puback)
		c.Ask(withID(65535, again(m)), mq.Puback)
		want(t, watcher, m, m)
	})
}

// [MQTT-4.3.3-10] [MQTT-4.3.3-12] [v3 MQTT-4.3.3-2]
func TestAQoS2MessageCountsOnceUntilItIsReleased(t *testing.T) {
	inAllSessions(t, func(t *testing.T, b *broker, connect mq.Packet) {
		watcher, c := b.subscriber("a", 2), b.connect(connect)
		for _, payload := range []string{"first", "second"} {
			m := withID(9, message("a", payload, 2))
			c.Send(m, again(m)) // before the first is stored
			c.Expect(mq.Pubrec)
			c.Expect(mq.Pubrec)
			equal(t, "the code", c.Ask(again(m), mq.Pubrec).Code, 0)
			equal(t, "the code", c.Ask(mq.Packet{Type: mq.Pubrel, ID: 9}, mq.Pubcomp).Code, 0)
			want(t, watcher, m)
		}
		quiet(t, watcher)
	})
}

// [MQTT-4.3.3-11]
func TestAnUnknownIDIsReleasedAllTheSame(t *testing.T) {
	inAllSessions(t, func(t *testing.T, b *broker, connect mq.Packet) {
		c := b.connect(connect)
		if done := c.Ask(mq.Packet{Type: mq.Pubrel, ID: 9}, mq.Pubcomp); b.version == mq.V5 {
			equal(t, "the code", done.Code, idNotFound)
		}
		c.Ping()
	})
}

// [MQTT-4.3.3-9]
func TestARefusedIDStandsForANewMessage(t *testing.T) {
	inBothSessions(t, mq.V5, func(t *testing.T, b *broker, connect mq.Packet) {
		watcher, c := b.subscriber("a", 2), b.connect(connect)
		wantReason(t, c.Ask(withID(9, message("a", "bad", 2, mq.User("gannet-qos", "9"))), mq.Pubrec), implementation)
		equal(t, "the code", c.Ask(withID(9, message("a", "good", 2)), mq.Pubrec).Code, 0)
		want(t, watcher, message("a", "good", 2))
	})
}

// [MQTT-4.6.0-5] [MQTT-4.6.0-6] [v3 MQTT-4.6.0-2] [v3 MQTT-4.6.0-3] [v3 MQTT-4.6.0-5] [v3 MQTT-4.6.0-6]
func TestMessagesAndTheirAcknowledgementsKeepTheirOrder(t *testing.T) {
	inAllSessions(t, func(t *testing.T, b *broker, connect mq.Packet) {
		c := b.connect(connect)
		c.Subscribe("a", 2)
		for _, qos := range everyQoS {
			messages := numbered("a", 200, qos)
			b.pipeline(messages)
			want(t, c, messages...)
		}
	})
}

// pipeline has a new client send messages of one QoS at once, and requires their acknowledgements in order.
func (b *broker) pipeline(messages []mq.Packet) {
	b.t.Helper()
	c := b.client()
	c.Send(messages...)
	for _, m := range messages {
		if m.QoS > 0 {
			ack := c.Expect([]mq.Type{1: mq.Puback, 2: mq.Pubrec}[m.QoS])
			equal(b.t, "the packet ID", ack.ID, m.ID)
			equal(b.t, "the code", ack.Code, 0)
		}
	}
	c.Ping()
	c.Disconnect()
}

func TestARefusalKeepsItsPlaceAmongTheAcknowledgements(t *testing.T) {
	c := start(t, mq.V5, onDisk(t)).client()
	c.Send(withID(1, message("a", "x", 1)), withID(2, message("a", "x", 1, mq.User("gannet-qos", "9"))), withID(3, message("a", "x", 1)))
	for i, code := range []byte{0, implementation, 0} {
		ack := c.Expect(mq.Puback)
		equal(t, "the packet ID", int(ack.ID), i+1)
		equal(t, "the code", ack.Code, code)
	}
}

// [MQTT-2.2.1-4] [MQTT-4.3.2-1] [MQTT-4.3.3-1] [v3 MQTT-2.3.1-4]
func TestAPacketIDInUseIsNotGivenAgain(t *testing.T) {
	inAllSessions(t, func(t *testing.T, b *broker, connect mq.Packet) {
		c := b.connect(connect)
		c.Subscribe("a", 2)
		b.publish(message("a", "kept", 1), message("a", "released", 2))
		held := take(t, c, message("a", "kept", 1), message("a", "released", 2))
		c.Ask(mq.Packet{Type: mq.Pubrec, ID: held[1].ID}, mq.Pubrel)
		b.pipeline(numbered("a", 300, 1))
		for _, m := range c.ReceiveMany(300) {
			if m.ID == held[0].ID || m.ID == held[1].ID {
				t.Fatalf("got %v while %v are open", m, held)
			}
		}
	})
}

// The ack timeout of native subscriptions must not apply. [MQTT-4.4.0-1]
func TestNothingIsResentWhileTheConnectionLasts(t *testing.T) {
	const ackTimeout = 100 * time.Millisecond
	b := start(t, mq.V5, engine.Config{Store: engine.StoreConfig{AckTimeout: ackTimeout}})
	clients := []*mq.Client{b.client(), b.begin("stored"), b.begin("member")}
	for i, filter := range []string{"a", "a", "$share/g/a"} {
		clients[i].Subscribe(filter, 1)
	}
	b.publish(message("a", "x", 1))
	for _, c := range clients {
		take(t, c, message("a", "x", 1))
	}
	time.Sleep(6 * ackTimeout)
	for _, c := range clients {
		quiet(t, c)
	}
}

// [MQTT-4.4.0-2]
func TestAMessageThatTheClientRefusesIsDone(t *testing.T) {
	b := startV5(t)
	c := b.begin("s")
	c.Subscribe("a", 2)
	b.publish(message("a", "1", 1), message("a", "2", 2))
	got := take(t, c, message("a", "1", 1), message("a", "2", 2))
	why := mq.Properties{mq.ReasonString.Text("no"), mq.User("a", "b")}
	c.Send(mq.Packet{Type: mq.Puback, ID: got[0].ID, Code: unspecified, Properties: why}, mq.Packet{Type: mq.Pubrec, ID: got[1].ID, Code: quotaExceeded})
	quiet(t, c)
	drop(t, c)
	quiet(t, b.resume("s"))
}

func TestAReasonCodeNeedsNoPropertyLength(t *testing.T) {
	b := startV5(t)
	c := b.begin("s")
	c.Subscribe("a", 1)
	b.publish(message("a", "x", 1))
	id := c.Expect(mq.Publish).ID
	c.SendBytes(mq.Frame(0x40, []byte{byte(id >> 8), byte(id), 0}))
	c.SendBytes(mq.Frame(0xE0, []byte{0}))
	wantSilentEnd(t, c)
	b.awaitOwed(0)
}

func TestAStrayAcknowledgementAcknowledgesNothing(t *testing.T) {
	both(t, func(t *testing.T, b *broker) {
		c := b.begin("s")
		c.Subscribe("a", 2)
		b.publish(message("a", "1", 1), message("a", "2", 2))
		got := take(t, c, message("a", "1", 1), message("a", "2", 2))
		// The broker may ignore these or close the connection.
		c.Send(mq.Packet{Type: mq.Puback, ID: 60000}, mq.Packet{Type: mq.Pubcomp, ID: got[0].ID}, mq.Packet{Type: mq.Puback, ID: got[1].ID})
		drop(t, c)
		wantResent(t, b.resume("s"), got...)
	})
}
