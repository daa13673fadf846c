package mqtt_test

import (
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/gannetmq/gannet/codec"
	"github.com/gannetmq/gannet/engine/internal/mqtt"
	wire "github.com/gannetmq/gannet/fuzz/rig/mqtttest"
)

var (
	longTopic    = strings.Repeat("t", codec.MaxSubjectBytes+1)
	longName     = strings.Repeat("n", codec.MaxNameBytes+1)
	specialNames = []string{"$content-type", "$correlation-data", "$payload-format", "$response-topic", "$user-property", mqtt.SessionHeader}
)

func withProperties(t rapid.TB, properties ...wire.Property) *mqtt.Publish {
	t.Helper()
	return parsePublish(t, mqtt.V5, v5(publish("a", properties...)))
}

// deliveryOf is a message as its subscriber would get it.
func deliveryOf(m *mqtt.Publish, subject string) *mqtt.Delivery {
	d := &mqtt.Delivery{Flags: m.Flags, ID: m.ID, Alias: m.Alias, Subject: []byte(subject), TTL: m.TTL, Headers: m.Headers}
	if len(m.Reply) > 0 {
		d.Reply = m.Reply.Subject()
	}
	return d
}

func TestPropertiesAndHeaders(t *testing.T) {
	for _, test := range []struct {
		property   wire.Property
		key, value string
	}{
		{wire.User("k", "v"), "k", "v"},
		{wire.User("$other", ""), "$other", ""},
		{wire.User("gannet-priority", "9"), "gannet-priority", "9"},
		{wire.User(longName[1:], "v"), longName[1:], "v"},
		{wire.ContentType.Text("text/plain"), "$content-type", "text/plain"},
		{wire.CorrelationData.Text("\x00\xFF"), "$correlation-data", "\x00\xFF"},
		{wire.PayloadFormat.Number(0), "$payload-format", "0"},
		{wire.PayloadFormat.Number(1), "$payload-format", "1"},
		{wire.ResponseTopic.Text(longTopic), "$response-topic", longTopic},
		{wire.User("", "v"), "$user-property", "\x00\x00v"},
		{wire.User(longName, "v"), "$user-property", "\x01\x00" + longName + "v"},
		{wire.User("$content-type", "v"), "$user-property", "\x00\x0D$content-typev"},
		{wire.User(mqtt.SessionHeader, "v"), "$user-property", "\x00\x0D$mqtt-sessionv"},
	} {
		m := withProperties(t, test.property)
		must(t, m.Refusal)
		wantEqual(t, "the header of "+test.property.String(), string(m.Headers), string(headers(t, test.key, test.value)))
		wantEqual(t, "the property of "+test.key, deliver(t, peer(mqtt.V5), deliveryOf(m, "a"), nil), v5(publish("a", test.property)))
	}
}

func TestHeadersThatAreNoPropertyAsTheyAre(t *testing.T) {
	for _, test := range []struct {
		reply   string
		headers []string
		want    wire.Properties
	}{
		{"", []string{"k\n", "\xFFé\x00"}, wire.Properties{wire.User("k%0A", "%FFé%00")}},
		{"", []string{"$content-type", "\n", "$content-type", "b"}, wire.Properties{wire.ContentType.Text("%0A"), wire.User("$content-type", "b")}},
		{"", []string{"$payload-format", "2"}, wire.Properties{wire.User("$payload-format", "2")}},
		{"", []string{"$response-topic", "a/#"}, wire.Properties{wire.User("$response-topic", "a/#")}},
		{"r.s", []string{"$response-topic", "b"}, wire.Properties{wire.ResponseTopic.Text("r/s"), wire.User("$response-topic", "b")}},
		{"", []string{"$user-property", "\x00\x02k", "$user-property", "k"}, wire.Properties{wire.User("$user-property", "%00%02k"), wire.User("$user-property", "k")}},
		{"", []string{mqtt.SessionHeader, "1"}, nil},
	} {
		d := &mqtt.Delivery{Subject: []byte("a"), Reply: []byte(test.reply), Headers: headers(t, test.headers...)}
		wantEqual(t, test.headers[0], string(deliver(t, peer(mqtt.V5), d, nil)), string(v5(publish("a", test.want...))))
		wantEqual(t, "in MQTT 3.1.1", deliver(t, peer(mqtt.V311), d, nil), v311(publish("a")))
	}
}

func TestAHeaderThatOutgrowsAStringDoesNotFit(t *testing.T) {
	longest := strings.Repeat("\x00", math.MaxUint16/3)
	for _, key := range []string{"k", "$content-type", "$response-topic"} {
		for value, want := range map[string]bool{longest: true, longest + "x": false} {
			_, fits := peer(mqtt.V5).AppendHead(nil, &mqtt.Delivery{Subject: []byte("a"), Headers: headers(t, key, value, "after", "")})
			wantEqual(t, key, fits, want)
		}
	}
}

func TestMessageExpiryIsATTL(t *testing.T) {
	wantEqual(t, "none", withProperties(t).TTL, 0)
	for seconds, want := range map[uint32]time.Duration{0: time.Second, 1: time.Second, 90: 90 * time.Second, math.MaxUint32: codec.MaxTTL} {
		wantEqual(t, "the TTL", withProperties(t, wire.MessageExpiry.Number(seconds)).TTL, want)
	}
	for left, want := range map[time.Duration]uint32{1: 1, time.Second: 1, time.Second + 1: 2} {
		got := deliver(t, peer(mqtt.V5), &mqtt.Delivery{Subject: []byte("a"), TTL: left}, nil)
		wantEqual(t, left.String(), got, v5(publish("a", wire.MessageExpiry.Number(want))))
	}
}

func TestUserPropertiesSetTheClass(t *testing.T) {
	class := func(m *mqtt.Publish) [2]int { must(t, m.Refusal); return [2]int{m.Priority, m.Grade} }
	wantEqual(t, "without", class(withProperties(t, wire.User("Gannet-Priority", "x"))), [2]int{-1, -1})
	wantEqual(t, "lowest", class(withProperties(t, wire.User("gannet-priority", "1"), wire.User("gannet-qos", "0"))), [2]int{1, 0})
	wantEqual(t, "highest", class(withProperties(t, wire.User("gannet-qos", "3"), wire.User("gannet-priority", "15"))), [2]int{15, 3})
	for name, values := range map[string][]string{"gannet-priority": {"0", "16", "", "high", "1.0", " 1"}, "gannet-qos": {"-1", "4", "99999999999999999999"}} {
		for _, value := range values {
			refusal := withProperties(t, wire.User(name, value)).Refusal
			if reasonOf(t, refusal) != mqtt.ImplementationSpecific || !strings.Contains(refusal.Error(), name) {
				t.Errorf("%s=%q: %v", name, value, refusal)
			}
		}
	}
}

func TestPropertiesMustFitAsHeaders(t *testing.T) {
	longest := strings.Repeat("v", codec.MaxHeaderBytes-len(headers(t, "k", "")))
	m := withProperties(t, wire.User("k", longest))
	must(t, m.Refusal)
	wantEqual(t, "the most", len(m.Headers), codec.MaxHeaderBytes)
	wantEqual(t, "a byte more", reasonOf(t, withProperties(t, wire.User("k", longest+"v")).Refusal), mqtt.ImplementationSpecific)
	wantEqual(t, "a property more", reasonOf(t, withProperties(t, wire.User("k", longest), wire.PayloadFormat.Number(1)).Refusal), mqtt.ImplementationSpecific)
}

// drawProperties starts with those that a delivery does. MQTT keeps only the order of user properties.
func drawProperties(t *rapid.T) wire.Properties {
	some := func(properties ...wire.Property) wire.Properties {
		return slices.DeleteFunc(properties, func(p wire.Property) bool { return rapid.Bool().Draw(t, "without "+p.String()) })
	}
	first := some(
		wire.TopicAlias.Number(rapid.Uint32Range(1, mqtt.MaxAliases).Draw(t, "alias")),
		wire.MessageExpiry.Number(rapid.Uint32Range(1, uint32(codec.MaxTTL/time.Second)).Draw(t, "expiry")),
		wire.ResponseTopic.Text(rapid.OneOf(topics, rapid.Just(longTopic)).Draw(t, "response topic")),
	)
	rest := some(
		wire.PayloadFormat.Number(rapid.Uint32Max(1).Draw(t, "format")),
		wire.ContentType.Text(texts.Draw(t, "content type")),
		wire.CorrelationData.Text(anyBytes.Draw(t, "correlation data")),
	)
	for _, name := range rapid.SliceOfN(rapid.OneOf(texts, rapid.SampledFrom(specialNames), rapid.Just(longName)), 0, 6).Draw(t, "names") {
		rest = append(rest, wire.User(name, texts.Draw(t, "value")))
	}
	return append(first, rapid.Permutation(rest).Draw(t, "order")...)
}

func TestEveryPublishIsDeliveredAsItCame(t *testing.T) {
	var m mqtt.Publish // which must keep nothing of the one before
	rapid.Check(t, func(t *rapid.T) {
		v, p := rapid.SampledFrom(versions).Draw(t, "version"), publish(topics.Draw(t, "topic"), drawProperties(t)...)
		p.QoS, p.Retain, p.Payload = rapid.ByteMax(2).Draw(t, "QoS"), rapid.Bool().Draw(t, "retain"), []byte(anyBytes.Draw(t, "payload"))
		p.ID, p.Dup = rapid.Uint16Min(1).Draw(t, "ID"), p.QoS > 0 && rapid.Bool().Draw(t, "dup")
		must(t, m.Parse(whole(t, v, encode(v, p))))
		must(t, m.Refusal)
		wantValid(t, &m)
		wantEqual(t, "the packet", string(deliver(t, peer(v), deliveryOf(&m, subjectOf(t, string(m.Topic))), m.Payload)), string(encode(v, p)))
	})
}

// wantValid checks that a native message can have what the properties have become.
func wantValid(t rapid.TB, m *mqtt.Publish) {
	t.Helper()
	var all []string
	for key, value := range m.Headers.All() {
		all = append(all, string(key), string(value))
	}
	wantEqual(t, "the headers", string(m.Headers), string(headers(t, all...)))
	if len(m.Reply) > 0 {
		must(t, codec.CheckSubject(m.Reply.Subject()))
	}
	must(t, codec.CheckRange("the TTL in seconds", int(m.TTL/time.Second), 0, int(codec.MaxTTL/time.Second)))
}

func TestAnyHeadersAreValidProperties(t *testing.T) {
	keys := rapid.OneOf(rapid.SampledFrom(specialNames), anyBytes.Filter(func(key string) bool { return key != "" }))
	values := rapid.OneOf(anyBytes, rapid.SampledFrom([]string{"0", "1", "\x00\x00", "\x00\x01\xC3\xA9", "\xFF\xFF"}))
	rapid.Check(t, func(t *rapid.T) {
		var all []string
		for _, key := range rapid.SliceOfN(keys, 0, 8).Draw(t, "keys") {
			all = append(all, key, values.Draw(t, "value"))
		}
		d := &mqtt.Delivery{Subject: []byte("a"), Reply: []byte(rapid.OneOf(rapid.Just(""), subjects).Draw(t, "reply")), Headers: headers(t, all...)}
		wantEqual(t, "how many arrive", countProperties(deliveryOf(parsePublish(t, mqtt.V5, deliver(t, peer(mqtt.V5), d, nil)), "a")), countProperties(d))
	})
}

// countProperties counts the reply subject, and the headers that are not the broker's own.
func countProperties(d *mqtt.Delivery) int {
	count := min(len(d.Reply), 1)
	for key := range d.Headers.All() {
		if string(key) != mqtt.SessionHeader {
			count++
		}
	}
	return count
}
