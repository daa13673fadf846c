package conformance

import (
	"slices"
	"testing"

	mq "github.com/gannetmq/gannet/fuzz/rig/mqtttest"
)

// wantHeldBack shows that a client with a full window is sent no more, and is still answered.
// [MQTT-3.3.4-10] [MQTT-4.9.0-3]
func wantHeldBack(c *mq.Client) {
	c.Publish(message("$other", "x", 2))
	c.Subscribe("$nothing", 1)
	c.Unsubscribe("$nothing")
	c.Ping()
}

func withProperty(connect mq.Packet, p mq.Property) mq.Packet {
	connect.Properties = append(slices.Clip(connect.Properties), p)
	return connect
}

// [MQTT-3.3.4-9] [MQTT-4.9.0-1] [MQTT-4.9.0-2]
func TestTheBrokerKeepsToReceiveMaximum(t *testing.T) {
	inBothSessions(t, mq.V5, func(t *testing.T, b *broker, connect mq.Packet) {
		c := b.connect(withProperty(connect, mq.ReceiveMaximum.Number(2)))
		c.Subscribe("a", 2)
		messages := numbered("a", 6, 2)
		messages[0].QoS = 1
		b.publish(messages...)
		got := take(t, c, messages[:2]...)
		wantHeldBack(c)

		c.Ask(mq.Packet{Type: mq.Pubrec, ID: got[1].ID}, mq.Pubrel)
		wantHeldBack(c)
		c.Send(mq.Packet{Type: mq.Pubcomp, ID: got[1].ID})
		third := take(t, c, messages[2])[0]
		wantHeldBack(c)
		c.Send(mq.Packet{Type: mq.Puback, ID: got[0].ID})
		take(t, c, messages[3])
		wantHeldBack(c)
		c.Send(mq.Packet{Type: mq.Pubrec, ID: third.ID, Code: unspecified})
		take(t, c, messages[4])
		wantHeldBack(c)
	})
}

func TestAllSubscriptionsShareOneWindow(t *testing.T) {
	inBothSessions(t, mq.V5, func(t *testing.T, b *broker, connect mq.Packet) {
		b.publish(retained("c", "value", 1))
		c := b.connect(withProperty(connect, mq.ReceiveMaximum.Number(1)))
		for _, filter := range []string{"a", "$share/g/b", "c"} {
			c.Subscribe(filter, 1)
		}
		b.publish(message("a", "1", 1), message("b", "2", 1), message("a", "3", 1), message("b", "4", 1))
		var got []mq.Packet
		for range 5 {
			m := c.Expect(mq.Publish)
			wantHeldBack(c)
			c.Acknowledge(m)
			got = append(got, m)
		}
		equalLists(t, "the payloads", slices.Sorted(slices.Values(payloads(got))), []string{"1", "2", "3", "4", "value"})
	})
}

func TestAFullWindowLetsQoS0Pass(t *testing.T) {
	inBothSessions(t, mq.V5, func(t *testing.T, b *broker, connect mq.Packet) {
		c := b.connect(withProperty(connect, mq.ReceiveMaximum.Number(1)))
		c.Subscribe("a", 1)
		b.publish(numbered("a", 3, 1)...)
		c.Expect(mq.Publish)
		b.publish(message("a", "live", 0))
		want(t, c, message("a", "live", 0))
	})
}

func TestResendsKeepToANarrowerWindow(t *testing.T) {
	b := startV5(t)
	c := b.begin("s")
	c.Subscribe("a", 1)
	messages := numbered("a", 4, 1)
	b.publish(messages...)
	got := take(t, c, messages...)
	c = b.resume("s", mq.ReceiveMaximum.Number(1))
	for _, m := range got {
		wantResent(t, c, m)
		wantHeldBack(c)
		c.Acknowledge(m)
	}
	quiet(t, c)
}

func TestTheBrokersWindowHasALimitOfItsOwn(t *testing.T) {
	const window = 4095
	inBothVersions(t, func(t *testing.T, v mq.Version) {
		b := startV5(t).speaking(v)
		c := b.connect(map[mq.Version]mq.Packet{mq.V311: lasting("s"), mq.V5: clean()}[v])
		c.Subscribe("a", 1)
		messages := numbered("a", window+2, 1)
		b.pipeline(messages)
		got := take(t, c, messages[:window]...)
		wantHeldBack(c)
		c.Acknowledge(got[window/2])
		take(t, c, messages[window])
		wantHeldBack(c)
	})
}

// [MQTT-3.3.4-7]
func TestAClientMustKeepToTheBrokersReceiveMaximum(t *testing.T) {
	const window = 32768
	c := startV5(t).client()
	for batch := range slices.Chunk(numbered("a", window, 2), 4096) {
		c.Send(batch...)
		for range batch {
			equal(t, "the code", c.Expect(mq.Pubrec).Code, 0)
		}
	}
	c.Send(withID(window+1, message("a", "x", 2)))
	wantDisconnect(t, c, receiveMaximum)
}
