package codec_test

import (
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/gannetmq/gannet/codec"
)

// testExactFrame checks a round trip behind other bytes, and that no other length parses.
func testExactFrame[T appender](t *testing.T, name string, want T, parse func(codec.Frame) (T, error)) {
	t.Run(name, func(t *testing.T) {
		frame := codec.First(want.Append([]byte("before"))[len("before"):])
		is(want, parse)(t, frame)
		fields := slices.Concat(frame[3:], []byte{0})
		for n := range len(fields) - 1 {
			if _, err := parse(framed(frame.Type(), fields[:n]...)); err == nil {
				t.Errorf("%d bytes of its fields parsed", n)
			}
		}
		_, err := parse(framed(frame.Type(), fields...))
		wantError(t, err, "malformed frame: the length of a "+name+" frame does not fit its fields")
	})
}

func TestFramesRoundTripAtTheirExactLength(t *testing.T) {
	const big32, big64 = math.MaxUint32 - 9, math.MaxUint64 - 9
	long := strings.Repeat("n", codec.MaxNameBytes)
	testExactFrame(t, "HELLO", codec.Hello{
		PacketBytes: codec.MaxPacketBytes, Keepalive: codec.MaxKeepalive, Group: "g", Product: "p", User: "u", Password: "w", Name: long,
		Instance: codec.Instance{0: 1, 15: 2},
	}, codec.ParseHello)
	testExactFrame(t, "WELCOME", codec.Welcome{Connection: big32, MaxPayloadBytes: 1}, codec.ParseWelcome)
	testExactFrame(t, "PING", codec.Ping{Token: big32}, codec.ParsePing)
	testExactFrame(t, "OK", codec.OK{Token: big32}, codec.ParseOK)
	testExactFrame(t, "CREDIT", codec.Credit{Consumed: big64, Window: big32}, codec.ParseCredit)
	testExactFrame(t, "SUBSCRIBE", codec.Subscribe{Token: 1, Subscription: big32, Pattern: codec.AppendChannel(nil, 0)}, codec.ParseSubscribe)
	testExactFrame(t, "UNSUBSCRIBE", codec.Unsubscribe{Token: big32, Subscription: 1}, codec.ParseUnsubscribe)
	testExactFrame(t, "UNSUBSCRIBE", codec.Unsubscribe{Pause: true}, codec.ParseUnsubscribe)
	testExactFrame(t, "SEQUENCE", codec.Sequence{Next: big64, Floor: big64 - 1}, codec.ParseSequence)
	testExactFrame(t, "CONFIRM", codec.Confirm{Sequence: big64, Count: big32, ID: big64 + 1, Duplicate: true}, codec.ParseConfirm)
	testExactFrame(t, "CONFIRM", codec.Confirm{Transient: true}, codec.ParseConfirm)
	testExactFrame(t, "STORED", codec.Stored{Number: big64, Deliveries: big32, Owed: true}, codec.ParseStored)
	testExactFrame(t, "STORED", codec.Stored{Queued: true}, codec.ParseStored)
	testExactFrame(t, "STORED", codec.Stored{Dead: true}, codec.ParseStored)
	testExactFrame(t, "STORED", codec.Stored{Retained: true}, codec.ParseStored)
	testExactFrame(t, "SETTLED", codec.Settled{Acks: big64}, codec.ParseSettled)
	testExactFrame(t, "LOSS", codec.Loss{Subscription: big32, Dropped: big64, Expired: big64 + 1}, codec.ParseLoss)
	testExactFrame(t, "ORIGIN", codec.Origin{Subscription: big32, Connection: big32 + 1, ID: big64}, codec.ParseOrigin)
	testExactFrame(t, "ABORT", codec.Abort{Stream: big32}, codec.ParseAbort)
}

func TestHelloNamesTheRangeThatIsPassed(t *testing.T) {
	long := strings.Repeat("n", 256)
	for want, spoil := range map[string]func(*codec.Hello){
		"the packet size is 0, and must be 1 to 7168":         func(h *codec.Hello) { h.PacketBytes = 0 },
		"the packet size is 7169, and must be 1 to 7168":      func(h *codec.Hello) { h.PacketBytes = 7169 },
		"the keepalive is 49ms, and must be 50ms to 1h0m0s":   func(h *codec.Hello) { h.Keepalive = 49 * time.Millisecond },
		"the keepalive is 2h0m0s, and must be 50ms to 1h0m0s": func(h *codec.Hello) { h.Keepalive = 2 * time.Hour },
		"the group's length is 256, and must be 0 to 255":     func(h *codec.Hello) { h.Group = long },
		"the product's length is 256, and must be 0 to 255":   func(h *codec.Hello) { h.Product = long },
		"the user's length is 256, and must be 0 to 255":      func(h *codec.Hello) { h.User = long },
		"the password's length is 256, and must be 0 to 255":  func(h *codec.Hello) { h.Password = long },
		"the name's length is 256, and must be 0 to 255":      func(h *codec.Hello) { h.Name = long },
	} {
		hello := codec.Hello{PacketBytes: 1, Keepalive: codec.MinKeepalive}
		spoil(&hello)
		wantError(t, hello.Check(), "out of range: "+want)
	}
	_, err := codec.ParseHello(codec.Hello{Keepalive: time.Second}.Append(nil))
	wantCode(t, err, codec.CodeOutOfRange)
}

func TestAGreetingIsJudgedByItsStart(t *testing.T) {
	const stranger = "protocol violation: the first frame is not Gannet's greeting"
	_, err := codec.ParseHello(framed(codec.TypeHello, []byte("GNET\x02\x00 and fields of the future")...))
	wantError(t, err, "unsupported protocol version: version 2 was offered, and only 1 is spoken here")
	_, err = codec.ParseHello(framed(codec.TypeHello, []byte("MQTT\x01\x00")...))
	wantError(t, err, stranger)
	_, err = codec.ParseHello(codec.Welcome{}.Append(nil))
	wantError(t, err, stranger)
}

func TestALongCauseIsCutToFitAFrame(t *testing.T) {
	long := codec.Error{Code: codec.CodeBusy, Cause: strings.Repeat("x", codec.MaxFrameBytes)}
	_, got, err := codec.ParseError(codec.First(long.Append(nil, 1)))
	wantError(t, err, "")
	wantEqual(t, got.Cause, long.Cause[:2048])
}

func TestCodesBelow100AreFatal(t *testing.T) {
	for code, want := range map[codec.Code]bool{
		codec.CodeMalformed: true, codec.CodeShutDown: true, 99: true, codec.CodeInvalidSubject: false, codec.CodeShuttingDown: false, 999: false,
	} {
		if code.Fatal() != want {
			t.Errorf("%q: Fatal is not %v", code, want)
		}
	}
}
