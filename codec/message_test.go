package codec_test

import (
	"bytes"
	"math"
	"reflect"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/gannetmq/gannet/codec"
)

// optional draws a value, or half of the time leaves it out.
func optional[T any](t *rapid.T, label string, values *rapid.Generator[T]) (value T) {
	if rapid.Bool().Draw(t, "has "+label) {
		value = values.Draw(t, label)
	}
	return value
}

func drawMessage(t *rapid.T) (m message) {
	addresses := rapid.SampledFrom([]codec.Address{subject("a"), subject("md.AAPL"), codec.AppendChannel(nil, 7)})
	m.Address, m.Original = addresses.Draw(t, "address"), optional(t, "original", addresses)
	m.Class, m.Any = codec.Class(rapid.Byte().Draw(t, "class")), rapid.Bool().Draw(t, "any")
	m.Hold, m.Key, m.Notify = rapid.Bool().Draw(t, "hold"), optional(t, "key", rapid.SliceOfN(rapid.Byte(), 1, 255)), optional(t, "notify", rapid.SliceOfN(rapid.Byte(), 1, 9))
	m.Retain, m.Assurance = rapid.Bool().Draw(t, "retain"), codec.Assurance(rapid.IntRange(0, int(codec.ExactlyOnce)).Draw(t, "assurance"))
	m.TTL = time.Duration(optional(t, "ttl", rapid.Int64Range(1, codec.MaxTTL.Milliseconds()))) * time.Millisecond
	m.Token, m.Cost = optional(t, "token", rapid.Uint32()), optional(t, "cost", rapid.Uint32())
	m.Reply = optional(t, "reply", rapid.SliceOfN(rapid.Byte(), 1, 9))
	m.AlsoBytes, m.HeaderBytes = optional(t, "also", rapid.IntRange(1, 300)), optional(t, "headers", rapid.IntRange(1, 300))
	if m.Compression = codec.Compression(rapid.IntRange(0, 2).Draw(t, "compression")); m.Compression != codec.Uncompressed {
		m.PlainBytes = rapid.IntRange(0, codec.MaxPayloadBytes).Draw(t, "plain")
	}
	if m.Split = rapid.Bool().Draw(t, "split"); m.Split {
		m.Stream, m.BodyBytes = rapid.Uint32().Draw(t, "stream"), m.PayloadOffset()+rapid.IntRange(1, codec.MaxPayloadBytes).Draw(t, "size")
	} else {
		m.body = strings.Repeat("p", m.PayloadOffset()) + rapid.String().Draw(t, "payload")
		m.BodyBytes = len(m.body)
	}
	return m
}

func TestMessagesRoundTripAndCanBeRewrittenInPlace(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		want := drawMessage(t)
		frame := codec.First(want.Append([]byte("before"))[len("before"):])
		if rapid.Bool().Draw(t, "set TTL") {
			if codec.SetTTLs(frame, time.Minute); want.TTL != 0 { // one that has none stays as it is
				want.TTL = time.Minute
			}
		}
		if want.Split && rapid.Bool().Draw(t, "set stream") {
			want.Stream++
			codec.SetStream(frame, want.Stream)
		}
		if got, err := parseMessage(frame); err != nil || !reflect.DeepEqual(got, want) {
			t.Fatalf("got %+v, %v\nwant %+v", got, err, want)
		}
	})
}

func TestTheLargestEnvelopeLeavesRoomForTheLargestPacket(t *testing.T) {
	longest := strings.Repeat("s", codec.MaxSubjectBytes)
	e := codec.Envelope{
		Address: subject(longest), Class: codec.DefaultClass, Any: true, Split: true, Compression: codec.Zstd,
		TTL: codec.MaxTTL, Token: 1, Cost: 1, Reply: []byte(longest), AlsoBytes: 1, HeaderBytes: 1, BodyBytes: 2,
		Key: make([]byte, codec.MaxNameBytes), Notify: []byte(longest), Assurance: codec.ExactlyOnce,
	}
	if size := len(e.Append(nil)) + codec.MaxPacketBytes; size > codec.MaxFrameBytes {
		t.Errorf("they take %d bytes", size)
	}
	e.Original, e.Key, e.Notify = subject(longest), nil, nil
	if size := len(e.Append(nil)) + codec.MaxPacketBytes; size > codec.MaxFrameBytes {
		t.Errorf("with an original address they take %d bytes", size)
	}
}

func TestATTLIsRoundedUpToMilliseconds(t *testing.T) {
	got, err := parseMessage(message{Envelope: codec.Envelope{Address: subject("a"), TTL: time.Nanosecond}}.Append(nil))
	wantError(t, err, "")
	wantEqual(t, got.TTL, time.Millisecond)
}

func TestAHugeTTLDoesNotWrapIntoRange(t *testing.T) {
	// 1<<58 milliseconds are 0 nanoseconds in 64 bits.
	got, err := parseMessage(framed(codec.TypeMessage|4, 0x31, 1, 'a', 1, 0, 0, 0, 0, 0, 0, 0, 4))
	wantError(t, err, "")
	wantCode(t, got.Check(1), codec.CodeOutOfRange)
}

func TestParseRejectsBadShapes(t *testing.T) {
	const (
		unknown = "a MESSAGE frame has an assurance that version 1 lacks"
		parts   = "a message's body is shorter than its parts"
		length  = "the length of a MESSAGE frame does not fit its fields"
	)
	for name, test := range map[string]struct {
		frame codec.Frame
		want  string
	}{
		"assurance 0":          {framed(0xC0, 0xB1, 1, 'a', 0), unknown},
		"assurance 4":          {framed(0xC0, 0xB1, 1, 'a', 4), unknown},
		"no assurance":         {framed(0xC0, 0xB1, 1, 'a'), unknown},
		"no original":          {framed(0x90, 0x31, 1, 'a'), length},
		"key without notify":   {framed(0x84, 0xB1, 1, 'a', 0x80, 1, 'k'), length},
		"no address":           {framed(0x80, 0x31), length},
		"short subject":        {framed(0x80, 0x31, 2, 'a'), length},
		"short channel":        {framed(0x80, 0x31, 0, 1, 2, 3), length},
		"short option":         {framed(0x84, 0x31, 1, 'a', 0x02, 1), length},
		"headers past the end": {framed(0x84, 0x31, 1, 'a', 0x20, 2, 0, 'x'), parts},
		"split and empty":      {framed(0x82, 0x31, 1, 'a', 1, 0, 0, 0, 0, 0, 0, 0), parts},
		"split with a body":    {framed(0x82, 0x31, 1, 'a', 1, 0, 0, 0, 1, 0, 0, 0, 'x'), length},
	} {
		t.Run(name, func(t *testing.T) {
			_, err := parseMessage(test.frame)
			wantError(t, err, "malformed frame: "+test.want)
		})
	}
}

func TestCheckNamesWhatIsNotAllowed(t *testing.T) {
	const ok, persistent = codec.DefaultClass, codec.Class(0xB1)
	for want, e := range map[string]codec.Envelope{
		"": {Class: ok, TTL: codec.MaxTTL, BodyBytes: 110, AlsoBytes: 4, HeaderBytes: 6, PlainBytes: 100},
		"out of range: the priority is 0, and must be 1 to 15":                                     {Class: 0x30},
		"out of range: the TTL is 87601h0m0s, and must be 0s to 87600h0m0s":                        {Class: ok, TTL: codec.MaxTTL + time.Hour},
		"too large: the payload has 101 bytes, and must have 0 to 100":                             {Class: ok, BodyBytes: 101},
		"too large: the payload has 102 bytes, and must have 0 to 100":                             {Class: ok, Compression: codec.S2, PlainBytes: 102},
		"not supported: there is no delivery mode 3":                                               {Class: 0xF1},
		"out of range: a persistent message is confirmed by its sequence number, and has no token": {Class: persistent, Token: 1},
		"not supported: a channel carries no persistent messages; use a subject":                   {Class: persistent, Address: codec.AppendChannel(nil, 1)},
		`invalid subject: "n.>" has a wildcard, which only a subscription may have`:                {Class: persistent, Notify: []byte("n.>")},
		"out of range: a retained value is for all subscriptions, and cannot go to any":            {Class: persistent, Retain: true, Any: true},
		"not supported: there is no compression 3":                                                 {Class: ok, Compression: 3},
		`invalid subject: "r.*" has a wildcard, which only a subscription may have`:                {Class: ok, Reply: []byte("r.*")},
	} {
		if e.Address == nil {
			e.Address = subject("a")
		}
		wantError(t, e.Check(100), want)
	}
}

func TestOnlyAPersistentMessageHasTheOptionsOfStorage(t *testing.T) {
	for _, e := range []codec.Envelope{{Hold: true}, {Key: []byte("k")}, {Notify: []byte("n")}, {Retain: true}, {Assurance: codec.AtMostOnce}} {
		e.Address, e.Class = subject("a"), codec.DefaultClass
		wantError(t, e.Check(1), "out of range: only a persistent message can have a key or an assurance, be held or retained, or ask for a failure notice")
		e.Class = codec.NewClass(codec.Persistent, 0, 1)
		wantError(t, e.Check(1), "")
	}
}

func TestARetainedOrAssuredMessageLastsUnlessItHasATTL(t *testing.T) {
	for _, e := range []codec.Envelope{{Retain: true}, {Assurance: codec.AtLeastOnce}, {Assurance: codec.ExactlyOnce}} {
		wantEqual(t, e.Lasts(), true)
		e.TTL = time.Millisecond
		wantEqual(t, e.Lasts(), false)
	}
	wantEqual(t, (&codec.Envelope{Hold: true, Assurance: codec.AtMostOnce}).Lasts(), false)
}

func TestAPersistentMessageHasNoChannelAmongItsFurtherAddresses(t *testing.T) {
	e := codec.Envelope{Class: codec.NewClass(codec.Persistent, 0, 1), AlsoBytes: 7}
	wantCode(t, e.CheckBody([]byte("\x01a\x001234")), codec.CodeUnsupported)
}

func TestEveryClass(t *testing.T) {
	for n := range math.MaxUint8 + 1 {
		c := codec.Class(n)
		wantEqual(t, codec.NewClass(c.Mode(), c.QoS(), c.Priority()), c)
		wantEqual(t, c.WithPriority(9), codec.NewClass(c.Mode(), c.QoS(), 9))
		wantEqual(t, c.Streams(), c.Check() == nil && !c.Persistent())
		wantEqual(t, c.Paceable(), c.Mode() == codec.NonPersistent && c.QoS() == codec.MaxQoS)
	}
}

func TestHeadersKeepOrderAndRepeats(t *testing.T) {
	want := [][2]string{{"b", "1"}, {"a", ""}, {"b", strings.Repeat("v", 300)}}
	var headers codec.Headers
	for _, h := range want {
		var err error
		headers, err = headers.Add(h[0], h[1])
		wantError(t, err, "")
	}
	list := func(h codec.Headers) (all [][2]string) {
		for key, value := range h.All() {
			all = append(all, [2]string{string(key), string(value)})
		}
		return all
	}
	wantEqual(t, list(headers), want)
	wantEqual(t, list(headers[:len(headers)-1]), want[:2])
}

func TestHeadersNameTheirLimits(t *testing.T) {
	for want, size := range map[string]struct{ key, value int }{
		"": {255, codec.MaxHeaderBytes - 258},
		"out of range: a header key's length is 0, and must be 1 to 255":    {0, 1},
		"out of range: a header key's length is 256, and must be 1 to 255":  {256, 1},
		"too large: the headers have 65536 bytes, and must have 0 to 65535": {1, codec.MaxHeaderBytes - 3},
	} {
		_, err := codec.Headers(nil).Add(strings.Repeat("k", size.key), strings.Repeat("v", size.value))
		wantError(t, err, want)
	}
}

func TestCheckBody(t *testing.T) {
	const badHeader = "malformed frame: a message's header is cut short or has no key"
	for _, test := range []struct{ also, headers, want string }{
		{strings.Repeat("\x01a", 254) + "\x001234", "\x01k\x00\x00", ""},
		{strings.Repeat("\x01a", 256), "", "out of range: the number of further subjects is 256, and must be 0 to 255"},
		{"\x02a", "", "malformed frame: a message's list of further addresses is cut short"},
		{"\x01>", "", `invalid subject: ">" has a wildcard, which only a subscription may have`},
		{"", "\x01k\x02\x00v", badHeader},
		{"", "\x00\x00\x00", badHeader},
	} {
		e := codec.Envelope{AlsoBytes: len(test.also), HeaderBytes: len(test.headers)}
		wantError(t, e.CheckBody([]byte(test.also+test.headers+"payload")), test.want)
	}
}

func TestEachAddressLeavesTheListOutOfTheBody(t *testing.T) {
	also := bytes.Join([][]byte{subject("b"), codec.AppendChannel(nil, 0x31323334)}, nil)
	e := codec.Envelope{Address: subject("a"), AlsoBytes: len(also), HeaderBytes: 4, BodyBytes: len(also) + 10}
	var got []string
	for range e.EachAddress(also) {
		got = append(got, e.Address.String())
		wantEqual(t, [2]int{e.PayloadOffset(), e.BodyBytes}, [2]int{4, 10})
	}
	wantEqual(t, got, []string{"a", "b", "1234"})
}
