package conformance

import (
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/gannetmq/gannet/client"
	"github.com/gannetmq/gannet/engine"
	"github.com/gannetmq/gannet/fuzz/rig"
	mq "github.com/gannetmq/gannet/fuzz/rig/mqtttest"
)

// retain publishes a value, and returns once it is stored, which at QoS 0 nothing tells its publisher.
func (b *broker) retain(m mq.Packet) {
	b.t.Helper()
	b.publish(m, message("$later", "", 1))
}

// [MQTT-3.3.1-5] [MQTT-3.3.1-9] [v3 MQTT-3.1.2-7] [v3 MQTT-3.3.1-5] [v3 MQTT-3.3.1-6] [v3 MQTT-3.3.1-7] [v3 MQTT-3.3.1-8]
// A subscription that replaces another gets it again. [MQTT-3.8.4-4] [v3 MQTT-3.8.4-3]
func TestANewSubscriptionGetsTheLastRetainedValue(t *testing.T) {
	inAllSessions(t, func(t *testing.T, b *broker, connect mq.Packet) {
		c := b.connect(connect)
		for _, qos := range []byte{1, 0, 2} {
			value := strconv.Itoa(int(qos))
			b.retain(retained("a", value, qos))
			for _, granted := range everyQoS {
				c.Subscribe("a", granted)
				want(t, c, retained("a", value, min(qos, granted)))
			}
			c.Unsubscribe("a")
		}
		quiet(t, c)
	})
}

// [MQTT-3.3.1-6] [MQTT-3.3.1-7] [v3 MQTT-3.3.1-10] [v3 MQTT-3.3.1-11]
func TestAnEmptyPayloadRemovesTheValueAndIsDelivered(t *testing.T) {
	both(t, func(t *testing.T, b *broker) {
		for _, qos := range everyQoS {
			b.publish(retained("a", "x", 1))
			c := b.subscriber("a", 2)
			want(t, c, retained("a", "x", 1))
			b.publish(retained("a", "", qos))
			want(t, c, message("a", "", qos))
			quiet(t, b.subscriber("a", 2))
		}
	})
}

// [MQTT-3.3.1-8] [v3 MQTT-3.3.1-12]
func TestOtherMessagesLeaveTheValue(t *testing.T) {
	both(t, func(t *testing.T, b *broker) {
		b.publish(retained("a", "value", 1), message("a", "x", 0), message("a", "", 0), message("a", "x", 1), message("a", "", 2))
		c := b.subscriber("a", 1)
		want(t, c, retained("a", "value", 1))
		quiet(t, c)
	})
}

// [MQTT-3.3.1-12] [MQTT-3.3.1-13] [v3 MQTT-3.3.1-9]
func TestALiveMessageHasRetainOnlyAsPublished(t *testing.T) {
	inBothSessions(t, mq.V5, func(t *testing.T, b *broker, connect mq.Packet) {
		c, others := b.connect(connect), []*mq.Client{b.subscriber("a", 2), b.speaking(mq.V311).subscriber("a", 2)}
		c.TrySubscribe(mq.Filter{Topic: "a", QoS: 2, RetainAsPublished: true})
		for _, qos := range everyQoS {
			for _, m := range []mq.Packet{retained("a", "x", qos), message("a", "y", qos), retained("a", "", qos)} {
				b.publish(m)
				want(t, c, m)
				for _, other := range others {
					want(t, other, message("a", string(m.Payload), qos))
				}
			}
		}
	})
}

// [MQTT-3.3.1-9] [MQTT-3.3.1-10] [MQTT-3.3.1-11]
func TestRetainHandling(t *testing.T) {
	inBothSessions(t, mq.V5, func(t *testing.T, b *broker, connect mq.Packet) {
		b.publish(retained("a", "x", 1))
		c := b.connect(connect)
		for handling, gets := range [][]bool{{true, true}, {true, false}, {false, false}} {
			for _, sent := range gets {
				c.TrySubscribe(mq.Filter{Topic: "a/#", QoS: 1, RetainHandling: byte(handling)}, mq.SubscriptionID.Number(3))
				if sent {
					want(t, c, identified(mq.V5, retained("a", "x", 1), 3))
				}
				quiet(t, c)
			}
			c.Unsubscribe("a/#")
		}
	})
}

func TestAResumedSessionGetsOnlyTheValuesThatItHasNotAcknowledged(t *testing.T) {
	both(t, func(t *testing.T, b *broker) {
		b.publish(retained("a", "x", 1), retained("b", "x", 2))
		c := b.begin("s")
		c.Subscribe("a", 1)
		want(t, c, retained("a", "x", 1))
		c.Subscribe("b", 2)
		got := take(t, c, retained("b", "x", 2))
		drop(t, c)

		c = b.resume("s")
		wantResent(t, c, got...)
		c.Acknowledge(got[0])
		quiet(t, c)
	})
}

func TestManyValuesPassANarrowWindow(t *testing.T) {
	inBothSessions(t, mq.V5, func(t *testing.T, b *broker, connect mq.Packet) {
		var values []mq.Packet
		for n := range 300 {
			values = append(values, withID(uint16(n+1), retained("a/"+strconv.Itoa(n), "x", 1)))
		}
		b.pipeline(values)
		c := b.connect(withProperty(connect, mq.ReceiveMaximum.Number(3)))
		c.Subscribe("a/+", 1)
		wantAnyOrder(t, c, values...)
		quiet(t, c)
	})
}

// [MQTT-4.6.0-5] [v3 MQTT-4.6.0-6]
func TestAMessageAtQoS0DoesNotOvertakeARetainedOne(t *testing.T) {
	inBothVersions(t, func(t *testing.T, v mq.Version) {
		b := start(t, v, onDisk(t))
		c := b.subscriber("a", 0)
		messages := numbered("a", 100, 0)
		sent := slices.Clone(messages)
		for n := 10; n < len(sent); n += 30 {
			sent[n].Retain = true
		}
		b.pipeline(sent)
		want(t, c, messages...)
	})
}

// A subscriber that comes while the value changes must end with the last one, and never see an older after a newer.
func TestARetainedValueDoesNotFollowANewerMessage(t *testing.T) {
	inAllSessions(t, func(t *testing.T, b *broker, connect mq.Packet) {
		c, publisher := b.connect(connect), b.client()
		for round := range 10 {
			topic := strconv.Itoa(round)
			values := numbered(topic, 40, 1)
			for n := range values {
				values[n].Retain = true
			}
			publisher.Publish(values[0])
			publisher.Send(values[1:]...)
			last := -1
			c.Send(subscribe(mq.Filter{Topic: topic, QoS: 1}))
			amidSuback(t, c, func() bool { return last == len(values)-1 }, func(m mq.Packet) {
				n, err := strconv.Atoi(string(m.Payload))
				if rig.Check(t, err); n <= last {
					t.Fatalf("got value %d after %d", n, last)
				}
				last = n
			})
			for range values[1:] {
				publisher.Expect(mq.Puback)
			}
		}
	})
}

func TestAValueEndsOnlyWithItsOwnExpiry(t *testing.T) {
	b := start(t, mq.V5, engine.Config{Store: engine.StoreConfig{TTL: 100 * time.Millisecond}})
	b.publish(retained("stays", "x", 0), retained("ends", "old", 1), retained("ends", "x", 1, mq.MessageExpiry.Number(1)))
	b.awaitStored(1)
	c := b.subscriber("+", 1)
	want(t, c, retained("stays", "x", 0))
	quiet(t, c)
}

func TestAPurgeRemovesAValue(t *testing.T) {
	b := startV5(t)
	b.publish(retained("a", "x", 1))
	_, err := b.native().Purge(rig.Context(t), "a")
	rig.Check(t, err)
	quiet(t, b.subscriber("a", 1))
}

func TestNativeClientsSetAndGetTheSameValues(t *testing.T) {
	both(t, func(t *testing.T, b *broker) {
		b.publishNative("a.native", "x", client.Retain(), client.Compress(client.S2))
		for _, qos := range everyQoS {
			want(t, b.subscriber("a/native", qos), retained("a/native", "x", qos))
		}
		b.publish(retained("a/mqtt", "y", 0), retained("a/native", "", 1))
		values, err := b.native().Retained(rig.Context(t), "a.*")
		rig.Check(t, err)
		equal(t, "the values", len(values), 1)
		equal(t, "the value", values[0].Subject()+" "+string(values[0].Data), "a.mqtt y")
	})
}

// [MQTT-3.3.1-9] [MQTT-3.3.4-3]
func TestASubscriptionGetsAValueThatAnotherHasNotAcknowledged(t *testing.T) {
	inBothSessions(t, mq.V5, func(t *testing.T, b *broker, connect mq.Packet) {
		c := b.connect(connect)
		c.Subscribe("a/b", 1)
		b.publish(retained("a/b", "x", 1))
		live := take(t, c, message("a/b", "x", 1))[0]
		c.TrySubscribe(mq.Filter{Topic: "a/+", QoS: 1}, mq.SubscriptionID.Number(2))
		c.Acknowledge(live)
		want(t, c, identified(mq.V5, retained("a/b", "x", 1), 2))
		quiet(t, c)
	})
}

func TestOnlyWhatFollowsAValueOnItsTopicIsStored(t *testing.T) {
	b := startV5(t)
	in := rig.Subscribe(t, b.native(), "*")
	b.pipeline([]mq.Packet{message("a", "before", 0), retained("a", "value", 0), message("a", "after", 0), message("b", "other", 0)})
	for _, m := range in.Await(4) {
		payload := string(m.Data)
		equal(t, payload+" is persistent", m.Persistent(), payload == "value" || payload == "after")
	}
}

func TestAFilterThatAPacketRepeatsGetsItsValuesOnceWithTheLastOptions(t *testing.T) {
	inBothSessions(t, mq.V5, func(t *testing.T, b *broker, connect mq.Packet) {
		values := []mq.Packet{retained("a/1", "x", 1), retained("a/2", "x", 1)}
		b.publish(values...)
		c, filters := b.connect(connect), append(slices.Repeat([]mq.Filter{{Topic: "a/+"}}, 1000), mq.Filter{Topic: "a/+", QoS: 1})
		equalLists(t, "the codes", c.Ask(mq.Packet{Type: mq.Subscribe, ID: 1, Filters: filters}, mq.Suback).Codes, append(make([]byte, 1000), 1))
		wantAnyOrder(t, c, values...)
		quiet(t, c)
	})
}

// The broker looks for them a few filters at a time.
func TestEachOfManyWildcardFiltersGetsItsValues(t *testing.T) {
	inBothSessions(t, mq.V5, func(t *testing.T, b *broker, connect mq.Packet) {
		var (
			values  []mq.Packet
			filters []mq.Filter
			codes   []byte
		)
		for n := range 150 {
			name, qos := strconv.Itoa(n), byte(n%3)
			values = append(values, withID(uint16(2*n+1), retained("a/"+name, "x", 2)), withID(uint16(2*n+2), retained("b/"+name, "x", 2)))
			filters, codes = append(filters, mq.Filter{Topic: "+/" + name, QoS: qos}), append(codes, qos)
		}
		b.pipeline(values)
		for i := range values {
			values[i].QoS = codes[i/2]
		}
		c := b.connect(connect)
		c.Send(mq.Packet{Type: mq.Subscribe, ID: 1, Filters: filters})
		var got []mq.Packet
		for answered := false; !answered || len(got) < len(values); {
			p, err := c.Read()
			if rig.Check(t, err); p.Type == mq.Suback {
				equalLists(t, "the codes", p.Codes, codes)
				answered = true
			} else {
				got = append(got, p)
			}
		}
		byTopic := func(a, b mq.Packet) int { return strings.Compare(a.Topic, b.Topic) }
		slices.SortFunc(got, byTopic)
		for i, value := range slices.SortedFunc(slices.Values(values), byTopic) {
			same(t, got[i], value)
		}
		quiet(t, c)
	})
}

func TestAPubrecDoesNotAcknowledgeTheValueOfTheSubscribeBehindIt(t *testing.T) {
	b, value := start(t, mq.V5, onDisk(t)), retained("a", "x", 2)
	b.publish(value)
	c := b.begin("s")
	c.Subscribe("a", 2)
	first := take(t, c, value)[0]
	c.Send(mq.Packet{Type: mq.Pubrec, ID: first.ID}, subscribe(mq.Filter{Topic: "+", QoS: 2}))
	c.Expect(mq.Pubrel)
	c.Expect(mq.Suback)
	drop(t, c)

	c = b.resume("s")
	equal(t, "the packet ID", c.Expect(mq.Pubrel).ID, first.ID)
	c.Send(mq.Packet{Type: mq.Pubcomp, ID: first.ID}) // which frees the identifier for the second copy
	second := c.Receive()
	second.Dup = false
	same(t, second, value)
	quiet(t, c)
}
