package conformance

import (
	"math"
	"strings"
	"testing"
	"time"

	"github.com/gannetmq/gannet/client"
	"github.com/gannetmq/gannet/fuzz/rig"
	mq "github.com/gannetmq/gannet/fuzz/rig/mqtttest"
)

// everyProperty returns those that must arrive as they were sent.
func everyProperty() mq.Properties {
	return mq.Properties{
		mq.User("z", "1"), mq.PayloadFormat.Number(1), mq.ContentType.Text("text/plain; é"), mq.User("a", ""),
		mq.ResponseTopic.Text("/answer to/v1.2"), mq.CorrelationData.Text("\x00\xff"), mq.User("z", "1"), mq.User("z", "\uFEFF%FF"),
	}
}

// [MQTT-3.3.2-4] [MQTT-3.3.2-15] [MQTT-3.3.2-16] [MQTT-3.3.2-17] [MQTT-3.3.2-18] [MQTT-3.3.2-20]
func TestPropertiesArriveUnaltered(t *testing.T) {
	inBothSessions(t, mq.V5, func(t *testing.T, b *broker, connect mq.Packet) {
		c, old := b.connect(connect), b.speaking(mq.V311).subscriber("a", 2)
		c.Subscribe("a", 2)
		for _, properties := range []mq.Properties{
			everyProperty(),
			{mq.PayloadFormat.Number(0), mq.ContentType.Text(""), mq.CorrelationData.Text("")},
			{mq.ResponseTopic.Text(strings.Repeat("long/", 100))},
			{mq.User("", ""), mq.User("k", "v"), mq.User(strings.Repeat("n", 255), "v"), mq.User(strings.Repeat("n", 256), "v")},
			{mq.User("gannet-priority", "15"), mq.User("gannet-qos", "0")},
			{
				mq.User("$content-type", "a"), mq.ContentType.Text("b"), mq.User("$correlation-data", "c"), mq.User("$payload-format", "1"),
				mq.User("$response-topic", "d"), mq.User("$user-property", "e"), mq.User("$mqtt-session", "f"), mq.User("$other", "g"),
			},
		} {
			for _, qos := range everyQoS {
				b.publish(message("a", "x", qos, properties...))
				want(t, c, message("a", "x", qos, properties...))
				want(t, old, message("a", "x", qos))
			}
		}
	})
}

// wantExpiry requires what is left of an interval that began at some time, and of which some seconds have passed for certain.
func wantExpiry(t *testing.T, m mq.Packet, interval uint32, since time.Time, passed uint32) {
	t.Helper()
	least := interval - min(interval-1, uint32(time.Since(since)/time.Second))
	if left, _ := m.Properties.Get(mq.MessageExpiry); left.Number < least || left.Number > interval-passed {
		t.Fatalf("got %v, want an expiry of %d to %d", m, least, interval-passed)
	}
}

func TestAnExpiryIsATTL(t *testing.T) {
	const tenYears = 10 * 365 * 24 * 3600
	b := startV5(t)
	c, in := b.subscriber("a", 1), rig.Subscribe(t, b.native(), "a")
	for _, qos := range []byte{0, 1} {
		for sent, counts := range map[uint32]uint32{600: 600, math.MaxUint32: tenYears} {
			before, since := in.Len(), time.Now()
			b.publish(message("a", "x", qos, mq.MessageExpiry.Number(sent)))
			wantExpiry(t, c.Receive(), counts, since, 0)
			// Another node passes on what is left of it.
			if gone := time.Duration(counts)*time.Second - in.Await(before + 1)[before].TTL(); gone < 0 || gone > time.Duration(rig.Nodes(t)-1)*time.Since(since) {
				t.Fatalf("the TTL is %v short of %d s", gone, counts)
			}
		}
	}
}

// [MQTT-3.3.2-5] [MQTT-3.3.2-6]
func TestAMessageAgesWhileItWaits(t *testing.T) {
	b := startV5(t)
	b.leave("s", "a", 2)
	since := time.Now()
	b.publish(retained("a", "stays", 1, mq.MessageExpiry.Number(600)),
		message("a", "1", 1, mq.MessageExpiry.Number(1)), message("a", "0", 2, mq.MessageExpiry.Number(0)))
	b.awaitOwed(1)
	notBefore(t, "they expired", since, 990*time.Millisecond)
	time.Sleep(10 * time.Millisecond)
	for _, c := range []*mq.Client{b.resume("s"), b.subscriber("a", 1)} {
		wantExpiry(t, c.Receive(), 600, since, 1)
		quiet(t, c)
		c.Disconnect()
	}
}

// [MQTT-4.3.3-13] The manual departs from [MQTT-4.3.3-7], by which a message that has had no PUBREC would be sent again.
func TestAQoS2ExchangeOutlivesItsMessagesExpiry(t *testing.T) {
	b := startV5(t)
	c, publisher := b.begin("s"), b.client()
	c.Subscribe("a", 2)
	expiry := mq.MessageExpiry.Number(2)
	publisher.Send(withID(1, message("a", "received", 2, expiry)), withID(2, message("a", "sent", 2, expiry)))
	received, sent := c.Expect(mq.Publish), c.Expect(mq.Publish)
	c.Ask(mq.Packet{Type: mq.Pubrec, ID: received.ID}, mq.Pubrel)
	drop(t, c)
	b.awaitDurables("the message has expired", func(list []client.DurableInfo) bool { return list[0].Owed == 0 && list[0].Expired == 1 })

	publisher.Expect(mq.Pubrec)
	publisher.Expect(mq.Pubrec)
	equal(t, "the code", publisher.Ask(mq.Packet{Type: mq.Pubrel, ID: 1}, mq.Pubcomp).Code, 0)
	c = b.resume("s")
	equal(t, "the ID of PUBREL", c.Expect(mq.Pubrel).ID, received.ID)
	equal(t, "the ID of the next PUBREL", c.Expect(mq.Pubrel).ID, sent.ID)
	c.Send(mq.Packet{Type: mq.Pubcomp, ID: received.ID}, mq.Packet{Type: mq.Pubcomp, ID: sent.ID})
	quiet(t, c)
}
