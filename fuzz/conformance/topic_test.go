package conformance

import (
	"slices"
	"strings"
	"testing"

	"github.com/gannetmq/gannet/client"
	"github.com/gannetmq/gannet/fuzz/rig"
	mq "github.com/gannetmq/gannet/fuzz/rig/mqtttest"
)

// [MQTT-1.5.4-3] [v3 MQTT-1.5.3-3]
func TestTopicsAndSubjectsMapBothWays(t *testing.T) {
	both(t, func(t *testing.T, b *broker) {
		native, c := b.native(), b.client()
		for topic, subject := range map[string]string{
			"a/b":                           "a.b",
			"/a//b":                         "%.a.%.b",
			"/":                             "%.%",
			"a/":                            "a.%",
			"v1.2/living room":              "v1%2E2.living%20room",
			"$app/x":                        "%24app.x",
			"A_z-9":                         "A_z-9",
			"%":                             "%25",
			"%2E":                           "%252E",
			"*/>":                           "%2A.%3E",
			" ":                             "%20",
			`!"&'(),:;<=?@[\]^{|}~`:         "%21%22%26%27%28%29%2C%3A%3B%3C%3D%3F%40%5B%5C%5D%5E%7B%7C%7D%7E",
			"größe/温度/🐦":                    "größe.温度.🐦",
			"\uFEFFa":                       "\uFEFFa",
			strings.Repeat("x", 223):        strings.Repeat("x", 223),
			strings.Repeat(".", 74) + "x":   strings.Repeat("%2E", 74) + "x",
			strings.Repeat("a/", 111) + "a": strings.Repeat("a.", 111) + "a",
		} {
			in := rig.Subscribe(t, native, subject)
			c.Publish(message(topic, "out", 0))
			c.Publish(message(topic, "stored", 1))
			for _, m := range in.Await(2) {
				equal(t, "the subject of "+topic, m.Subject(), subject)
			}
			c.Subscribe(topic, 1)
			rig.Check(t, native.Publish(rig.Context(t), subject, []byte("in")))
			want(t, c, message(topic, "in", 0))
		}
	})
}

// [MQTT-3.3.2-2] [MQTT-4.7.3-1] [MQTT-4.7.3-2]
func TestWhatNoTopicCanHoldArrivesEscaped(t *testing.T) {
	both(t, func(t *testing.T, b *broker) {
		c := b.subscriber("#", 0)
		for subject, topic := range map[string]string{
			"a%2Fb": "a%2Fb", "a.%2B": "a/%2B", "%23": "%23", "a%00": "a%00", "a%0A": "a%0A", "a%7F": "a%7F", "a%FF": "a%FF",
			"a\u0085": "a%C2%85", "a\uffff": "a%EF%BF%BF", "%": "%",
		} {
			b.publishNative(subject, "x")
			want(t, c, message(topic, "x", 0))
		}
	})
}

// matching is the topics that each filter matches, among all that are named here.
var matching = map[string][]string{
	"a":         {"a"},
	"a/b":       {"a/b"},
	"a.b":       {"a.b"},
	"a/+":       {"a/", "a/b", "a/$b"},
	"a/+/c":     {"a//c", "a/b/c"},
	"a/#":       {"a", "a/", "a/b", "a/$b", "a//c", "a/b/c"},
	"a/+/#":     {"a/", "a/b", "a/$b", "a//c", "a/b/c"},
	"a/b/c/#":   {"a/b/c"},
	"+":         {"a", "A", "a.b", "\u00e9", "e\u0301", "*"},
	"+/+":       {"a/", "a/b", "a/$b", "/a", "/", "ab/b"},
	"/+":        {"/a", "/"},
	"/#":        {"/a", "/"},
	"+/b":       {"a/b", "ab/b"},
	"+/b/#":     {"a/b", "ab/b", "a/b/c"},
	"#":         {"a", "A", "a.b", "\u00e9", "e\u0301", "*", "a/", "a/b", "a/$b", "/a", "/", "ab/b", "a//c", "a/b/c"},
	"\u00e9":    {"\u00e9"},
	"*":         {"*"},
	"$app/#":    {"$app", "$app/b"},
	"$app/+":    {"$app/b"},
	"a/b/c/d/#": nil,
}

// matchingTopics returns each topic once.
func matchingTopics() (topics []string) {
	for _, list := range matching {
		topics = append(topics, list...)
	}
	slices.Sort(topics)
	return slices.Compact(topics)
}

// The same filter must match alike what is live, what is owed, what is retained, and what is shared.
// [MQTT-3.3.2-3] [MQTT-4.7.2-1] [MQTT-4.7.3-4] [v3 MQTT-3.3.2-3] [v3 MQTT-4.7.2-1] [v3 MQTT-4.7.3-4]
func TestFiltersMatch(t *testing.T) {
	each := func(topics []string, build func(string, string, byte, ...mq.Property) mq.Packet, qos byte) (messages []mq.Packet) {
		for _, topic := range topics {
			messages = append(messages, build(topic, "x", qos))
		}
		return messages
	}
	check := func(t *testing.T, c *mq.Client, messages []mq.Packet) {
		t.Helper()
		wantAnyOrder(t, c, messages...)
		quiet(t, c)
	}
	live := func(prefix string, qos byte) func(*testing.T) {
		return func(t *testing.T) {
			b := startV5(t)
			for filter, topics := range matching {
				b.run(filter, func(t *testing.T, b *broker) {
					c := b.subscriber(prefix+filter, qos)
					b.publish(each(matchingTopics(), message, qos)...)
					check(t, c, each(topics, message, qos))
					c.Disconnect()
				})
			}
		}
	}
	t.Parallel()
	t.Run("at QoS 0", live("", 0))
	t.Run("at QoS 1", live("", 1))
	t.Run("shared at QoS 0", live("$share/g/", 0))
	t.Run("shared at QoS 1", live("$share/g/", 1))
	t.Run("owed", func(t *testing.T) {
		b := startV5(t).speaking(mq.V311)
		for filter := range matching {
			b.leave(filter, filter, 1)
		}
		b.publish(each(matchingTopics(), message, 1)...)
		for filter, topics := range matching {
			b.run(filter, func(t *testing.T, b *broker) { check(t, b.resume(filter), each(topics, message, 1)) })
		}
	})
	t.Run("retained", func(t *testing.T) {
		b := startV5(t).speaking(mq.V311)
		b.publish(each(matchingTopics(), retained, 1)...)
		for filter, topics := range matching {
			b.run(filter, func(t *testing.T, b *broker) { check(t, b.subscriber(filter, 1), each(topics, retained, 1)) })
		}
	})
}

func TestANativeWildcardMatchesDollarTopics(t *testing.T) {
	b := startV5(t)
	in, c := rig.Subscribe(t, b.native(), ">"), b.subscriber("#", 1)
	b.publish(message("$app/x", "x", 0))
	b.publishNative("%24app.y", "x", client.Persistent())
	in.Await(2)
	quiet(t, c)
}

func TestATopicMustFitIntoASubject(t *testing.T) {
	both(t, func(t *testing.T, b *broker) {
		c := b.subscriber("#", 2)
		for _, topic := range []string{strings.Repeat("x", 224), strings.Repeat(".", 75), strings.Repeat("x", 65535)} {
			for _, qos := range everyQoS {
				b.wantPublishRefused(message(topic, "x", qos), badTopic)
			}
			wantFilterRefused(t, c, topic, badFilter)
			c.Unsubscribe(topic)
		}
		quiet(t, c)
	})
}

func TestTheLongestTopicIsTheParentOfAFilter(t *testing.T) {
	inAllSessions(t, func(t *testing.T, b *broker, connect mq.Packet) {
		c, topic := b.connect(connect), strings.Repeat("x", 223)
		c.Subscribe(topic+"/#", 1)
		b.publish(message(topic, "x", 1))
		want(t, c, message(topic, "x", 1))
	})
}

func TestReservedTopicsAreRefused(t *testing.T) {
	both(t, func(_ *testing.T, b *broker) {
		for _, m := range []mq.Packet{retained("_dead/a", "x", 0), message("_dead/a", "x", 1), message("_dead/a", "x", 2)} {
			b.wantPublishRefused(m, badTopic)
		}
	})
}
