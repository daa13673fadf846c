package conformance

import (
	"io"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/gannetmq/gannet/client"
	"github.com/gannetmq/gannet/engine"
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

// overEachTransport runs a test of MQTT 5 over TCP and WebSocket, each with and without TLS.
func overEachTransport(t *testing.T, test func(*testing.T, *broker, mq.Dialer)) {
	t.Parallel()
	authority := rig.NewAuthority(t)
	config := authority.Broker()
	config.Optional = true
	for i, name := range []string{"TLS", "secure WebSocket", "TCP", "WebSocket"} {
		t.Run(name, func(t *testing.T) {
			b := start(t, mq.V5, engine.Config{TLS: config})
			test(t, b, append(b.secure(authority, ""), b.dialer(), b.webSocket())[i])
		})
	}
}

// The broker stops reading at CONNECT and at each SUBSCRIBE that follows a stored message.
func TestWhatHasComeDuringAWaitIsHandledAfterIt(t *testing.T) {
	overEachTransport(t, func(t *testing.T, b *broker, d mq.Dialer) {
		watcher, messages := b.subscriber("a", 1), numbered("a", 40, 1)
		packets := []mq.Packet{lasting("s")}
		for n := range messages {
			messages[n].Payload = rig.Numbered(n, 8+n*500)
			packets = append(packets, messages[n], withID(1000, subscribe(mq.Filter{Topic: "b"})))
		}
		c := d.Dial(t)
		c.Send(packets...)
		c.Expect(mq.Connack)
		for _, m := range messages {
			equal(t, "the packet ID", c.Expect(mq.Puback).ID, m.ID)
			c.Expect(mq.Suback)
		}
		want(t, watcher, messages...)
	})
}

func TestAClientThatLeavesAtOnceLosesNothingThatItHasSent(t *testing.T) {
	overEachTransport(t, func(t *testing.T, b *broker, d mq.Dialer) {
		watcher, messages := b.subscriber("a", 0), numbered("a", 3000, 0)
		c := d.Connect(t, willing(clean(), message("a", "will", 0)))
		c.Send(append(messages, mq.Packet{Type: mq.Disconnect})...)
		c.Close()
		want(t, watcher, messages...)
		quiet(t, watcher)
	})
}

func TestASlowReaderGetsEveryByte(t *testing.T) {
	overEachTransport(t, func(t *testing.T, b *broker, d mq.Dialer) {
		c := narrowed(d).Connect(t, clean())
		c.Subscribe("a", 0)
		var messages []mq.Packet
		for n := range 60 {
			messages = append(messages, message("a", string(rig.Numbered(n, []int{100, 5000, 70_000}[n%6/2])), 0))
		}
		b.offer(messages...)
		want(t, c, messages...)
		rig.Settled(t, b.Broker)
	})
}
