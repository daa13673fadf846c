package conformance

import (
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/gannetmq/gannet/client"
	mq "github.com/gannetmq/gannet/fuzz/rig/mqtttest"
)

// [MQTT-2.2.1-6] [MQTT-3.8.4-1] [MQTT-3.8.4-2] [MQTT-3.8.4-5] [MQTT-3.8.4-6] [MQTT-3.8.4-7] [MQTT-3.9.3-1]
// [v3 MQTT-3.8.4-1] [v3 MQTT-3.8.4-2] [v3 MQTT-3.8.4-4] [v3 MQTT-3.8.4-5] [v3 MQTT-3.9.3-1] [v3 MQTT-3.9.3-2]
func TestSeveralFiltersAreTakenOneByOne(t *testing.T) {
	inAllSessions(t, func(t *testing.T, b *broker, connect mq.Packet) {
		c := b.connect(connect)
		ack := c.Ask(mq.Packet{Type: mq.Subscribe, ID: 65535, Properties: mq.Properties{mq.User("a", "b")}, Filters: []mq.Filter{
			{Topic: "a", QoS: 2}, {Topic: "b"}, {Topic: strings.Repeat("x", 300)}, {Topic: "c", QoS: 2}, {Topic: "a", QoS: 1},
		}}, mq.Suback)
		equalLists(t, "the codes", ack.Codes, map[mq.Version][]byte{mq.V311: {2, 0, unspecified, 2, 1}, mq.V5: {2, 0, badFilter, 2, 1}}[b.version])
		b.publish(message("a", "x", 2), message("b", "x", 2), message("c", "x", 2))
		wantAnyOrder(t, c, message("a", "x", 1), message("b", "x", 0), message("c", "x", 2))
		quiet(t, c)
	})
}

func TestASessionHoldsManySubscriptions(t *testing.T) {
	inAllSessions(t, func(t *testing.T, b *broker, connect mq.Packet) {
		const count = 500
		c, request := b.connect(connect), mq.Packet{Type: mq.Subscribe, ID: 1}
		for n := range count {
			request.Filters = append(request.Filters, mq.Filter{Topic: strconv.Itoa(n) + "/#", QoS: 1})
		}
		equalLists(t, "the codes", c.Ask(request, mq.Suback).Codes, slices.Repeat([]byte{1}, count))
		messages := []mq.Packet{message("0", "x", 1), message("250/a", "x", 0), message("499/a/b", "x", 1)}
		b.publish(messages...)
		wantAnyOrder(t, c, messages...)
		request.Type = mq.Unsubscribe
		c.Ask(request, mq.Unsuback)
		b.publish(messages...)
		quiet(t, c)
	})
}

// amidSuback handles messages until it is done, and reads one SUBACK, which they may come before.
func amidSuback(t *testing.T, c *mq.Client, done func() bool, handle func(mq.Packet)) {
	t.Helper()
	for answered := false; !answered || !done(); {
		switch p, err := c.Read(); {
		case err == nil && p.Type == mq.Suback && !answered:
			answered = true
		case err == nil && p.Type == mq.Publish && !done():
			handle(p)
			c.Acknowledge(p)
		default:
			t.Fatalf("got %v, %v", p, err)
		}
	}
}

// [MQTT-3.8.4-3] [MQTT-3.8.4-4] [v3 MQTT-3.8.4-3]
func TestReplacingASubscriptionLosesAndRepeatsNothing(t *testing.T) {
	inAllSessions(t, func(t *testing.T, b *broker, connect mq.Packet) {
		c, publisher := b.connect(connect), b.client()
		c.Subscribe("a/#", 1)
		for _, qos := range []byte{0, 1} {
			messages := numbered("a/b", 200, qos)
			for batch := range slices.Chunk(messages, 20) {
				publisher.Send(batch...)
				c.Send(subscribe(mq.Filter{Topic: "a/#", QoS: 1}))
				amidSuback(t, c, func() bool { return len(batch) == 0 }, func(m mq.Packet) {
					same(t, m, batch[0])
					batch = batch[1:]
				})
			}
		}
		quiet(t, c)
	})
}

// [MQTT-3.10.4-1] [MQTT-3.10.4-2] [MQTT-3.10.4-4] [MQTT-3.10.4-5] [MQTT-3.10.4-6] [MQTT-3.11.3-1]
// [v3 MQTT-3.10.4-1] [v3 MQTT-3.10.4-2] [v3 MQTT-3.10.4-4] [v3 MQTT-3.10.4-5] [v3 MQTT-3.10.4-6]
func TestUnsubscribeEndsOnlyTheSameFilter(t *testing.T) {
	inAllSessions(t, func(t *testing.T, b *broker, connect mq.Packet) {
		c := b.connect(connect)
		for _, filter := range []string{"a", "a/#", "b/c", "d/#", "d"} {
			c.Subscribe(filter, 1)
		}
		ack := c.Ask(mq.Packet{Type: mq.Unsubscribe, ID: 77, Filters: []mq.Filter{
			{Topic: "a/#"}, {Topic: "b/+"}, {Topic: "#"}, {Topic: "d"}, {Topic: "d"}, {Topic: "$share/g/a"},
		}}, mq.Unsuback)
		if b.version == mq.V5 {
			equalLists(t, "the codes", ack.Codes, []byte{0, noSubscription, noSubscription, 0, noSubscription, noSubscription})
		}
		for _, qos := range []byte{0, 1} {
			stay := []mq.Packet{message("a", "x", qos), message("b/c", "x", qos), message("d", "x", qos)}
			b.publish(append(stay, message("a/b", "x", qos))...)
			wantAnyOrder(t, c, stay...)
		}
		quiet(t, c)
	})
}

// [MQTT-3.10.4-3] [v3 MQTT-3.10.4-3]
func TestADeliveryThatHasBegunOutlivesItsSubscription(t *testing.T) {
	inAllSessions(t, func(t *testing.T, b *broker, connect mq.Packet) {
		c := b.connect(connect)
		c.Subscribe("a", 2)
		b.publish(message("a", "1", 1), message("a", "2", 2))
		got := take(t, c, message("a", "1", 1), message("a", "2", 2))
		c.Unsubscribe("a")
		if !connect.Clean {
			drop(t, c)
			c = b.resume(connect.ClientID)
			wantResent(t, c, got...)
		}
		c.Acknowledge(got[0])
		equal(t, "the code", c.Ask(mq.Packet{Type: mq.Pubrec, ID: got[1].ID}, mq.Pubrel).Code, 0)
		c.Send(mq.Packet{Type: mq.Pubcomp, ID: got[1].ID})
		quiet(t, c)
	})
}

// overlap subscribes to "a/b" three times: at each QoS, and in MQTT 5 with two identifiers.
func overlap(t *testing.T, c *mq.Client) {
	t.Helper()
	equal(t, "the code", c.TrySubscribe(mq.Filter{Topic: "a/b", QoS: 1}, mq.SubscriptionID.Number(1)), 1)
	equal(t, "the code", c.TrySubscribe(mq.Filter{Topic: "a/+", QoS: 2}), 2)
	equal(t, "the code", c.TrySubscribe(mq.Filter{Topic: "a/#"}, mq.SubscriptionID.Number(268_435_455)), 0)
}

// identified returns a message as it arrives in a version for subscriptions with identifiers.
func identified(v mq.Version, m mq.Packet, ids ...uint32) mq.Packet {
	for _, id := range ids {
		if v == mq.V5 {
			m.Properties = append(slices.Clip(m.Properties), mq.SubscriptionID.Number(id))
		}
	}
	return m
}

// [MQTT-3.3.4-2] [MQTT-3.3.4-3] [MQTT-3.3.4-5] [v3 MQTT-3.3.5-1]
func TestOverlappingSubscriptionsEachGetACopy(t *testing.T) {
	both(t, func(t *testing.T, b *broker) {
		c := b.client()
		overlap(t, c)
		b.publish(message("a/b", "x", 2))
		wantAnyOrder(t, c, identified(b.version, message("a/b", "x", 0), 268_435_455), identified(b.version, message("a/b", "x", 1), 1), message("a/b", "x", 2))
		quiet(t, c)
	})
}

// [MQTT-3.3.4-2] [MQTT-3.3.4-4] [v3 MQTT-3.3.5-1]
func TestAStoredSessionGetsAPersistentMessageOnce(t *testing.T) {
	both(t, func(t *testing.T, b *broker) {
		c := b.begin("s")
		overlap(t, c)
		b.publish(message("a/b", "x", 2))
		want(t, c, identified(b.version, message("a/b", "x", 2), 1, 268_435_455))
		quiet(t, c)

		b.publish(message("a/b", "x", 0))
		var ids []uint32
		for _, m := range c.ReceiveMany(3) {
			id, _ := m.Properties.Get(mq.SubscriptionID)
			ids = append(ids, id.Number)
		}
		if slices.Sort(ids); b.version == mq.V5 {
			equalLists(t, "the identifiers of the copies", ids, []uint32{0, 1, 268_435_455})
		}
		quiet(t, c)
	})
}

func TestASubscriptionIdentifierIsReplacedWithItsSubscription(t *testing.T) {
	inBothSessions(t, mq.V5, func(t *testing.T, b *broker, connect mq.Packet) {
		c := b.connect(connect)
		for _, ids := range [][]uint32{{127}, {128}, nil, {16384}} {
			c.TrySubscribe(mq.Filter{Topic: "a/#", QoS: 1}, identified(mq.V5, mq.Packet{}, ids...).Properties...)
			for _, m := range []mq.Packet{message("a", "x", 0), message("a/b", "x", 0), message("a", "x", 1)} {
				b.publish(m)
				want(t, c, identified(mq.V5, m, ids...))
			}
		}
	})
}

func TestAClientGetsItsOwnMessages(t *testing.T) {
	inAllSessions(t, func(t *testing.T, b *broker, connect mq.Packet) {
		c := b.connect(connect)
		c.Subscribe("a", 1)
		c.Publish(message("a", "0", 0))
		want(t, c, message("a", "0", 0))
		same(t, echo(t, c, message("a", "1", 1)), message("a", "1", 1))
	})
}

// [MQTT-3.8.3-3]
func TestNoLocalLeavesOutOnlyTheClientsOwn(t *testing.T) {
	inBothSessions(t, mq.V5, func(t *testing.T, b *broker, connect mq.Packet) {
		c, other := b.connect(connect), b.client()
		for _, each := range []*mq.Client{c, other} {
			equal(t, "the code", each.TrySubscribe(mq.Filter{Topic: "a/#", QoS: 2, NoLocal: true}), 2)
		}
		for _, qos := range everyQoS {
			c.Publish(message("a", "mine", qos))
			want(t, other, message("a", "mine", qos))
			other.Publish(message("a/b", "theirs", qos))
			want(t, c, message("a/b", "theirs", qos))
		}
		quiet(t, c)
		quiet(t, other)

		c.TrySubscribe(mq.Filter{Topic: "a/b", QoS: 1}, mq.SubscriptionID.Number(5))
		same(t, echo(t, c, message("a/b", "x", 1)), identified(mq.V5, message("a/b", "x", 1), 5))
		quiet(t, c)
	})
}

func TestNoLocalHoldsOverAReconnectAndLeavesNothingOwed(t *testing.T) {
	b := startV5(t)
	c := b.begin("s", mq.ReceiveMaximum.Number(1))
	c.TrySubscribe(mq.Filter{Topic: "a", QoS: 1, NoLocal: true})
	b.publishNative("a", "theirs", client.Persistent())
	first := take(t, c, message("a", "theirs", 1))
	c.Publish(message("a", "mine", 1))
	drop(t, c)

	c = b.resume("s")
	want(t, c, again(first[0]))
	c.Publish(message("a", "mine too", 1))
	quiet(t, c)
	b.awaitOwed(0)
}

// A stored session keeps only what it takes above QoS 0, so such a change moves messages from one way to another.
// [MQTT-3.8.4-4] [MQTT-4.6.0-5]
func TestAChangeOfQoSLosesAndRepeatsNothing(t *testing.T) {
	inBothSessions(t, mq.V5, func(t *testing.T, b *broker, connect mq.Packet) {
		c, publisher := b.connect(connect), b.client()
		c.Subscribe("a", 1)
		for round := range 40 {
			messages := numbered("a", 20, 1)
			publisher.Send(messages[:10]...)
			c.Send(subscribe(mq.Filter{Topic: "a", QoS: byte(round % 2)}))
			publisher.Send(messages[10:]...)
			var got []mq.Packet
			amidSuback(t, c, func() bool { return len(got) == len(messages) }, func(m mq.Packet) { got = append(got, m) })
			equalLists(t, "the payloads", slices.Sorted(slices.Values(payloads(got))), slices.Sorted(slices.Values(payloads(messages))))
		}
		quiet(t, c)
	})
}
