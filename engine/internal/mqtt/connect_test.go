package mqtt_test

import (
	"math"
	"testing"
	"time"

	"github.com/gannetmq/gannet/engine/internal/mqtt"
	wire "github.com/gannetmq/gannet/fuzz/rig/mqtttest"
)

var fullConnect = wire.Packet{
	Type: wire.Connect, ClientID: "c", User: "u", Password: "\x00\xFF", Keepalive: math.MaxUint16,
	Properties: wire.Properties{
		wire.SessionExpiry.Number(60), wire.ReceiveMaximum.Number(5), wire.MaximumPacketSize.Number(1000), wire.TopicAliasMaximum.Number(math.MaxUint16),
		wire.RequestProblemInfo.Number(0), wire.RequestResponseInfo.Number(1), wire.User("k", "v"),
	},
	Will: &wire.Packet{
		Topic: "w", Payload: []byte("\x00gone"), QoS: 2, Retain: true,
		Properties: wire.Properties{wire.User("k", "v"), wire.WillDelay.Number(3), wire.MessageExpiry.Number(4)},
	},
}

func TestWhatAConnectSays(t *testing.T) {
	will := func(properties ...wire.Property) []byte {
		return v5(wire.Packet{Type: wire.Publish, ID: 1, Topic: "w", Payload: []byte("\x00gone"), QoS: 2, Retain: true, Properties: properties})
	}
	plain := func(v mqtt.Version) mqtt.Peer {
		return mqtt.Peer{Version: v, ReceiveMaximum: math.MaxUint16, MaxPacketBytes: math.MaxUint32}
	}
	const keepalive = math.MaxUint16 * time.Second
	for name, test := range map[string]struct {
		stream []byte
		want   mqtt.Connect
	}{
		"the least in 3.1.1": {v311(connect()), mqtt.Connect{Peer: plain(mqtt.V311), CleanStart: true}},
		"the least in 5":     {v5(wire.Packet{Type: wire.Connect}), mqtt.Connect{Peer: plain(mqtt.V5)}},
		"a password alone":   {v5(wire.Packet{Type: wire.Connect, Password: "p"}), mqtt.Connect{Peer: plain(mqtt.V5), Password: "p"}},
		"a will at QoS 0":    {v311(withWill(publish("w"))), mqtt.Connect{Peer: plain(mqtt.V311), CleanStart: true, Will: v5(publish("w"))}},
		"all in 3.1.1": {v311(fullConnect), mqtt.Connect{
			Peer: plain(mqtt.V311), ClientID: "c", User: "u", Password: "\x00\xFF", Keepalive: keepalive, Expiry: mqtt.Never, Will: will(),
		}},
		"all in 5": {v5(fullConnect), mqtt.Connect{
			Peer:     mqtt.Peer{Version: mqtt.V5, Terse: true, ReceiveMaximum: 5, Aliases: mqtt.MaxAliases, MaxPacketBytes: 1000},
			ClientID: "c", User: "u", Password: "\x00\xFF", Keepalive: keepalive, Expiry: time.Minute,
			Will: will(wire.User("k", "v"), wire.MessageExpiry.Number(4)), WillDelay: 3 * time.Second,
		}},
	} {
		c, err := mqtt.ParseConnect(whole(t, 0, test.stream))
		must(t, err)
		clear(test.stream)
		wantEqual(t, name, *c, test.want)
	}
}

func TestAnotherProtocolIsAnsweredInTheNearestVersion(t *testing.T) {
	for start, want := range map[string]struct {
		version mqtt.Version
		reason  mqtt.Reason
	}{
		"\x00\x06MQIsdp\x03": {mqtt.V311, mqtt.UnsupportedVersion},
		"\x00\x06MQIsdp\x04": {mqtt.V311, mqtt.UnsupportedVersion},
		"\x00\x04MQTT\x03":   {mqtt.V311, mqtt.UnsupportedVersion},
		"\x00\x04MQTT\x06":   {mqtt.V5, mqtt.UnsupportedVersion},
		"\x00\x04MQTT\x05":   {mqtt.V5, mqtt.Malformed},
		"\x00\x04MQTT":       {0, mqtt.ProtocolError},
		"\x00\x04mqtt\x04":   {0, mqtt.ProtocolError},
	} {
		c, err := mqtt.ParseConnect(whole(t, 0, frame(0x10, start)))
		if c.Version != want.version || reasonOf(t, err) != want.reason {
			t.Errorf("%q: version %d, %v", start, c.Version, err)
		}
	}
}
