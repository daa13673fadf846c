package conformance

import (
	"encoding/binary"
	"slices"
	"strings"
	"testing"

	"github.com/gannetmq/gannet/client"
	"github.com/gannetmq/gannet/engine"
	mq "github.com/gannetmq/gannet/fuzz/rig/mqtttest"
)

// ofSize returns a message whose packet has some size in MQTT 5.
func ofSize(size int, qos byte) mq.Packet {
	m := message("a", strings.Repeat("x", size), qos)
	for len(m.Encode(mq.V5)) > size {
		m.Payload = m.Payload[1:]
	}
	return m
}

// [MQTT-3.1.2-24] [MQTT-3.1.2-25]
func TestAMessageAboveMaximumPacketSizeIsLeftOut(t *testing.T) {
	inBothSessions(t, mq.V5, func(t *testing.T, b *broker, connect mq.Packet) {
		other := b.subscriber("a", 2)
		for _, limit := range []int{100, 20_000} {
			c := b.connect(withProperty(withProperty(connect, mq.MaximumPacketSize.Number(uint32(limit))), mq.ReceiveMaximum.Number(1)))
			c.Subscribe("a", 2)
			for _, qos := range everyQoS {
				fits, over := ofSize(limit, qos), ofSize(limit+1, qos)
				b.publish(fits, over, over, fits)
				want(t, c, fits, fits)
				want(t, other, fits, over, over, fits)
			}
			c.Disconnect()
		}
		quiet(t, b.connect(connect))
	})
}

// [MQTT-3.2.2-19] [MQTT-3.4.2-2] [MQTT-3.5.2-2] [MQTT-3.9.2-1] [MQTT-3.14.2-3]
func TestAReasonStringGivesWayToMaximumPacketSize(t *testing.T) {
	b, small, long := startV5(t), mq.MaximumPacketSize.Number(20), strings.Repeat("x", 300)
	c := b.client(small)
	answers := []mq.Packet{
		c.TryPublish(message(long, "x", 1)), c.TryPublish(message(long, "x", 2)), c.Ask(subscribe(mq.Filter{Topic: long}), mq.Suback),
		b.dialer().Dial(t).Connect(clean(small, mq.AuthMethod.Text("x"))),
	}
	c.Send(message("+", "x", 0))
	for _, p := range append(answers, c.Expect(mq.Disconnect)) {
		if len(p.Encode(mq.V5)) > 20 || p.Code < unspecified && !slices.Equal(p.Codes, []byte{badFilter}) {
			t.Errorf("got %v, want a refusal of at most 20 bytes", p)
		}
	}
}

// [MQTT-3.1.2-24] [MQTT-3.2.0-1]
func TestAClientThatCannotTakeConnackIsRefused(t *testing.T) {
	c := startV5(t).dialer().Dial(t)
	c.Send(clean(mq.MaximumPacketSize.Number(10)), mq.Packet{Type: mq.Pingreq})
	if p, err := c.Read(); err == nil && (p.Type != mq.Connack || len(p.Encode(mq.V5)) > 10) {
		t.Fatalf("got %v, want a CONNACK of at most 10 bytes or the end of the connection", p)
	}
}

// [MQTT-3.1.2-29]
func TestAClientMayDoWithoutReasonStrings(t *testing.T) {
	b, long := startV5(t), strings.Repeat("x", 300)
	for _, wanted := range []int{0, 1} {
		c := b.client(mq.RequestProblemInfo.Number(uint32(wanted)))
		for _, p := range []mq.Packet{
			c.TryPublish(message(long, "x", 1)), c.TryPublish(message(long, "x", 2)), c.Ask(subscribe(mq.Filter{Topic: long}), mq.Suback),
		} {
			equal(t, "the properties of "+p.String(), len(p.Properties), wanted)
		}
	}
}

// [MQTT-3.2.2-15]
func TestThePayloadHasALimit(t *testing.T) {
	t.Parallel()
	for name, limit := range map[string]int{"small": 100, "large": 100_000} {
		t.Run(name, func(t *testing.T) {
			bothWith(t, engine.Config{MaxPayloadBytes: limit}, func(t *testing.T, b *broker) {
				watcher := b.subscriber("a", 2)
				if b.version == mq.V5 {
					wantProperty(t, watcher.Connack, mq.MaximumPacketSize.Number(uint32(limit+128<<10)))
				}
				for _, qos := range everyQoS {
					c, fits := b.client(), message("a", strings.Repeat("x", limit), qos)
					c.Publish(fits)
					want(t, watcher, fits)
					_, _ = c.Write(withID(9, message("a", strings.Repeat("x", limit+1), qos)).Encode(b.version)) // it may be closed half-way
					wantDisconnect(t, c, tooLarge)
				}
				quiet(t, watcher)
			})
		})
	}
}

func TestAPacketThatIsTooLargeIsRefusedAtItsStart(t *testing.T) {
	both(t, func(t *testing.T, b *broker) {
		announce := func(first byte, size uint64) []byte { return binary.AppendUvarint([]byte{first}, size) }
		starts := [][]byte{announce(0x82, 256<<10+1), announce(0xA2, 256<<10+1), slices.Concat(announce(0x30, 1<<28-1), mq.String("a"), []byte{0})}
		if b.version == mq.V5 {
			starts = append(starts, slices.Concat(announce(0x30, 1<<20), mq.String("a"), binary.AppendUvarint(nil, 256<<10)))
		}
		for _, start := range starts {
			c := b.client()
			c.SendBytes(start)
			wantDisconnect(t, c, tooLarge)
		}
		c := b.dialer().Dial(t)
		c.SendBytes(announce(0x10, 256<<10+1))
		wantSilentEnd(t, c)
	})
}

func TestPropertiesMustFitIntoTheHeaders(t *testing.T) {
	b := startV5(t)
	watcher := b.subscriber("a", 2)
	const most = 65535 - 3 - len("k")
	for _, qos := range everyQoS {
		fits := message("a", "x", qos, mq.User("k", strings.Repeat("v", most)))
		b.publish(fits)
		want(t, watcher, fits)
		b.wantPublishRefused(message("a", "x", qos, mq.User("k", strings.Repeat("v", most+1))), implementation)
	}
	quiet(t, watcher)
}

func TestANativeMessageThatMQTTCannotHoldIsLeftOut(t *testing.T) {
	b := startV5(t)
	c := b.subscriber("a", 1)
	tooLong := client.Header("k", strings.Repeat("\xff", 30_000)) // as %FF
	b.publishNative("a", "x", tooLong)
	b.publishNative("a", "x", tooLong, client.Persistent())
	quiet(t, c)
}

// Packets that repeat the start of the one before take a shorter way.
func TestLargePropertiesDoNotLiftTheLimitsOfTheNextPacket(t *testing.T) {
	b := start(t, mq.V5, engine.Config{MaxPayloadBytes: 1024})
	watcher, property := b.subscriber("a", 0), mq.User("k", strings.Repeat("v", 2000))
	first := message("a", "", 0, property)
	const fixedHeaderBytes = 3
	for code, next := range map[byte][]byte{
		tooLarge:  message("a", strings.Repeat("x", 1025), 0, property).Encode(mq.V5),
		malformed: append([]byte{0x30, 2}, first.Encode(mq.V5)[fixedHeaderBytes:]...),
	} {
		c := b.client()
		c.SendBytes(append(first.Encode(mq.V5), next...))
		wantDisconnect(t, c, code)
		want(t, watcher, first)
		quiet(t, watcher)
	}
}
