package conformance

import (
	"io"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/gannetmq/gannet/client"
	"github.com/gannetmq/gannet/fuzz/rig"
	mq "github.com/gannetmq/gannet/fuzz/rig/mqtttest"
)

func encode(v mq.Version, packets ...mq.Packet) (stream []byte) {
	for _, p := range packets {
		stream = append(stream, p.Encode(v)...)
	}
	return stream
}

// dribble writes bytes so slowly that the broker reads most of them alone.
func dribble(t *testing.T, w io.Writer, stream []byte) {
	t.Helper()
	for one := range slices.Chunk(stream, 1) {
		_, err := w.Write(one)
		rig.Check(t, err)
		time.Sleep(200 * time.Microsecond)
	}
}

// exchange has two clients send each other small and large messages at each QoS.
func exchange(t *testing.T, one, other *mq.Client) {
	t.Helper()
	for _, pair := range [][2]*mq.Client{{one, other}, {other, one}} {
		from, to := pair[0], pair[1]
		to.Subscribe("exchange", 2)
		for _, qos := range everyQoS {
			for _, size := range []int{8, 100_000} {
				m := message("exchange", string(rig.Numbered(size, size)), qos)
				from.Publish(m)
				want(t, to, m)
			}
		}
		to.Unsubscribe("exchange")
	}
}

func TestBytesMayComeOneAtATime(t *testing.T) {
	both(t, func(t *testing.T, b *broker) {
		watcher, c := b.speaking(mq.V5).subscriber("#", 2), b.dialer().Dial(t)
		properties := map[mq.Version]mq.Properties{mq.V5: everyProperty()}[b.version]
		ask := func(p mq.Packet, answer mq.Type) {
			t.Helper()
			dribble(t, c, p.Encode(b.version))
			equal(t, "the code", c.Expect(answer).Code, 0)
		}
		ask(willing(lasting("s"), message("will", "x", 1)), mq.Connack)
		ask(subscribe(mq.Filter{Topic: "b/#"}), mq.Suback)
		ask(unsubscribe("b/#"), mq.Unsuback)
		m := withID(300, message("a", strings.Repeat("x", 130), 2, properties...))
		ask(m, mq.Pubrec)
		ask(mq.Packet{Type: mq.Pubrel, ID: 300}, mq.Pubcomp)
		want(t, watcher, m)

		large := message("a", string(rig.Numbered(1, 50_000)), 0, properties...)
		packet := large.Encode(b.version)
		dribble(t, c, packet[:120])
		c.SendBytes(packet[120 : len(packet)-5])
		dribble(t, c, packet[len(packet)-5:])
		want(t, watcher, large)
		dribble(t, c, mq.Packet{Type: mq.Disconnect}.Encode(b.version))
		wantSilentEnd(t, c)
		quiet(t, watcher)
	})
}

// The sizes are those around which a length takes one more byte, and the broker splits a message.
func TestPayloadsOfAllSizesKeepTheirBytesAndTheirOrder(t *testing.T) {
	both(t, func(t *testing.T, b *broker) {
		c, in := b.subscriber("a", 1), rig.Subscribe(t, b.native(), "a")
		var all []mq.Packet
		for _, qos := range []byte{0, 1} {
			var messages []mq.Packet
			for _, around := range []int{128, 3072, 7168, 8192, 16384} {
				for size := around - 8; size <= around+1; size++ {
					messages = append(messages, withID(uint16(len(messages)+1), message("a", string(rig.Numbered(size, size)), qos)))
				}
			}
			messages = append(messages, withID(1000, message("a", string(rig.Numbered(1, 2<<20)), qos)), withID(1001, message("a", "last", qos)))
			b.pipeline(messages)
			want(t, c, messages...)
			all = append(all, messages...)
			in.Await(len(all))
		}
		for n, m := range in.All() {
			equal(t, "a native client's payload is that of "+all[n].String(), slices.Equal(m.Data, all[n].Payload), true)
		}
		rig.Settled(t, b.Broker)
	})
}

func TestALargeMessageIsRetainedAndResentWhole(t *testing.T) {
	b := startV5(t)
	m := retained("a", string(rig.Numbered(1, 1<<20)), 2, everyProperty()...)
	b.publish(m)
	c := b.begin("s")
	c.Subscribe("a", 2)
	got := take(t, c, m)
	wantResent(t, b.resume("s"), got...)
}

func TestAMessageThatIsCutShortIsNotPublished(t *testing.T) {
	both(t, func(t *testing.T, b *broker) {
		watcher := b.subscriber("a", 2)
		for _, size := range []int{100, 100_000} {
			for _, qos := range everyQoS {
				c, m := b.connect(lasting("s")), withID(1, ofSize(size, qos))
				packet := m.Encode(b.version)
				c.SendBytes(packet[:len(packet)-1])
				drop(t, c)
				quiet(t, watcher)
				b.resume("s").Publish(m) // with the same ID
				want(t, watcher, m)
			}
		}
		rig.Settled(t, b.Broker)
	})
}

func TestCompressedPayloadsArriveDecompressed(t *testing.T) {
	both(t, func(t *testing.T, b *broker) {
		b.createTopic(client.Topic{Name: "packed", Compression: client.S2})
		c, limited := b.subscriber("+", 1), b.speaking(mq.V5).subscriber("+", 1, mq.MaximumPacketSize.Number(900))
		for _, size := range []int{1000, 300_000} {
			for _, payload := range []string{strings.Repeat("abcd", size/4), strings.Repeat(string(rig.Numbered(1, size/4)), 4)} {
				for _, with := range []client.Compression{client.S2, client.Zstd} {
					b.publishNative("a", payload, client.Compress(with))
					want(t, c, message("a", payload, 0))
					b.publishNative("a", payload, client.Compress(with), client.Persistent())
					equal(t, "the stored payload", string(c.Receive().Payload), payload)
				}
				for _, qos := range []byte{0, 1} {
					b.publish(message("packed", payload, qos))
					want(t, c, message("packed", payload, qos))
				}
			}
		}
		quiet(t, limited)
	})
}
