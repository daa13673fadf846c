package mqtt_test

import (
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/gannetmq/gannet/engine/internal/mqtt"
	wire "github.com/gannetmq/gannet/fuzz/rig/mqtttest"
)

// check reads and parses a packet as its type asks. Version 0 is before CONNECT.
func check(v mqtt.Version, stream []byte) error {
	p := &mqtt.Packet{Version: v}
	_, err := p.Next(stream)
	if err != nil {
		return err
	}
	switch p.Type() {
	case mqtt.TypeConnect:
		_, err = mqtt.ParseConnect(p)
	case mqtt.TypePublish:
		err = new(mqtt.Publish).Parse(p)
	case mqtt.TypeSubscribe, mqtt.TypeUnsubscribe:
		_, _, err = mqtt.ParseRequests(p)
	case mqtt.TypePingreq:
		err = mqtt.CheckPingreq(p)
	case mqtt.TypeDisconnect:
		_, _, err = mqtt.ParseDisconnect(p, 0)
	default:
		_, _, err = mqtt.ParseAck(p)
	}
	return err
}

func withWill(will wire.Packet) wire.Packet {
	p := connect()
	p.Will = &will
	return p
}

func withOptions(f wire.Filter) wire.Packet {
	return wire.Packet{Type: wire.Subscribe, ID: 1, Filters: []wire.Filter{f}}
}

type fault struct {
	version mqtt.Version
	packet  []byte
	reason  mqtt.Reason
	words   string
}

var faults = []fault{
	{0, v5(publish("a")), mqtt.ProtocolError, "not MQTT's CONNECT"},
	{0, []byte("GET / HTTP/1.1\r\n"), mqtt.ProtocolError, "not MQTT's CONNECT"},
	{0, frame(0x11, "\x00\x04MQTT\x04\x02\x00\x00\x00\x00"), mqtt.ProtocolError, "not MQTT's CONNECT"},
	{0, frame(0x10, "\x00\x04MQTT\x04\x03\x00\x00\x00\x00"), mqtt.Malformed, "flags"},
	{0, frame(0x10, "\x00\x04MQTT\x04\x0A\x00\x00\x00\x00"), mqtt.Malformed, "flags"},
	{0, frame(0x10, "\x00\x04MQTT\x04\x22\x00\x00\x00\x00"), mqtt.Malformed, "flags"},
	{0, frame(0x10, "\x00\x04MQTT\x04\x82\x00\x00\x00\x00"), mqtt.Malformed, "shorter"},
	{0, frame(0x10, "\x00\x04MQTT\x04\x02\x00\x00\x00\x00\x00\x01u"), mqtt.Malformed, "longer"},
	{0, v311(wire.Packet{Type: wire.Connect, Clean: true, Password: "p"}), mqtt.Malformed, "no user name"},
	{0, v311(wire.Packet{Type: wire.Connect}), mqtt.BadClientID, "needs a client ID"},
	{0, v5(wire.Packet{Type: wire.Connect, ClientID: "\x00"}), mqtt.Malformed, "control character"},
	{0, v5(wire.Packet{Type: wire.Connect, User: "\xFF"}), mqtt.Malformed, "not UTF-8"},
	{0, v5(connect(wire.ReceiveMaximum.Number(0))), mqtt.ProtocolError, "of 0"},
	{0, v5(connect(wire.MaximumPacketSize.Number(0))), mqtt.ProtocolError, "of 0"},
	{0, v5(connect(wire.RequestProblemInfo.Number(2))), mqtt.ProtocolError, "0 or 1"},
	{0, v5(connect(wire.RequestResponseInfo.Number(2))), mqtt.ProtocolError, "0 or 1"},
	{0, v5(connect(wire.AuthData.Text("x"))), mqtt.ProtocolError, "no method"},
	{0, v5(connect(wire.AuthMethod.Text("SCRAM-SHA-1"), wire.AuthData.Text("x"))), mqtt.BadAuthentication, "enhanced"},
	{0, v5(withWill(wire.Packet{Topic: "a", QoS: 3})), mqtt.Malformed, "flags"},
	{0, v5(withWill(publish(""))), mqtt.BadTopic, "will"},
	{0, v311(withWill(publish("a/+"))), mqtt.BadTopic, "will"},

	{mqtt.V5, frame(0x00, ""), mqtt.Malformed, "reserved"},
	{mqtt.V311, frame(0x60, "\x00\x01"), mqtt.Malformed, "PUBREL packet cannot start with 0x60"},
	{mqtt.V311, frame(0x80, "\x00\x01\x00\x01a\x00"), mqtt.Malformed, "cannot start"},
	{mqtt.V5, frame(0x42, "\x00\x01"), mqtt.Malformed, "cannot start"},
	{mqtt.V311, []byte("\x30\xFF\xFF\xFF\xFF"), mqtt.Malformed, "too many bytes"},
	{mqtt.V5, []byte("\xC0\x80\x00"), mqtt.Malformed, "too many bytes"},
	{mqtt.V5, []byte("\x82\x81\x80\x10"), mqtt.PacketTooLarge, "262145 bytes"},
	{mqtt.V5, []byte("\x30\x80\x80\x20\x00\x01a\x80\x80\x10"), mqtt.PacketTooLarge, "no payload"},
	{mqtt.V311, frame(0xC0, "\x00"), mqtt.Malformed, "longer"},

	{mqtt.V311, v311(wire.Packet{Type: wire.Publish, Topic: "a", QoS: 3, ID: 1}), mqtt.Malformed, "QoS 3"},
	{mqtt.V5, v5(wire.Packet{Type: wire.Publish, Topic: "a", Dup: true}), mqtt.Malformed, "duplicate"},
	{mqtt.V5, v5(wire.Packet{Type: wire.Publish, Topic: "a", QoS: 1}), mqtt.ProtocolError, "identifier 0"},
	{mqtt.V311, v311(publish("")), mqtt.ProtocolError, "empty"},
	{mqtt.V5, v5(publish("")), mqtt.ProtocolError, "empty"},
	{mqtt.V311, v311(publish("a+")), mqtt.ProtocolError, "wildcard"},
	{mqtt.V5, v5(publish("#", wire.TopicAlias.Number(1))), mqtt.ProtocolError, "wildcard"},
	{mqtt.V5, v5(publish("a", wire.TopicAlias.Number(0))), mqtt.BadAlias, "alias"},
	{mqtt.V5, v5(publish("a", wire.TopicAlias.Number(mqtt.MaxAliases+1))), mqtt.BadAlias, "alias"},
	{mqtt.V5, v5(publish("a", wire.SubscriptionID.Number(1))), mqtt.ProtocolError, "subscription identifier"},
	{mqtt.V5, v5(publish("a", wire.PayloadFormat.Number(2))), mqtt.ProtocolError, "0 or 1"},
	{mqtt.V5, v5(publish("a", wire.ResponseTopic.Text("a/+"))), mqtt.ProtocolError, "response topic"},
	{mqtt.V5, v5(publish("a", wire.ResponseTopic.Text(""))), mqtt.ProtocolError, "response topic"},
	{mqtt.V311, frame(0x30, "\x00\x02a"), mqtt.Malformed, "shorter"},
	{mqtt.V5, frame(0x30, "\x00\x01a"), mqtt.Malformed, "cut short"},
	{mqtt.V5, frame(0x30, "\x00\x01a\x80\x00"), mqtt.Malformed, "too many bytes"},
	{mqtt.V5, frame(0x30, "\x00\x01a\x03\x01\x01"), mqtt.Malformed, "shorter"},
	{mqtt.V5, frame(0x30, "\x00\x01a\x02\x02\x00\x00\x00\x01"), mqtt.Malformed, "shorter"}, // a property that runs into the payload

	{mqtt.V5, v5(wire.Packet{Type: wire.Puback}), mqtt.ProtocolError, "identifier 0"},
	{mqtt.V311, frame(0x40, "\x00\x01\x00"), mqtt.Malformed, "longer"},
	{mqtt.V5, frame(0x40, "\x00\x01\x00\x00\x00"), mqtt.Malformed, "longer"},
	{mqtt.V5, v5(wire.Packet{Type: wire.Pubrec, ID: 1, Code: 0x92}), mqtt.ProtocolError, "reason code"},
	{mqtt.V5, v5(wire.Packet{Type: wire.Pubcomp, ID: 1, Code: 0x80}), mqtt.ProtocolError, "reason code"},
	{mqtt.V311, frame(0xE0, "\x00"), mqtt.Malformed, "longer"},
	{mqtt.V5, v5(wire.Packet{Type: wire.Disconnect, Code: 0x8E}), mqtt.ProtocolError, "reason code"},
	{mqtt.V5, v5(wire.Packet{Type: wire.Disconnect, Properties: wire.Properties{wire.SessionExpiry.Number(1)}}), mqtt.ProtocolError, "had none"},

	{mqtt.V311, v311(wire.Packet{Type: wire.Subscribe, ID: 1}), mqtt.ProtocolError, "no filter"},
	{mqtt.V5, v5(wire.Packet{Type: wire.Unsubscribe, ID: 1}), mqtt.ProtocolError, "no filter"},
	{mqtt.V311, frame(0x82, "\x00\x00\x00\x01a\x00"), mqtt.ProtocolError, "identifier 0"},
	{mqtt.V311, frame(0x82, "\x00\x01\x00\x01a"), mqtt.Malformed, "shorter"},
	{mqtt.V311, v311(withOptions(wire.Filter{Topic: "a", QoS: 3})), mqtt.Malformed, "options"},
	{mqtt.V311, v311(withOptions(wire.Filter{Topic: "a", NoLocal: true})), mqtt.Malformed, "options"},
	{mqtt.V5, v5(withOptions(wire.Filter{Topic: "a", RetainHandling: 4})), mqtt.Malformed, "options"},
	{mqtt.V5, v5(withOptions(wire.Filter{Topic: "a", QoS: 3})), mqtt.ProtocolError, "of 3"},
	{mqtt.V5, v5(withOptions(wire.Filter{Topic: "a", RetainHandling: 3})), mqtt.ProtocolError, "of 3"},
	{mqtt.V5, v5(withOptions(wire.Filter{Topic: "$share/g/a", NoLocal: true})), mqtt.ProtocolError, "No Local"},
	{mqtt.V5, v5(subscribe("a", wire.SubscriptionID.Number(0))), mqtt.ProtocolError, "of 0"},
}

func TestAFaultHasItsReasonAndNamesItsCause(t *testing.T) {
	all := slices.Clone(faults)
	for _, v := range versions {
		for _, text := range []string{"\x00", "a\x1F", "\x7F", "\u0080", "\u009F", "\uFDD0", "\uFDEF", "\uFFFE", "\U0010FFFF", "\xED\xA0\x80", "\xC0\x80", "\xC3"} {
			all = append(all, fault{v, encode(v, publish(text)), mqtt.Malformed, "string"}, fault{v, encode(v, subscribe(text)), mqtt.Malformed, "string"})
			all = append(all, fault{mqtt.V5, v5(publish("a", wire.User("k", text))), mqtt.Malformed, "string"})
		}
		for _, filter := range []string{"", "a#", "#/a", "#/", "##", "a+", "+a", "a/+b/c", "++", "+#", "$share/g", "$share/g/", "$share/g/a#"} {
			all = append(all, fault{v, encode(v, subscribe(filter)), mqtt.ProtocolError, "filter"})
		}
		for _, filter := range []string{"$share/", "$share//a", "$share/+/a", "$share/g#/a"} {
			all = append(all, fault{v, encode(v, subscribe(filter)), mqtt.ProtocolError, "share name"})
		}
	}
	for _, f := range all {
		if err := check(f.version, f.packet); reasonOf(t, err) != f.reason || !strings.Contains(err.Error(), f.words) {
			t.Errorf("%q in version %d: %v, want 0x%02X and %q", f.packet, f.version, err, f.reason, f.words)
		}
	}
}

// The table is that of MQTT 5, section 2.2.2.2, for what a client sends.
func TestEachPropertyHasItsPlacesAndComesOnce(t *testing.T) {
	type ids = []wire.PropertyID
	message := ids{wire.PayloadFormat, wire.MessageExpiry, wire.ContentType, wire.ResponseTopic, wire.CorrelationData}
	packet := func(of wire.Type) func(...wire.Property) wire.Packet {
		return func(all ...wire.Property) wire.Packet {
			return wire.Packet{Type: of, ID: 1, Topic: "a", Filters: []wire.Filter{{Topic: "a"}}, Properties: all}
		}
	}
	for name, place := range map[string]struct {
		with func(...wire.Property) wire.Packet
		may  ids
	}{
		"CONNECT": {connect, ids{
			wire.SessionExpiry, wire.AuthMethod, wire.AuthData, wire.RequestProblemInfo, wire.RequestResponseInfo, wire.ReceiveMaximum, wire.TopicAliasMaximum, wire.MaximumPacketSize,
		}},
		"a will":      {func(all ...wire.Property) wire.Packet { return withWill(publish("a", all...)) }, append(ids{wire.WillDelay}, message...)},
		"PUBLISH":     {packet(wire.Publish), append(ids{wire.TopicAlias, wire.SubscriptionID}, message...)},
		"PUBACK":      {packet(wire.Puback), ids{wire.ReasonString}},
		"PUBREL":      {packet(wire.Pubrel), ids{wire.ReasonString}},
		"SUBSCRIBE":   {packet(wire.Subscribe), ids{wire.SubscriptionID}},
		"UNSUBSCRIBE": {packet(wire.Unsubscribe), nil},
		"DISCONNECT":  {packet(wire.Disconnect), ids{wire.SessionExpiry, wire.ReasonString, wire.ServerReference}},
	} {
		for id := range math.MaxUint8 + 1 {
			p, want := wire.Property{ID: wire.PropertyID(id), Number: 1, Text: "t"}, mqtt.Malformed
			if p.ID == wire.UserProperty {
				want = mqtt.Success
			} else if slices.Contains(place.may, p.ID) {
				want = mqtt.ProtocolError
			}
			once, twice := reasonOf(t, check(mqtt.V5, v5(place.with(p)))), reasonOf(t, check(mqtt.V5, v5(place.with(p, p))))
			if twice != want || (once == mqtt.Malformed) != (want == mqtt.Malformed) {
				t.Errorf("property 0x%02X in %s: 0x%02X once, and 0x%02X twice", id, name, once, twice)
			}
		}
	}
}

func TestNextWaitsForAllButALargePayload(t *testing.T) {
	for _, v := range versions {
		for payloadBytes, streams := range map[int]bool{0: false, 200: false, 7000: false, 9000: true, 20_000: true} {
			sent := publish("a/b", wire.User("k", strings.Repeat("v", 200)))
			sent.QoS, sent.ID, sent.Payload = 1, 7, make([]byte, payloadBytes)
			packet := encode(v, sent)
			stream, enough := append(slices.Clone(packet), 0xC0, 0), len(packet)
			if streams {
				enough -= payloadBytes
			}
			var m mqtt.Publish
			for have := 1; have <= len(stream); have++ {
				p := &mqtt.Packet{Version: v}
				size, err := p.Next(stream[:have])
				if must(t, err); have < enough {
					if size <= have || size > enough {
						t.Fatalf("with %d bytes it waits for %d, and %d are enough", have, size, enough)
					}
					continue
				}
				if must(t, m.Parse(p)); size != min(have, len(packet)) || size+p.Missing != len(packet) || len(m.Payload)+p.Missing != payloadBytes || m.ID != 7 {
					t.Fatalf("with %d bytes of %d it takes %d, has %d of the payload and misses %d", have, len(packet), size, len(m.Payload), p.Missing)
				}
			}
		}
	}
}

func TestTheLengthsThatAreJustAllowed(t *testing.T) {
	p := &mqtt.Packet{Version: mqtt.V311}
	for start, want := range map[string][2]int{
		"\xC0\x80\x00":                  {3, 0}, // MQTT 3.1.1 does not ask for the shortest form
		"\x82\x80\x80\x10":              {4 + mqtt.MaxFieldsBytes, mqtt.MaxFieldsBytes},
		"\x30\xFF\xFF\xFF\x7F\x00\x01a": {8, 1<<28 - 4},
	} {
		size, err := p.Next([]byte(start))
		must(t, err)
		wantEqual(t, "the size and what is missing", [2]int{size, p.Missing}, want)
	}
}

func TestAcknowledgementsInEachForm(t *testing.T) {
	for _, test := range []struct {
		version mqtt.Version
		packet  []byte
		reason  mqtt.Reason
	}{
		{mqtt.V311, frame(0x40, "\x01\x02"), mqtt.Success},
		{mqtt.V5, frame(0x70, "\x01\x02"), mqtt.Success},
		{mqtt.V5, frame(0x50, "\x01\x02\x97"), mqtt.QuotaExceeded},
		{mqtt.V5, frame(0x62, "\x01\x02\x92\x00"), mqtt.UnknownPacketID},
		{mqtt.V5, frame(0x40, "\x01\x02\x80\x04\x1F\x00\x01r"), mqtt.Unspecified},
	} {
		id, reason, err := mqtt.ParseAck(whole(t, test.version, test.packet))
		if err != nil || id != 0x0102 || reason != test.reason {
			t.Errorf("%q: ID %d, reason 0x%02X, %v", test.packet, id, reason, err)
		}
	}
}

func TestADisconnectMayChangeTheExpiry(t *testing.T) {
	for fields, want := range map[string]struct {
		reason mqtt.Reason
		expiry time.Duration
	}{
		"":                             {0, time.Minute},
		"\x04":                         {4, time.Minute},
		"\x80\x00":                     {0x80, time.Minute},
		"\x00\x05\x11\x00\x00\x00\x00": {0, 0},
		"\x00\x05\x11\xFF\xFF\xFF\xFF": {0, mqtt.Never},
	} {
		reason, expiry, err := mqtt.ParseDisconnect(whole(t, mqtt.V5, frame(0xE0, fields)), time.Minute)
		if err != nil || reason != want.reason || expiry != want.expiry {
			t.Errorf("%q: reason 0x%02X, expiry %v, %v", fields, reason, expiry, err)
		}
	}
}

func TestEachFilterHasItsOptions(t *testing.T) {
	const highestID = 1<<28 - 1
	sent := subscribe("", wire.User("k", "v"), wire.SubscriptionID.Number(highestID))
	sent.ID, sent.Filters = 9, []wire.Filter{
		{Topic: "a", QoS: 2}, {Topic: "b/#", NoLocal: true, RetainHandling: 1}, {Topic: "$share/g/c", QoS: 1, RetainAsPublished: true, RetainHandling: 2},
	}
	stream := v5(sent)
	id, requests, err := mqtt.ParseRequests(whole(t, mqtt.V5, stream))
	must(t, err)
	clear(stream)
	wantEqual(t, "the ID and the count", [2]int{int(id), len(requests)}, [2]int{9, 3})
	for i, want := range sent.Filters {
		o := requests[i].Options
		wantEqual(t, "the filter", wire.Filter{Topic: requests[i].String(), QoS: o.QoS(), NoLocal: o.NoLocal(), RetainAsPublished: o.RetainAsPublished(), RetainHandling: want.RetainHandling}, want)
		wantEqual(t, "retained values, if new and if not", [2]bool{o.WantsRetained(true), o.WantsRetained(false)}, [2]bool{want.RetainHandling < 2, want.RetainHandling == 0})
		wantEqual(t, "the identifier", o.ID(), highestID)
		wantEqual(t, "at most QoS 1", o.AtMost(1), o-mqtt.Options(want.QoS/2))
	}

	sent.Type = wire.Unsubscribe
	_, unwanted, err := mqtt.ParseRequests(whole(t, mqtt.V311, v311(sent)))
	must(t, err)
	wantEqual(t, "an UNSUBSCRIBE", unwanted, []mqtt.Request{{Filter: requests[0].Filter}, {Filter: requests[1].Filter}, {Filter: requests[2].Filter}})
}
