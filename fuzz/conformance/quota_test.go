package conformance

import (
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/gannetmq/gannet/client"
	"github.com/gannetmq/gannet/engine"
	"github.com/gannetmq/gannet/fuzz/rig"
	mq "github.com/gannetmq/gannet/fuzz/rig/mqtttest"
)

func (b *broker) limit(limits client.Limits) {
	b.t.Helper()
	b.change(func(u *client.User) { u.Limits = limits })
}

func TestTooManyConnections(t *testing.T) {
	t.Parallel()
	check := func(t *testing.T, b *broker) {
		rig.Pin(b.Broker)
		native, c := b.native(), b.client()
		wantRefused(t, b.dialer(), clean(), quotaExceeded)
		quiet(t, c)
		rig.Check(t, native.Close())
		rig.Until(t, "there is room", func() bool {
			c := b.dialer().Dial(t)
			defer c.Close()
			return c.Connect(clean()).Code == 0
		})
	}
	t.Run("of the broker", func(t *testing.T) { bothWith(t, engine.Config{MaxConnections: 2}, check) })
	t.Run("of a user", func(t *testing.T) {
		both(t, func(t *testing.T, b *broker) {
			b.limit(client.Limits{Connections: 2})
			check(t, b)
		})
	})
}

func TestTooManySessions(t *testing.T) {
	both(t, func(t *testing.T, b *broker) {
		b.limit(client.Limits{Subscriptions: 2})
		b.begin("1").Disconnect()
		b.begin("2").Disconnect()
		wantRefused(t, b.dialer(), lasting("3"), quotaExceeded)
		b.resume("1")
		b.connect(mq.Packet{ClientID: "2", Clean: true})
		b.begin("3")
	})
}

func TestTooManySubscriptions(t *testing.T) {
	t.Parallel()
	check := func(t *testing.T, b *broker) {
		for _, connect := range []mq.Packet{clean(), lasting("s")} {
			c := b.connect(connect)
			c.Subscribe("a", 1)
			c.Subscribe("b/+", 1)
			wantFilterRefused(t, c, "c", quotaExceeded)
			c.Subscribe("a", 2)
			c.Unsubscribe("b/+")
			c.Subscribe("d", 1)
			b.publish(message("c", "x", 1), message("d", "x", 1))
			want(t, c, message("d", "x", 1))
			c.Unsubscribe("a")
			c.Unsubscribe("d")
		}
	}
	t.Run("of a connection", func(t *testing.T) { bothWith(t, engine.Config{MaxSubscriptions: 2}, check) })
	t.Run("of a user", func(t *testing.T) {
		both(t, func(t *testing.T, b *broker) {
			b.limit(client.Limits{Subscriptions: 2})
			check(t, b)
		})
	})
}

// fill publishes messages of 8 KiB at QoS 1 until the store is full, and returns those that were acknowledged.
func (b *broker) fill(build func(n int, payload string) mq.Packet) (stored []mq.Packet) {
	b.t.Helper()
	c := b.speaking(mq.V5).client()
	for n := range 1000 {
		m := build(n, string(rig.Numbered(n, 8<<10)))
		if ack := c.TryPublish(m); ack.Code >= unspecified {
			wantReason(b.t, ack, quotaExceeded)
			return stored
		}
		stored = append(stored, m)
	}
	b.t.Fatal("the store has taken everything")
	return nil
}

func TestAFullStoreAcknowledgesNothingAndLosesNothing(t *testing.T) {
	bothWith(t, engine.Config{Store: engine.StoreConfig{LimitBytes: 1 << 20}}, func(t *testing.T, b *broker) {
		b.leave("s", "a", 1)
		stored := b.fill(func(_ int, payload string) mq.Packet { return message("a", payload, 1) })
		large := string(rig.Numbered(0, 40<<10))
		b.wantPublishRefused(message("a", large, 1), quotaExceeded)
		b.wantPublishRefused(message("a", large, 2), quotaExceeded)
		c := b.client()
		c.Publish(retained("a", large, 0)) // is dropped
		c.Ping()
		want(t, b.resume("s"), stored...)
		c.Ping()
	})
}

func TestAStoreThatIsFullOfRetainedValuesLetsThemBeRemoved(t *testing.T) {
	b := start(t, mq.V5, engine.Config{Store: engine.StoreConfig{LimitBytes: 1 << 20}})
	value := func(n int, payload string) mq.Packet { return retained(strconv.Itoa(n), payload, 1) }
	values := b.fill(value)
	b.fill(func(n int, _ string) mq.Packet { return value(len(values)+n, "x") })
	b.publish(retained("0", "", 1))
	c := b.subscriber("0", 1)
	c.Subscribe("1", 1)
	want(t, c, values[1])
}

func TestRetainedValuesCountAsTheirPublishersBytes(t *testing.T) {
	b := startV5(t)
	b.limit(client.Limits{StoredBytes: 64 << 10})
	values := b.fill(func(n int, payload string) mq.Packet { return retained(strconv.Itoa(n), payload, 1) })
	if len(values) < 6 || len(values) > 10 && rig.Nodes(t) == 1 { // partitions hear of each other's share a little late
		t.Fatalf("%d values of 8 KiB fit into 64 KiB", len(values))
	}
	for _, m := range values {
		b.publish(retained(m.Topic, "", 1))
	}
	c := b.client()
	for _, m := range values[:4] {
		rig.Until(t, "there is room again", func() bool { return c.TryPublish(m).Code < unspecified })
	}
}

// overSessionLimits runs a test with room for 128 KiB of filters and wills.
func overSessionLimits(t *testing.T, test func(*testing.T, *broker)) {
	t.Parallel()
	t.Run("of the store", func(t *testing.T) {
		test(t, start(t, mq.V5, engine.Config{Store: engine.StoreConfig{LimitBytes: 1 << 20}}))
	})
	t.Run("of a user", func(t *testing.T) {
		b := startV5(t)
		b.limit(client.Limits{StoredBytes: 128 << 10})
		test(t, b)
	})
}

func TestStoredWillsHaveALimit(t *testing.T) {
	rig.Alone(t, "each partition has the limit to itself")
	overSessionLimits(t, func(t *testing.T, b *broker) {
		watcher, will := b.subscriber("will", 1), message("will", string(rig.Numbered(0, 50<<10)), 1)
		b.connect(willing(clean(), will))
		c := b.connect(willing(lasting("s"), will))
		wantRefused(t, b.dialer(), willing(lasting("refused"), will), quotaExceeded)
		quiet(t, watcher)
		c.Disconnect()
		b.resume("s")
		equal(t, "Session Present", b.connect(willing(lasting("refused"), will)).Connack.SessionPresent, false)
	})
}

func TestStoredFiltersHaveALimit(t *testing.T) {
	overSessionLimits(t, func(t *testing.T, b *broker) {
		topic := func(n int) string { return strconv.Itoa(n) + strings.Repeat("x", 200) }
		request := func(kind mq.Type, from, to int) mq.Packet {
			p := mq.Packet{Type: kind, ID: 1}
			for n := from; n < to; n++ {
				p.Filters = append(p.Filters, mq.Filter{Topic: topic(n), QoS: 1})
			}
			return p
		}
		c := b.begin("s")
		c.Ask(request(mq.Subscribe, 0, 150), mq.Suback)
		c.Send(request(mq.Subscribe, 150, 300))
		wantDisconnect(t, c, quotaExceeded)

		c = b.resume("s")
		b.publish(message(topic(150), "x", 1), message(topic(0), "x", 1))
		want(t, c, message(topic(0), "x", 1))
		c.Ask(request(mq.Unsubscribe, 0, 150), mq.Unsuback)
		equalLists(t, "the codes", c.Ask(request(mq.Subscribe, 150, 300), mq.Suback).Codes, slices.Repeat([]byte{1}, 150))
	})
}

func TestASessionIsResumedAboveTheLimitOnSubscriptions(t *testing.T) {
	b := startV5(t)
	rig.Pin(b.Broker)
	b.limit(client.Limits{Subscriptions: 3})
	for _, id := range []string{"1", "2"} {
		c := b.begin(id)
		c.Subscribe("a", 1)
		c.Subscribe("b", 1)
		c.Disconnect()
	}
	b.resume("1").Ping()
	c := b.resume("2")
	b.publish(message("a", "x", 1), message("b", "x", 1))
	want(t, c, message("a", "x", 1), message("b", "x", 1))
	c.Unsubscribe("a")
	wantFilterRefused(t, c, "c", quotaExceeded)
	c.Unsubscribe("b")
	c.Subscribe("c", 1)
}
