package conformance

import (
	"slices"
	"strings"
	"testing"

	"github.com/gannetmq/gannet/fuzz/rig"
	mq "github.com/gannetmq/gannet/fuzz/rig/mqtttest"
)

// gather has several clients receive n messages between them, at QoS 0 or 1, and returns what each has got.
// They must not read again.
func gather(t *testing.T, n int, clients ...*mq.Client) [][]mq.Packet {
	t.Helper()
	type arrival struct {
		at int
		mq.Packet
	}
	arrivals := make(chan arrival)
	for i, c := range clients {
		go func() {
			for p, err := c.Read(); err == nil; p, err = c.Read() {
				select {
				case arrivals <- arrival{i, p}:
				case <-t.Context().Done():
				}
			}
		}()
	}
	got, deadline := make([][]mq.Packet, len(clients)), rig.Context(t).Done()
	for i := range n {
		select {
		case a := <-arrivals:
			equal(t, "the packet", a.Type, mq.Publish)
			clients[a.at].Acknowledge(a.Packet)
			got[a.at] = append(got[a.at], a.Packet)
		case <-deadline:
			t.Fatalf("%d of %d messages have come", i, n)
		}
	}
	return got
}

func TestEachShareGetsAMessageOnceAndItsMembersTakeTurns(t *testing.T) {
	t.Parallel()
	for name, qos := range map[string]byte{"QoS 0": 0, "QoS 1": 1} {
		t.Run(name, func(t *testing.T) {
			b := startV5(t)
			members := []*mq.Client{b.client(), b.begin("stored"), b.speaking(mq.V311).client()}
			for _, c := range members {
				c.Subscribe("$share/g/a/#", 1)
			}
			others := []*mq.Client{b.subscriber("$share/h/a/#", 1), b.subscriber("$share/g/a/+", 1), b.subscriber("a/b", 1)}
			messages := numbered("a/b", 90, qos)
			b.publish(messages...)
			for _, c := range others {
				want(t, c, messages...)
			}
			got := gather(t, len(messages), members...)
			for i, part := range got {
				if len(part) == 0 {
					t.Errorf("member %d has got nothing", i)
				}
			}
			equalLists(t, "the payloads", slices.Sorted(slices.Values(payloads(slices.Concat(got...)))), slices.Sorted(slices.Values(payloads(messages))))
			equal(t, "the deliveries", int(rig.Settled(t, b.Broker).Delivered), 4*len(messages))
		})
	}
}

// [MQTT-4.8.2-3]
func TestAShareIsGrantedQoS1AtMost(t *testing.T) {
	inAllSessions(t, func(t *testing.T, b *broker, connect mq.Packet) {
		c := b.connect(connect)
		for _, asked := range []byte{0, 2, 1, 0} {
			equal(t, "the code", c.TrySubscribe(mq.Filter{Topic: "$share/g/a", QoS: asked}, mq.SubscriptionID.Number(4)), min(asked, 1))
			for _, qos := range everyQoS {
				b.publish(message("a", "x", qos))
				want(t, c, identified(b.version, message("a", "x", min(asked, qos, 1)), 4))
			}
		}
		quiet(t, c)
	})
}

func TestAShareAndAPlainSubscriptionAreApart(t *testing.T) {
	inAllSessions(t, func(t *testing.T, b *broker, connect mq.Packet) {
		b.publish(retained("a", "value", 1))
		c := b.connect(connect)
		c.Subscribe("$share/g/a", 1)
		quiet(t, c) // a share gets no retained value
		c.Subscribe("a", 2)
		want(t, c, retained("a", "value", 1))
		b.publish(message("a", "both", 2))
		wantAnyOrder(t, c, message("a", "both", 1), message("a", "both", 2))
		c.Unsubscribe("$share/g/a")
		b.publish(message("a", "plain", 2))
		want(t, c, message("a", "plain", 2))
		quiet(t, c)
	})
}

func TestWhatALostMemberHasNotAcknowledgedGoesToAnother(t *testing.T) {
	inAllSessions(t, func(t *testing.T, b *broker, connect mq.Packet) {
		lost := b.connect(connect)
		lost.Subscribe("$share/g/a", 1)
		b.publish(message("a", "x", 1))
		take(t, lost, message("a", "x", 1))
		other := b.subscriber("$share/g/a", 1)
		quiet(t, other)
		lost.Close()
		equal(t, "the payload", string(other.Receive().Payload), "x")

		messages := append(numbered("a", 5, 0), numbered("a", 5, 1)...)
		b.publish(messages...)
		wantAnyOrder(t, other, messages...)
		quiet(t, b.connect(connect))
	})
}

// [MQTT-4.8.2-6]
func TestWhatAMemberRefusesGoesToNoOther(t *testing.T) {
	b := startV5(t)
	c := b.subscriber("$share/g/a", 1)
	b.publish(message("a", "x", 1))
	m := c.Expect(mq.Publish)
	other := b.subscriber("$share/g/a", 1)
	c.Send(mq.Packet{Type: mq.Puback, ID: m.ID, Code: unspecified})
	c.Disconnect()
	quiet(t, other)
}

func TestAShareLastsAsLongAsOneOfItsSessions(t *testing.T) {
	both(t, func(t *testing.T, b *broker) {
		b.leave("s", "$share/g/a", 1)
		b.subscriber("$share/g/a", 1).Disconnect()
		b.publish(message("a", "kept", 1))
		c := b.resume("s")
		want(t, c, message("a", "kept", 1))
		c.Disconnect()

		b.publish(message("a", "ends with the share", 1))
		c = b.connect(mq.Packet{ClientID: "s", Clean: true})
		b.awaitNoSession()
		c.Subscribe("$share/g/a", 1)
		quiet(t, c)
		c.Disconnect()
		b.awaitNoSession()
	})
}

func TestAShareKeepsNothingForAMemberAtQoS0(t *testing.T) {
	b := startV5(t)
	b.leave("s", "$share/g/a", 0)
	b.publish(message("a", "missed", 1))
	c := b.resume("s")
	b.publish(message("a", "live", 1))
	want(t, c, message("a", "live", 0))
	quiet(t, c)
}

func TestAShareEndsWhenItsLastSessionExpires(t *testing.T) {
	b := startV5(t)
	c := b.begin("s")
	c.Subscribe("$share/g/a", 1)
	disconnectWith(t, c, 0, mq.SessionExpiry.Number(1))
	b.publish(message("a", "x", 1))
	b.awaitNoSession()
}

func TestAShareNameHasUpTo255Bytes(t *testing.T) {
	b, name := startV5(t), strings.Repeat("x", 255)
	c := b.begin("s")
	wantFilterRefused(t, c, "$share/x"+name+"/a", badFilter)
	c.Subscribe("$share/"+name+"/a", 1)
	b.publish(message("a", "x", 1))
	want(t, c, message("a", "x", 1))
}
