package conformance

import (
	"math"
	"testing"
	"time"

	"github.com/gannetmq/gannet/client"
	"github.com/gannetmq/gannet/engine"
	"github.com/gannetmq/gannet/fuzz/rig"
	mq "github.com/gannetmq/gannet/fuzz/rig/mqtttest"
)

// wantResent requires messages again, in their order, with DUP and with their packet IDs. It acknowledges none.
// [MQTT-3.3.1-1] [MQTT-4.4.0-1] [v3 MQTT-3.3.1-1] [v3 MQTT-4.4.0-1] [v3 MQTT-4.6.0-1]
func wantResent(t *testing.T, c *mq.Client, messages ...mq.Packet) {
	t.Helper()
	for i, got := range take(t, c, allAgain(messages)...) {
		equal(t, "the packet ID of "+got.String(), got.ID, messages[i].ID)
	}
}

func allAgain(messages []mq.Packet) (resent []mq.Packet) {
	for _, m := range messages {
		resent = append(resent, again(m))
	}
	return resent
}

func expiring(id string, seconds uint32) mq.Packet {
	return mq.Packet{Type: mq.Connect, ClientID: id, Properties: mq.Properties{mq.SessionExpiry.Number(seconds)}}
}

// disconnectWith sends a DISCONNECT of MQTT 5, and waits for the end of the connection.
func disconnectWith(t *testing.T, c *mq.Client, code byte, properties ...mq.Property) {
	t.Helper()
	c.Send(mq.Packet{Type: mq.Disconnect, Code: code, Properties: properties})
	wantSilentEnd(t, c)
}

// [MQTT-3.1.2-5] [MQTT-3.1.2-6] [MQTT-3.1.2-23] [MQTT-3.2.2-3] [MQTT-4.5.0-1]
// [v3 MQTT-3.1.2-4] [v3 MQTT-3.1.2-5] [v3 MQTT-3.2.2-2] [v3 MQTT-3.2.2-3] [v3 MQTT-4.5.0-1]
func TestASessionKeepsItsSubscriptionsAndWhatItIsOwed(t *testing.T) {
	both(t, func(t *testing.T, b *broker) {
		c := b.begin("s")
		c.Subscribe("a/#", 2)
		c.Subscribe("zero", 0)
		c.Subscribe("gone", 1)
		c.Unsubscribe("gone")
		c.Disconnect()
		b.publish(message("a", "0", 0), message("a", "1", 1), message("a/b", "2", 2), message("zero", "x", 1), message("gone", "x", 1))
		b.awaitOwed(2)

		c = b.resume("s")
		want(t, c, message("a", "1", 1), message("a/b", "2", 2))
		quiet(t, c)
		for _, m := range []mq.Packet{message("a", "live", 0), message("zero", "live", 0), message("zero", "live", 1)} {
			b.publish(m)
			want(t, c, message(m.Topic, "live", 0))
		}
		c.Disconnect()
		quiet(t, b.resume("s"))
	})
}

// [MQTT-3.1.2-4] [MQTT-3.1.4-4] [MQTT-3.2.2-2] [v3 MQTT-3.1.2-6] [v3 MQTT-3.1.4-3] [v3 MQTT-3.2.2-1]
func TestACleanStartDiscardsTheSession(t *testing.T) {
	both(t, func(t *testing.T, b *broker) {
		b.leave("s", "a", 1)
		b.publish(message("a", "owed", 1))
		c := b.connect(mq.Packet{ClientID: "s", Clean: true})
		equal(t, "Session Present", c.Connack.SessionPresent, false)
		b.publish(message("a", "new", 1))
		quiet(t, c)
		c.Subscribe("a", 1)
		c.Disconnect()
		b.awaitNoSession()

		c = b.begin("s")
		b.publish(message("a", "newer", 1))
		quiet(t, c)
	})
}

func TestACleanStartMayBeginAStoredSession(t *testing.T) {
	b := startV5(t)
	c := b.begin("s")
	c.Subscribe("old", 1)
	c.Ask(withID(9, message("new", "unreleased", 2)), mq.Pubrec)
	c.Disconnect()
	b.publish(message("old", "x", 1))

	connect := lasting("s")
	connect.Clean = true
	c = b.connect(connect)
	equal(t, "Session Present", c.Connack.SessionPresent, false)
	c.Subscribe("new", 1)
	c.Disconnect()
	b.publish(message("old", "x", 1), message("new", "x", 1))
	c = b.resume("s")
	want(t, c, message("new", "x", 1))
	equal(t, "the code for the old session's ID", c.Ask(mq.Packet{Type: mq.Pubrel, ID: 9}, mq.Pubcomp).Code, idNotFound)
	quiet(t, c)
}

func TestASessionPassesBetweenVersionsAndTransports(t *testing.T) {
	b := startV5(t)
	c := b.begin("s")
	c.TrySubscribe(mq.Filter{Topic: "a", QoS: 1}, mq.SubscriptionID.Number(7))
	m := message("a", "x", 1, mq.User("k", "v"))
	b.publish(m)
	got := take(t, c, identified(mq.V5, m, 7))[0]

	c = b.speaking(mq.V311).webSocket().Connect(t, lasting("s"))
	wantResent(t, c, withID(got.ID, message("a", "x", 1)))
	wantResent(t, b.resume("s"), got)
}

// [MQTT-4.3.2-3] [MQTT-4.3.3-3] [MQTT-4.3.3-5] [MQTT-4.3.3-6] [v3 MQTT-4.3.2-1] [v3 MQTT-4.3.3-1] [v3 MQTT-4.6.0-4]
func TestWhatIsUnacknowledgedComesAgainAndFirst(t *testing.T) {
	both(t, func(t *testing.T, b *broker) {
		c := b.begin("s")
		c.Subscribe("#", 2)
		messages := []mq.Packet{message("a", "0", 2), message("a", "1", 2), message("a", "2", 1), message("c", "3", 1), message("a", "4", 2), message("b", "5", 1)}
		b.publish(messages...)
		got := take(t, c, messages...)
		c.Ask(mq.Packet{Type: mq.Pubrec, ID: got[0].ID}, mq.Pubrel)
		c.Ask(mq.Packet{Type: mq.Pubrec, ID: got[1].ID}, mq.Pubrel)
		c.Acknowledge(got[3])

		for range 3 {
			drop(t, c)
			c = b.resume("s")
			equal(t, "the first PUBREL", c.Expect(mq.Pubrel).ID, got[0].ID)
			equal(t, "the second PUBREL", c.Expect(mq.Pubrel).ID, got[1].ID)
			wantResent(t, c, got[2], got[4], got[5])
		}
		c.Send(mq.Packet{Type: mq.Pubcomp, ID: got[0].ID}, mq.Packet{Type: mq.Pubcomp, ID: got[1].ID})
		drop(t, c)
		b.publish(message("a", "new", 1))
		c = b.resume("s")
		want(t, c, again(got[2]), again(got[4]), again(got[5]), message("a", "new", 1))
		quiet(t, c)
		b.awaitOwed(0)
	})
}

func TestResendsComeByPriorityWithTheirPacketIDs(t *testing.T) {
	b := startV5(t)
	c := b.begin("s")
	c.Subscribe("a", 1)
	var got []mq.Packet
	for _, priority := range []string{"1", "9", "5"} {
		m := message("a", priority, 1, mq.User("gannet-priority", priority))
		b.publish(m)
		got = append(got, take(t, c, m)...)
	}
	drop(t, c)
	wantResent(t, b.resume("s"), got[1], got[2], got[0])
}

func TestAResendKeepsItsQoSThoughTheSubscriptionHasChanged(t *testing.T) {
	both(t, func(t *testing.T, b *broker) {
		c := b.begin("s")
		c.Subscribe("up", 1)
		c.Subscribe("down", 2)
		b.publish(message("up", "x", 2), message("down", "x", 2))
		got := take(t, c, message("up", "x", 1), message("down", "x", 2))
		c.Subscribe("up", 2)
		c.Subscribe("down", 0)
		drop(t, c)
		wantResent(t, b.resume("s"), got...)
	})
}

// [MQTT-4.3.3-10] [v3 MQTT-4.3.3-2]
func TestAQoS2MessageCountsOnceOverAReconnect(t *testing.T) {
	both(t, func(t *testing.T, b *broker) {
		watcher, m := b.subscriber("a", 2), withID(9, message("a", "x", 2))
		c := b.begin("s")
		c.Send(m) // and the connection fails while it is being stored
		drop(t, c)
		b.resume("s").Ask(again(m), mq.Pubrec)
		c = b.resume("s")
		equal(t, "the code", c.Ask(mq.Packet{Type: mq.Pubrel, ID: 9}, mq.Pubcomp).Code, 0)
		want(t, watcher, m)
		quiet(t, watcher)

		b.resume("s").Ask(m, mq.Pubrec)
		want(t, watcher, m)
	})
}

// [MQTT-3.1.4-3] [v3 MQTT-3.1.4-2]
func TestANewConnectionTakesOver(t *testing.T) {
	inAllSessions(t, func(t *testing.T, b *broker, connect mq.Packet) {
		old := b.connect(connect)
		for range 4 { // on each loop
			old.Subscribe("a", 1)
			c := b.connect(connect)
			equal(t, "Session Present", c.Connack.SessionPresent, !connect.Clean)
			wantDisconnect(t, old, takenOver)
			if b.publish(message("a", "x", 1)); !connect.Clean {
				want(t, c, message("a", "x", 1))
			}
			quiet(t, c)
			old = c
		}
	})
}

func TestOfManyThatConnectAtOnceOneStays(t *testing.T) {
	inAllSessions(t, func(t *testing.T, b *broker, connect mq.Packet) {
		var clients []*mq.Client
		for range 12 {
			clients = append(clients, b.dialer().Dial(t))
		}
		for _, c := range clients {
			c.Send(connect)
		}
		for _, c := range clients {
			_, _ = c.Read() // one that is taken over before its CONNACK may get none
		}
		rig.Until(t, "one connection is left", func() bool { return rig.Stats(b.Broker).Connections <= 1 })
		var alive []*mq.Client
		for _, c := range clients {
			_, _ = c.Write(mq.Packet{Type: mq.Pingreq}.Encode(b.version)) // most are closed
			if p, err := c.Read(); err == nil && p.Type == mq.Pingresp {
				alive = append(alive, c)
			}
		}
		equal(t, "the connections that answer", len(alive), 1)
		quiet(t, alive[0])
	})
}

// [MQTT-4.1.0-1] [MQTT-4.1.0-2]
func TestASessionExpiresOnlyOnceItIsAway(t *testing.T) {
	b := startV5(t)
	c := b.connect(expiring("s", 1))
	c.Subscribe("a", 1)
	time.Sleep(1200 * time.Millisecond)
	b.publish(message("a", "x", 1))
	take(t, c, message("a", "x", 1))

	left := time.Now()
	drop(t, c)
	b.awaitNoSession()
	notBefore(t, "the session ended", left, 990*time.Millisecond)
	quiet(t, b.begin("s"))
}

func TestTheLatestExpiryCounts(t *testing.T) {
	t.Parallel()
	t.Run("of DISCONNECT", func(t *testing.T) {
		b := startV5(t)
		disconnectWith(t, b.connect(expiring("longer", 1)), 0, mq.SessionExpiry.Number(math.MaxUint32))
		disconnectWith(t, b.begin("none"), 0, mq.SessionExpiry.Number(0))
		b.connect(expiring("none", 0)).Disconnect()
		disconnectWith(t, b.begin("shorter"), 0, mq.SessionExpiry.Number(2))
		b.awaitDurables("one session is left", func(list []client.DurableInfo) bool { return len(list) <= 1 })
		b.resume("longer")
	})
	t.Run("of CONNECT", func(t *testing.T) {
		b := startV5(t)
		b.leave("s", "a", 1)
		b.publish(message("a", "x", 1))
		c := b.connect(mq.Packet{ClientID: "s"})
		equal(t, "Session Present", c.Connack.SessionPresent, true)
		want(t, c, message("a", "x", 1))
		c.Disconnect()
		b.begin("s")
	})
	t.Run("of none", func(t *testing.T) {
		b := startV5(t)
		c := b.connect(mq.Packet{ClientID: "s"})
		c.Subscribe("a", 1)
		c.Disconnect()
		b.begin("s")
	})
}

func TestASessionIsADurableSubscription(t *testing.T) {
	both(t, func(t *testing.T, b *broker) {
		b.client()
		b.leave("sensor-17", "a", 1)
		b.publish(message("a", "x", 1))
		native := b.native()
		list, err := native.Durables(rig.Context(t))
		rig.Check(t, err)
		equal(t, "the durables", len(list), 1)
		equal(t, "the name", list[0].Name, "$mqtt/anonymous/sensor-17")
		equal(t, "what is owed", list[0].Owed, 1)
		equal(t, "the expiry", list[0].Expiry, map[mq.Version]time.Duration{mq.V311: 0, mq.V5: time.Hour}[b.version])

		if _, err := native.Subscribe(rig.Context(t), "a", rig.NewInbox(t).Handle, client.Durable(list[0].Name)); err == nil {
			t.Fatal("a native client has joined the session")
		}
		b.awaitDurables("the session is away", func(list []client.DurableInfo) bool { return list[0].Members == 0 })
		rig.Check(t, native.RemoveDurable(rig.Context(t), list[0].Name))
		c := b.begin("sensor-17")
		b.publish(message("a", "x", 1))
		quiet(t, c)
	})
}

func TestWhatIsOwedOutlivesTheDefaultTTL(t *testing.T) {
	const ttl = 200 * time.Millisecond
	bothWith(t, engine.Config{Store: engine.StoreConfig{TTL: ttl}}, func(t *testing.T, b *broker) {
		b.leave("s", "owed", 2)
		b.publish(message("owed", "1", 1), message("owed", "2", 2), message("other", "x", 1))
		b.awaitStored(2)
		time.Sleep(2 * ttl)
		want(t, b.resume("s"), message("owed", "1", 1), message("owed", "2", 2))
		b.awaitStored(0)
	})
}

// awaitStored waits until the store holds at most n messages.
func (b *broker) awaitStored(n int) {
	b.t.Helper()
	c := b.native()
	rig.Until(b.t, "the store has let messages go", func() bool {
		info, err := c.Store(rig.Context(b.t))
		rig.Check(b.t, err)
		return info.Messages <= n
	})
}

func TestAConnectionThatIsStuckInAPacketIsTakenOver(t *testing.T) {
	b := startV5(t)
	stuck, m := narrowed(b.dialer()).Connect(t, lasting("s")), message("a", string(rig.Numbered(1, 512<<10)), 2)
	stuck.Subscribe("a", 2)
	b.publish(m)
	rig.Until(t, "it has begun", func() bool { return unread(t, stuck) > 0 })
	want(t, b.resume("s"), again(m))
	wantSilentEnd(t, stuck)
}

func TestAPurgeOfWhatIsUnacknowledgedLeavesTheSessionWorking(t *testing.T) {
	inBothSessions(t, mq.V5, func(t *testing.T, b *broker, connect mq.Packet) {
		c := b.connect(withProperty(connect, mq.ReceiveMaximum.Number(1)))
		c.Subscribe("a", 2)
		for _, qos := range []byte{1, 2} {
			b.publish(message("a", "purged", qos))
			sent := take(t, c, message("a", "purged", qos))[0]
			_, err := b.native().Purge(rig.Context(t), "a")
			rig.Check(t, err)
			c.Acknowledge(sent)
		}
		quiet(t, c)
	})
}
