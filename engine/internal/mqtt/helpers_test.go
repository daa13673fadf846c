package mqtt_test

import (
	"errors"
	"fmt"
	"math"
	"strings"

	"pgregory.net/rapid"

	"github.com/gannetmq/gannet/codec"
	"github.com/gannetmq/gannet/engine/internal/mqtt"
	wire "github.com/gannetmq/gannet/fuzz/rig/mqtttest"
)

// The packets of these tests come from wire, an encoder that shares nothing with this package.

var versions = []mqtt.Version{mqtt.V311, mqtt.V5}

func encode(v mqtt.Version, p wire.Packet) []byte { return p.Encode(wire.Version(v)) }

func v5(p wire.Packet) []byte   { return encode(mqtt.V5, p) }
func v311(p wire.Packet) []byte { return encode(mqtt.V311, p) }

func frame(first byte, fields string) []byte { return wire.Frame(first, []byte(fields)) }

func peer(v mqtt.Version) *mqtt.Peer { return &mqtt.Peer{Version: v, MaxPacketBytes: math.MaxUint32} }

func publish(topic string, properties ...wire.Property) wire.Packet {
	return wire.Packet{Type: wire.Publish, Topic: topic, Properties: properties}
}

func subscribe(filter string, properties ...wire.Property) wire.Packet {
	return wire.Packet{Type: wire.Subscribe, ID: 1, Filters: []wire.Filter{{Topic: filter}}, Properties: properties}
}

func connect(properties ...wire.Property) wire.Packet {
	return wire.Packet{Type: wire.Connect, Clean: true, Properties: properties}
}

func must(t rapid.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// wantEqual compares as printed, so that nil is the same as empty.
func wantEqual[T any](t rapid.TB, what string, got, want T) {
	t.Helper()
	if got, want := fmt.Sprintf("%+v", got), fmt.Sprintf("%+v", want); got != want {
		t.Fatalf("%s:\n got %.400q\nwant %.400q", what, got, want)
	}
}

// reasonOf returns Success for nil.
func reasonOf(t rapid.TB, err error) mqtt.Reason {
	t.Helper()
	if err == nil {
		return mqtt.Success
	}
	failure, ok := errors.AsType[*mqtt.Error](err)
	if !ok || failure.Reason < mqtt.Unspecified || failure.Cause == "" {
		t.Fatalf("the error %q lacks a reason code or a cause", err)
	}
	return failure.Reason
}

// whole reads a stream that is one packet.
func whole(t rapid.TB, v mqtt.Version, stream []byte) *mqtt.Packet {
	t.Helper()
	p := &mqtt.Packet{Version: v}
	size, err := p.Next(stream)
	if must(t, err); size != len(stream) || p.Missing != 0 {
		t.Fatalf("a packet of %d bytes is taken for one of %d, and %d more", len(stream), size, p.Missing)
	}
	return p
}

func parsePublish(t rapid.TB, v mqtt.Version, stream []byte) *mqtt.Publish {
	t.Helper()
	m := new(mqtt.Publish)
	must(t, m.Parse(whole(t, v, stream)))
	return m
}

func parseFilter(t rapid.TB, text string) mqtt.Filter {
	t.Helper()
	_, requests, err := mqtt.ParseRequests(whole(t, mqtt.V5, v5(subscribe(text))))
	must(t, err)
	return requests[0].Filter
}

// deliver returns the whole PUBLISH.
func deliver(t rapid.TB, to *mqtt.Peer, d *mqtt.Delivery, payload []byte) []byte {
	t.Helper()
	const before = "before"
	head, fits := to.AppendHead([]byte(before), d)
	if !fits || !strings.HasPrefix(string(head), before) {
		t.Fatalf("the head does not fit, or has changed what was before it: %.80q", head)
	}
	return append(d.AppendPublish(nil, head[len(before):], len(payload)), payload...)
}

// headers takes keys and values in turn.
func headers(t rapid.TB, texts ...string) (h codec.Headers) {
	t.Helper()
	for ; len(texts) > 0; texts = texts[2:] {
		var err error
		h, err = h.Add(texts[0], texts[1])
		must(t, err)
	}
	return h
}

func address(subject string) codec.Address { return codec.AppendSubject(nil, subject) }

// joined draws up to some pieces, and strings them together.
func joined(most int, separator string, piece *rapid.Generator[string]) *rapid.Generator[string] {
	return rapid.Map(rapid.SliceOfN(piece, 0, most), func(pieces []string) string { return strings.Join(pieces, separator) })
}

var (
	// letters is what a level of a topic may hold, with a lean to what a subject spells otherwise.
	letters = rapid.OneOf(
		rapid.SampledFrom([]string{"a", "Z", "0", "_", "-", ".", "%", "%2E", "2F", " ", "$", "*", ">", "é", "\uFFFD", "\uFEFF", "\U0010FFFD"}),
		rapid.StringMatching(`[ -"$-*,-.0-~\x{A0}-\x{D7FF}]`),
	)
	levels = joined(4, "", letters)
	topics = joined(5, "/", levels).Filter(func(topic string) bool { return topic != "" && len(topic) <= codec.MaxSubjectBytes/3 })
	texts  = joined(3, "", rapid.OneOf(letters, rapid.SampledFrom([]string{"/", "+", "#"})))
	// anyBytes has what no MQTT string may hold, too.
	anyBytes = joined(4, "", rapid.OneOf(
		texts, rapid.SampledFrom([]string{"\x00", "\n", "\x7F", "\u0085", "\uFDD0", "\uFFFF", "\U0001FFFE", "\xED\xA0\x80", "\xC0\x80", "\xC3"}),
		rapid.Map(rapid.Byte(), func(b byte) string { return string([]byte{b}) }),
	))
	subjects = rapid.Map(rapid.SliceOfN(rapid.Map(anyBytes, spellLevel), 1, 4), func(all []string) string { return strings.Join(all, ".") }).
			Filter(func(subject string) bool { return len(subject) <= codec.MaxSubjectBytes })
)

// spellLevel is the one way in which a subject spells some bytes.
func spellLevel(level string) string {
	if level == "" {
		return "%"
	}
	var spelled strings.Builder
	for i, r := range level {
		if c := string(r); strings.HasPrefix(level[i:], c) && c != "%" && codec.CheckSubject(c) == nil {
			spelled.WriteString(c)
		} else {
			fmt.Fprintf(&spelled, "%%%02X", level[i])
		}
	}
	return spelled.String()
}
