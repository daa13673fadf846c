package mqtt_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/gannetmq/gannet/engine/internal/mqtt"
	wire "github.com/gannetmq/gannet/fuzz/rig/mqtttest"
)

// wantAppended also checks that what the buffer had stays.
func wantAppended(t *testing.T, what string, write func(dst []byte) []byte, want []byte) {
	t.Helper()
	const before = "before"
	wantEqual(t, what, string(write([]byte(before))), before+string(want))
}

func because(cause string) wire.Properties { return wire.Properties{wire.ReasonString.Text(cause)} }

func TestAConnackHasTheBrokersLimits(t *testing.T) {
	limits := wire.Properties{wire.ReceiveMaximum.Number(32768), wire.TopicAliasMaximum.Number(256), wire.MaximumPacketSize.Number(1 << 20)}
	for _, v := range versions {
		for c, more := range map[mqtt.Connack]wire.Properties{
			{MaxPacketBytes: 1 << 20, SessionPresent: true}:                         nil,
			{MaxPacketBytes: 1 << 20, AssignedID: longName, Keepalive: time.Minute}: {wire.AssignedClientID.Text(longName), wire.ServerKeepalive.Number(60)},
		} {
			want := wire.Packet{Type: wire.Connack, SessionPresent: c.SessionPresent, Properties: slices.Concat(limits, more)}
			wantAppended(t, "CONNACK", func(dst []byte) []byte { return peer(v).AppendConnack(dst, &c) }, encode(v, want))
		}
	}
}

func TestARefusalHasACodeThatItsVersionKnows(t *testing.T) {
	const closes = 0
	for reason, codes := range map[mqtt.Reason][2]byte{
		mqtt.UnsupportedVersion: {1, 0x84}, mqtt.BadClientID: {2, 0x85}, mqtt.Busy: {3, 0x89}, mqtt.QuotaExceeded: {3, 0x97},
		mqtt.BadLogin: {4, 0x86}, mqtt.NotAuthorized: {5, 0x87}, mqtt.Malformed: {closes, 0x81}, mqtt.BadTopic: {closes, 0x90},
		mqtt.ShuttingDown: {3, 0x88}, mqtt.TakenOver: {3, 0x88}, mqtt.KeepaliveTimeout: {3, 0x88},
	} {
		want := map[mqtt.Version][]byte{0: nil, mqtt.V311: nil, mqtt.V5: v5(wire.Packet{Type: wire.Connack, Code: codes[1], Properties: because("why")})}
		if codes[0] != closes {
			want[mqtt.V311] = v311(wire.Packet{Type: wire.Connack, Code: codes[0]})
		}
		for v, packet := range want {
			wantAppended(t, "CONNACK", func(dst []byte) []byte { return peer(v).AppendRefusal(dst, mqtt.Error{Reason: reason, Cause: "why"}) }, packet)
		}
	}
}

func TestAnswersThatNeedNoCause(t *testing.T) {
	failure, reasons := mqtt.Error{Reason: mqtt.NotAuthorized, Cause: "why"}, []mqtt.Reason{2, mqtt.NotAuthorized}
	old := peer(mqtt.V311)
	wantAppended(t, "PINGRESP", mqtt.AppendPingresp, frame(0xD0, ""))
	wantAppended(t, "PUBREL", func(dst []byte) []byte { return peer(mqtt.V5).AppendAck(dst, mqtt.TypePubrel, 258, nil) }, frame(0x62, "\x01\x02"))
	wantAppended(t, "PUBCOMP", func(dst []byte) []byte { return old.AppendAck(dst, mqtt.TypePubcomp, 258, &failure) }, frame(0x70, "\x01\x02"))
	wantAppended(t, "SUBACK", func(dst []byte) []byte { return old.AppendOutcomes(dst, mqtt.TypeSuback, 258, reasons, "why") }, frame(0x90, "\x01\x02\x02\x80"))
	wantAppended(t, "UNSUBACK", func(dst []byte) []byte { return old.AppendOutcomes(dst, mqtt.TypeUnsuback, 258, reasons, "why") }, frame(0xB0, "\x01\x02"))
	wantAppended(t, "DISCONNECT", func(dst []byte) []byte { return old.AppendDisconnect(dst, failure) }, nil)
}

func TestACauseIsSentAsTextIfTheClientTakesIt(t *testing.T) {
	const code = mqtt.NotAuthorized
	for of, write := range map[wire.Type]func(to *mqtt.Peer, dst []byte, e mqtt.Error) []byte{
		wire.Connack:    (*mqtt.Peer).AppendRefusal,
		wire.Disconnect: (*mqtt.Peer).AppendDisconnect,
		wire.Pubrec:     func(to *mqtt.Peer, dst []byte, e mqtt.Error) []byte { return to.AppendAck(dst, mqtt.TypePubrec, 7, &e) },
		wire.Suback: func(to *mqtt.Peer, dst []byte, e mqtt.Error) []byte {
			return to.AppendOutcomes(dst, mqtt.TypeSuback, 7, []mqtt.Reason{1, code}, e.Cause)
		},
	} {
		long := strings.Repeat("c", 1023)
		for cause, text := range map[string]string{"why\n\xFF": "why%0A%FF", long[:120]: long[:120], long + "é and more": long + "%C3"} {
			answer := wire.Packet{Type: of, ID: 7, Code: byte(code), Codes: []byte{1, byte(code)}}
			bare := v5(answer)
			answer.Properties = because(text)
			full := v5(answer)
			want := func(what string, to mqtt.Peer, packet []byte) {
				t.Helper()
				to.Version = mqtt.V5
				wantAppended(t, of.String()+what, func(dst []byte) []byte { return write(&to, dst, mqtt.Error{Reason: code, Cause: cause}) }, packet)
			}
			want(" that just fits", mqtt.Peer{MaxPacketBytes: uint32(len(full))}, full)
			want(" that does not", mqtt.Peer{MaxPacketBytes: uint32(len(full) - 1)}, bare)
			if of == wire.Connack || of == wire.Disconnect { // which Request Problem Information does not cover
				bare = full
			}
			want(" for a terse client", mqtt.Peer{MaxPacketBytes: 1 << 20, Terse: true}, bare)
		}
	}
}

func TestADeliveryHasItsAliasAndSubscriptions(t *testing.T) {
	d := &mqtt.Delivery{Flags: mqtt.Flags{QoS: 2, Dup: true}, ID: 258, Alias: 3, SubscriptionIDs: []uint32{1, 1<<28 - 1}}
	want := publish("", wire.TopicAlias.Number(3), wire.SubscriptionID.Number(1), wire.SubscriptionID.Number(1<<28-1))
	want.QoS, want.Dup, want.ID, want.Payload = 2, true, 258, []byte("x")
	wantEqual(t, "the packet", deliver(t, peer(mqtt.V5), d, want.Payload), v5(want))
}

func TestAClientTakesPacketsUpToItsMaximum(t *testing.T) {
	for _, fieldsBytes := range []int{0, 127, 128, 16383, 16384, 1 << 21} {
		size := uint32(len(wire.Frame(0x30, make([]byte, fieldsBytes))))
		if just, less := (mqtt.Peer{MaxPacketBytes: size}), (mqtt.Peer{MaxPacketBytes: size - 1}); !just.Takes(fieldsBytes) || less.Takes(fieldsBytes) {
			t.Errorf("the limit for %d bytes of fields is not at %d", fieldsBytes, size)
		}
	}
}
