package conformance

import (
	"strconv"
	"strings"
	"testing"

	mq "github.com/gannetmq/gannet/fuzz/rig/mqtttest"
)

// [MQTT-3.3.2-12]
func TestAClientSetsUsesAndChangesAliases(t *testing.T) {
	b := startV5(t)
	watcher, c := b.subscriber("#", 2), b.client()
	for _, qos := range everyQoS {
		for _, step := range []struct {
			alias        uint32
			topic, means string
		}{{1, "a", "a"}, {256, "b.c/d", "b.c/d"}, {1, "", "a"}, {256, "", "b.c/d"}, {1, "e", "e"}, {1, "", "e"}, {1, "", "e"}} {
			c.Publish(message(step.topic, "x", qos, mq.TopicAlias.Number(step.alias)))
			want(t, watcher, message(step.means, "x", qos))
		}
	}
}

func TestAnAliasChangesInTheMiddleOfARun(t *testing.T) {
	b := startV5(t)
	watcher := b.subscriber("#", 0)
	var sent, meant []mq.Packet
	for n := range 60 {
		topic := strconv.Itoa(n / 10)
		m := message("", "x", 0, mq.TopicAlias.Number(1))
		if n%10 == 0 {
			m.Topic = topic
		}
		sent, meant = append(sent, m), append(meant, message(topic, "x", 0))
	}
	b.pipeline(sent)
	want(t, watcher, meant...)
}

func TestAnAliasThatIsSetToARefusedTopicLosesItsOldOne(t *testing.T) {
	b := startV5(t)
	watcher, c, alias := b.subscriber("#", 1), b.client(), mq.TopicAlias.Number(1)
	c.Publish(message("a", "x", 1, alias))
	want(t, watcher, message("a", "x", 1))
	wantReason(t, c.TryPublish(message(strings.Repeat("x", 300), "x", 1, alias)), badTopic)
	c.Send(withID(9, message("", "x", 1, alias)))
	if p, err := c.Read(); err != nil || p.Code < unspecified {
		t.Fatalf("got %v, %v, want a refusal", p, err)
	}
	quiet(t, watcher)
}

// [MQTT-3.3.2-7]
func TestAliasesEndWithTheirConnection(t *testing.T) {
	b := startV5(t)
	aliases := mq.TopicAliasMaximum.Number(10)
	c := b.begin("s", aliases)
	c.Subscribe("in", 1)
	c.Publish(message("out", "x", 1, mq.TopicAlias.Number(1)))
	b.publish(message("in", "0", 1), message("in", "1", 1))
	c.Receive()
	equal(t, "the topic that has an alias", c.Expect(mq.Publish).Topic, "")
	drop(t, c)

	c = b.resume("s", aliases)
	equal(t, "the topic of the resend", c.Receive().Topic, "in")
	c.Send(message("", "x", 0, mq.TopicAlias.Number(1)))
	wantDisconnect(t, c, protocolError, badAlias)
}

// aliasTable is what a client knows of the broker's aliases.
type aliasTable map[uint32]string

// resolve returns a message with its topic, and without its alias.
func (known aliasTable) resolve(t *testing.T, m mq.Packet, most uint32) mq.Packet {
	t.Helper()
	alias, has := m.Properties.Get(mq.TopicAlias)
	if !has {
		return m
	}
	if m.Topic != "" {
		known[alias.Number] = m.Topic
	}
	if m.Topic, m.Properties = known[alias.Number], nil; m.Topic == "" || alias.Number == 0 || alias.Number > most {
		t.Fatalf("got alias %d for %v, where %d are allowed and %d known", alias.Number, m, most, len(known))
	}
	return m
}

// [MQTT-3.1.2-26] [MQTT-3.1.2-27] [MQTT-3.3.2-8] [MQTT-3.3.2-11]
func TestTheBrokerGivesAliasesToItsFirstTopics(t *testing.T) {
	b := startV5(t)
	for _, qos := range []byte{0, 1} {
		var messages []mq.Packet
		for n := range 600 {
			messages = append(messages, withID(uint16(n+1), message("a/"+strconv.Itoa(n%300), strconv.Itoa(n), qos)))
		}
		clients := map[uint32]*mq.Client{}
		for _, most := range []uint32{0, 2, 65535} {
			clients[most] = b.subscriber("a/+", 1, mq.TopicAliasMaximum.Number(most))
		}
		b.pipeline(messages)
		for most, c := range clients {
			known, places, all := aliasTable{}, map[string]int{}, c.ReceiveMany(len(messages))
			for n, got := range all {
				all[n] = known.resolve(t, got, most)
				place, seen := places[all[n].Topic]
				if equal(t, "the topic is left out of "+got.String(), got.Topic == "", seen && place < int(min(most, 256))); !seen {
					places[all[n].Topic] = len(places)
				}
			}
			sameInOrder(t, all, messages)
			c.Disconnect()
		}
	}
}

func TestAMessageThatIsNotSentGivesNoAlias(t *testing.T) {
	b := startV5(t)
	for _, qos := range []byte{0, 1} {
		c := b.subscriber("a", 1, mq.TopicAliasMaximum.Number(5), mq.MaximumPacketSize.Number(100))
		b.publish(message("a", strings.Repeat("x", 200), qos), message("a", "small", qos))
		same(t, aliasTable{}.resolve(t, c.Receive(), 5), message("a", "small", qos))
	}
}
