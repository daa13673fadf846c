package rawmqtt

import (
	"bytes"
	"errors"
	"io"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/gannetmq/gannet/bench"
)

type fakeStream struct {
	io.Reader
	io.Writer
}

func (fakeStream) Close() error { return nil }

func subscribed(t *testing.T, d Driver, s fakeStream, handler func([]byte)) *Conn {
	c := newConn(t.Context(), d, s, bench.Events{Lost: func(uint64) {}})
	c.handler.Store(&handler)
	return c
}

func TestPacketsArriveHoweverTheyAreCut(t *testing.T) {
	d := Driver{Version5: true, QoS: 1, InFlight: 10, ReadBytes: 1, Properties: []UserProperty{{"a", "b"}}}
	want := []string{"", "small", strings.Repeat("large", 4000)}
	var wire bytes.Buffer
	publisher := subscribed(t, d, fakeStream{Writer: &wire}, nil)
	send := publisher.Publisher([]string{"x.y"}, bench.Urgent)
	for _, payload := range want {
		if err := errors.Join(send(0, []byte(payload)), publisher.Send()); err != nil {
			t.Fatal(err)
		}
	}
	for _, cut := range []func(io.Reader) io.Reader{iotest.OneByteReader, iotest.HalfReader} {
		var got []string
		var acks bytes.Buffer
		err := subscribed(t, d, fakeStream{cut(bytes.NewReader(wire.Bytes())), &acks}, func(p []byte) { got = append(got, string(p)) }).readPackets()
		if !errors.Is(err, io.EOF) || !slices.Equal(got, want) || acks.String() != "\x40\x02\x00\x01\x40\x02\x00\x02\x40\x02\x00\x03" {
			t.Errorf("got %.10q, the acknowledgements %x, and %v", got, acks.Bytes(), err)
		}
	}
}

func TestMessagesDoNotAllocate(t *testing.T) {
	var wire bytes.Buffer
	arrived, payload := 0, make([]byte, 128)
	c := subscribed(t, Driver{Version5: true, Properties: []UserProperty{{"a", "b"}}}, fakeStream{Writer: &wire}, func([]byte) { arrived++ })
	send := c.Publisher([]string{"x"}, bench.Normal)
	allocations := testing.AllocsPerRun(100, func() {
		err := errors.Join(send(0, payload), c.Send())
		if _, readErr := c.handleAll(wire.Next(wire.Len())); err != nil || readErr != nil {
			t.Fatal(err, readErr)
		}
	})
	if allocations != 0 || arrived != 101 {
		t.Errorf("%d messages arrived, with %v allocations each", arrived, allocations)
	}
}

func TestWhatWouldFlatterABrokerFails(t *testing.T) {
	d := Driver{Version5: true, QoS: 1, Properties: []UserProperty{{"a", "b"}}}
	for wire, want := range map[string]string{
		"\x20\x03\x00\x87\x00":             "refused the client with code 0x87",
		"\x90\x04\x00\x01\x00\x00":         "at QoS 1 with code 0x0",
		"\x40\x03\x00\x01\x97":             "refused a message with code 0x97",
		"\x30\x04\x00\x01x\x00":            "arrived at QoS 0, not 1",
		"\x32\x06\x00\x01x\x00\x01\x00":    "without its user properties",
		"\x32\x06\x00\x01x\x00\x01\x05":    "malformed",
		"\x32\xff\xff\xff\xff\x01\x00\x00": "malformed",
	} {
		if _, err := subscribed(t, d, fakeStream{}, func([]byte) {}).handleAll([]byte(wire)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%x: got %v, want %q", wire, err, want)
		}
	}
}

func FuzzPackets(f *testing.F) {
	f.Add([]byte("\x32\x07\x00\x01x\x00\x01\x00p\x62\x02\x00\x01\x30"), true, byte(1))
	f.Add([]byte("\x30\x1b\x00\x0c"+lossTopic+`{"dropped":1}`), false, byte(0))
	f.Fuzz(func(t *testing.T, wire []byte, version5 bool, qos byte) {
		rest, err := subscribed(t, Driver{Version5: version5, QoS: qos % 3}, fakeStream{}, func([]byte) {}).handleAll(wire)
		if _, size, _ := cutPacket(rest); err == nil && (size != 0 || !bytes.HasSuffix(wire, rest)) {
			t.Errorf("%x was left over", rest)
		}
	})
}
