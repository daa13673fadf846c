package mqtt_test

import (
	"bytes"
	"math"
	"slices"
	"testing"
	"unicode/utf8"

	"github.com/gannetmq/gannet/codec"
	"github.com/gannetmq/gannet/engine/internal/mqtt"
	wire "github.com/gannetmq/gannet/fuzz/rig/mqtttest"
)

func versionOf(isV5 bool) mqtt.Version {
	if isV5 {
		return mqtt.V5
	}
	return mqtt.V311
}

var fullPublish = wire.Packet{
	Type: wire.Publish, Topic: "a/é b", QoS: 1, ID: 2, Retain: true, Payload: []byte("payload"),
	Properties: wire.Properties{
		wire.TopicAlias.Number(1), wire.MessageExpiry.Number(9), wire.ResponseTopic.Text("r/s"), wire.PayloadFormat.Number(1), wire.ContentType.Text("t"),
		wire.CorrelationData.Text("\x00"), wire.User("gannet-priority", "9"), wire.User("gannet-qos", "0"), wire.User("", "v"),
	},
}

// FuzzPacket gives each packet to every parser, whatever its type.
func FuzzPacket(f *testing.F) {
	for _, fault := range faults {
		f.Add(fault.version != mqtt.V311, fault.packet)
	}
	for _, p := range []wire.Packet{
		fullConnect, fullPublish, subscribe("$share/g/+/a.b/#", wire.SubscriptionID.Number(300)), {Type: wire.Unsubscribe, ID: 1, Filters: []wire.Filter{{Topic: "/"}}},
		{Type: wire.Pubrec, ID: 1, Code: 0x80, Properties: because("why")}, {Type: wire.Disconnect, Code: 4, Properties: because("why")}, {Type: wire.Pingreq},
	} {
		f.Add(true, v5(p))
		f.Add(false, v311(p))
	}
	large := fullPublish
	large.Payload = make([]byte, 20_000)
	f.Add(true, v5(large)[:200])
	f.Fuzz(func(t *testing.T, isV5 bool, stream []byte) {
		if len(stream) == 0 {
			return
		}
		original, p := bytes.Clone(stream), &mqtt.Packet{Version: versionOf(isV5)}
		if mqtt.StartsWithConnect(stream) && bytes.HasPrefix(stream[2:], []byte("\x01GNET")) {
			t.Fatal("a native HELLO is taken for CONNECT")
		}
		size, err := p.Next(stream)
		if reasonOf(t, err) != mqtt.Success {
			return
		}
		if size < 2 || size > len(stream) && size > mqtt.MaxStartBytes+mqtt.MaxFieldsBytes || size <= len(stream) && p.Missing > 0 && p.Type() != mqtt.TypePublish {
			t.Fatalf("of %d bytes it asks for %d, and misses %d", len(stream), size, p.Missing)
		}
		if size > len(stream) {
			return
		}
		checkPublish(t, p)
		checkConnect(t, p)
		checkRequests(t, p)
		if id, _, err := mqtt.ParseAck(p); reasonOf(t, err) == mqtt.Success && id == 0 {
			t.Fatal("the packet identifier is 0")
		}
		if _, expiry, err := mqtt.ParseDisconnect(p, 0); reasonOf(t, err) == mqtt.Success && expiry != 0 {
			t.Fatal("a session has gained an expiry")
		}
		reasonOf(t, mqtt.CheckPingreq(p))
		if !bytes.Equal(stream, original) {
			t.Fatal("a parser has changed the stream")
		}
	})
}

// checkPublish has a message that is taken delivered, and finds it the same.
func checkPublish(t *testing.T, p *mqtt.Packet) {
	var m mqtt.Publish
	if reasonOf(t, m.Parse(p)) != mqtt.Success || reasonOf(t, m.Refusal) != mqtt.Success {
		return
	}
	wantValid(t, &m)
	if m.Priority == 0 || m.Priority > codec.MaxPriority || m.Grade > codec.MaxQoS || min(m.Priority, m.Grade) < -1 {
		t.Fatalf("priority %d and QoS %d", m.Priority, m.Grade)
	}
	if _, tooLong := mqtt.AppendAddress(nil, m.Topic); reasonOf(t, tooLong) != mqtt.Success {
		return
	}
	subject := ""
	if len(m.Topic) > 0 {
		subject = subjectOf(t, string(m.Topic))
	}
	again := parsePublish(t, p.Version, deliver(t, peer(p.Version), deliveryOf(&m, subject), m.Payload))
	wantEqual(t, "the delivery", deliveryOf(again, string(again.Topic)), deliveryOf(&m, string(m.Topic)))
	wantEqual(t, "the payload", again.Payload, m.Payload)
}

func checkConnect(t *testing.T, p *mqtt.Packet) {
	c, err := mqtt.ParseConnect(p)
	if reasonOf(t, err) != mqtt.Success {
		return
	}
	if !slices.Contains(versions, c.Version) || c.ReceiveMaximum == 0 || c.MaxPacketBytes == 0 || c.Aliases > mqtt.MaxAliases || !utf8.ValidString(c.ClientID+" "+c.User) {
		t.Fatalf("it has taken %+v", c)
	}
	if c.Will != nil {
		wantValid(t, parsePublish(t, mqtt.V5, c.Will))
	}
}

func checkRequests(t *testing.T, p *mqtt.Packet) {
	_, requests, err := mqtt.ParseRequests(p)
	if reasonOf(t, err) != mqtt.Success {
		return
	}
	for _, r := range requests {
		for _, pattern := range r.Patterns() {
			must(t, codec.CheckPattern(pattern))
		}
		wantEqual(t, "the filter", string(parseFilter(t, r.String())), string(r.Filter))
	}
}

const nativeStart = "start"

// FuzzRepeats compares the fast path for publishers with Parse.
func FuzzRepeats(f *testing.F) {
	for _, isV5 := range []bool{false, true} {
		var stream []byte
		p := publish("a/b", wire.User("k", "v"))
		for _, size := range []int{1, 0, 114, 115, 116, 122, 123, 300, 16_384, 1} {
			p.Payload = bytes.Repeat([]byte{byte(size)}, size)
			stream = append(stream, encode(versionOf(isV5), p)...)
		}
		for _, limits := range [][2]uint16{{math.MaxUint16, math.MaxUint16}, {115, 1000}, {1000, 135}, {1000, 136}} {
			f.Add(isV5, stream, limits[0], limits[1])
		}
		short := encode(versionOf(isV5), publish("a"))
		for _, odd := range [][]byte{
			short[:len(short)-1], encode(versionOf(isV5), publish("b")), frame(0x31, string(short[2:])), frame(0x30, "\x00"), append([]byte{0x30, 0x80 | short[1], 0}, short[2:]...),
		} {
			f.Add(isV5, slices.Concat(short, short, odd), uint16(9), uint16(999))
		}
	}
	f.Fuzz(func(t *testing.T, isV5 bool, stream []byte, maxPayload, room uint16) {
		next := func(stream []byte) (m *mqtt.Publish, size int) {
			if p := (&mqtt.Packet{Version: versionOf(isV5)}); len(stream) > 0 {
				size, err := p.Next(stream)
				if m = new(mqtt.Publish); err == nil && size <= len(stream) && p.Missing == 0 && p.Type() == mqtt.TypePublish && m.Parse(p) == nil {
					return m, size
				}
			}
			return nil, 0
		}
		first, firstSize := next(stream)
		if first == nil {
			return
		}
		head := stream[1+lengthBytes(stream) : firstSize-len(first.Payload)]
		var (
			want                  []byte
			taken, count, largest int
		)
		for rest := stream; ; count++ {
			m, size := next(rest)
			if m == nil || size-1-lengthBytes(rest) >= 1<<14 || len(m.Payload) > int(maxPayload) || !bytes.Equal(rest[:size], wire.Frame(stream[0], head, m.Payload)) {
				break
			}
			longer := codec.AppendWithHead(want, []byte(nativeStart), m.Payload)
			if len(longer) > int(room) {
				break
			}
			want, taken, largest, rest = longer, taken+size, max(largest, len(m.Payload)), rest[size:]
		}
		got, gotTaken, gotCount, gotLargest := first.Repeats(make([]byte, 0, room), stream, []byte(nativeStart), int(maxPayload))
		wantEqual(t, "taken, count and largest", [3]int{gotTaken, gotCount, gotLargest}, [3]int{taken, count, largest})
		wantEqual(t, "the frames", string(got), string(want))
	})
}

// lengthBytes returns the width of a whole packet's length.
func lengthBytes(packet []byte) int {
	return 1 + slices.IndexFunc(packet[1:], func(b byte) bool { return b < 0x80 })
}

// FuzzAppendRepeats compares the fast path for subscribers with the packets that it stands for. Each
// byte of sizes is a frame: 0 is a short one and 1 a long one with another start.
func FuzzAppendRepeats(f *testing.F) {
	for _, sizes := range []string{"", "\x02\x03\x3C\x3D\x3E\x3F\x40\xFF\x02", "\x09\x09\x00\x09", "\x09\x01\x09"} {
		f.Add(true, false, []byte(sizes), uint32(math.MaxUint32), uint16(math.MaxUint16))
		f.Add(false, true, []byte(sizes), uint32(130), uint16(math.MaxUint16))
		f.Add(true, true, []byte(sizes), uint32(1000), uint16(20))
	}
	f.Fuzz(func(t *testing.T, isV5, retain bool, sizes []byte, maxPacketBytes uint32, room uint16) {
		to, d := &mqtt.Peer{Version: versionOf(isV5), MaxPacketBytes: maxPacketBytes}, &mqtt.Delivery{Flags: mqtt.Flags{Retain: retain}, Subject: []byte("a.b")}
		var frames, packets [][]byte
		for _, size := range sizes {
			start, payload := nativeStart, bytes.Repeat([]byte{size}, 2*int(size))
			packet := deliver(t, to, d, payload)
			if size < 2 {
				start, packet = "other"[:5*size], nil
			}
			frames, packets = append(frames, codec.AppendWithHead(nil, []byte(start), payload)), append(packets, packet)
		}
		head, _ := to.AppendHead(nil, d)
		got, taken, count := to.AppendRepeats(nil, slices.Concat(frames...), []byte(nativeStart), d.Flags, head, int(room))
		wantEqual(t, "the packets", string(got), string(slices.Concat(packets[:count]...)))
		wantEqual(t, "taken", taken, len(slices.Concat(frames[:count]...)))
		written := 0
		for _, packet := range packets[:count] {
			if packet == nil || uint32(len(packet)) > maxPacketBytes || written >= int(room) {
				t.Fatalf("it has sent a packet of %d bytes after %d", len(packet), written)
			}
			written += len(packet)
		}
		// It may leave what is near the client's maximum to the slow path.
		if rest := packets[count:]; len(rest) > 0 && rest[0] != nil && written < int(room) && uint32(len(rest[0])+mqtt.MaxStartBytes) <= maxPacketBytes {
			t.Fatalf("it has stopped after %d packets", count)
		}
	})
}
