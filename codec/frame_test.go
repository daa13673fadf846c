package codec_test

import (
	"encoding/binary"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/gannetmq/gannet/codec"
)

func TestNextWaitsForAWholeFrame(t *testing.T) {
	ping := codec.Ping{Token: 1}.Append(nil)
	for n, missing := range []int{2, 1, 5, 4, 3, 2, 1} {
		if frame, err := codec.Next(ping[:n]); frame != nil || err != nil {
			t.Errorf("with %d bytes: got % X, %v", n, frame, err)
		}
		wantEqual(t, codec.Missing(ping[:n]), missing)
	}
	stream := slices.Concat(ping, ping)
	frame, err := codec.Next(stream)
	wantError(t, err, "")
	wantBytes(t, frame, ping)
	wantBytes(t, codec.First(stream), ping)
}

func TestNextJudgesALengthAtOnce(t *testing.T) {
	const outside = "malformed frame: a frame's length must be 3 to 8192 bytes; is the peer speaking another protocol?"
	for length, want := range map[uint16]string{0: outside, 2: outside, 3: "", 8192: "", 8193: outside, 65535: outside} {
		_, err := codec.Next(binary.LittleEndian.AppendUint16(nil, length))
		wantError(t, err, want)
	}
}

// streams makes frames that are alike enough to repeat, with some that are
// broken, and cuts the end off.
var streams = rapid.Custom(func(t *rapid.T) (stream []byte) {
	heads := []codec.Frame{
		framed(codec.TypeMessage, 0x31, 1, 'a'), framed(codec.TypeMessage, 0x31, 1, 'a'), framed(codec.TypeMessage, 0x31, 1, 'b'),
		framed(codec.TypeMessage, 0x32, 1, 'a'), framed(codec.TypeMessage|1, 0x31, 1, 'a'), framed(codec.TypeMessage|4, 0x31, 1, 'a'),
		framed(codec.TypeMessage, 0x31, 0, 1, 2), framed(codec.TypeMessage, 0x31), framed(codec.TypeMessage),
		framed(codec.TypeMessage|0x10, 0x31, 1, 'a'), framed(codec.TypeMessage|0x19, 0x31, 1, 'a', 1, 'b'), framed(codec.TypeMessage|0x12, 0x31, 1, 'a', 1, 'b'),
		framed(codec.TypeOrigin), framed(codec.TypeClosing),
	}
	for _, head := range rapid.SliceOfN(rapid.SampledFrom(heads), 1, 12).Draw(t, "heads") {
		start := len(stream)
		stream = append(stream, framed(head.Type(), slices.Concat(head[3:], rapid.SliceOfN(rapid.Byte(), 0, 6).Draw(t, "body"))...)...)
		if rapid.IntRange(0, 15).Draw(t, "damage") == 15 {
			stream[start] = rapid.ByteRange(0, 7).Draw(t, "length")
		}
	}
	return stream[:len(stream)-rapid.IntRange(0, 3).Draw(t, "cut")]
})

func wholeFrames(stream []byte) (frames []codec.Frame) {
	for {
		frame, _ := codec.Next(stream)
		if frame == nil {
			return frames
		}
		frames, stream = append(frames, frame), stream[len(frame):]
	}
}

func TestDataFramesAgreesWithNext(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		stream, want := streams.Draw(t, "stream"), 0
		for _, frame := range wholeFrames(stream) {
			if !frame.Type().IsData() {
				break
			}
			want += len(frame)
		}
		if got := codec.DataFrames(stream); got != want {
			t.Fatalf("got %d bytes, want %d", got, want)
		}
	})
}

func TestBareAgreesWithParse(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		for _, frame := range wholeFrames(streams.Draw(t, "stream")) {
			m, err := parseMessage(frame)
			want := 0
			if frame.Type() == codec.TypeMessage && err == nil {
				want = len(frame) - len(m.body)
			}
			if got := frame.Bare(); got != want {
				t.Fatalf("% X: got offset %d, want %d", frame, got, want)
			}
			if want > 0 && !slices.Equal(frame, codec.AppendBare(nil, frame.Class(), frame.Address(), []byte(m.body))) {
				t.Fatalf("% X is not what AppendBare makes of its parts", frame)
			}
		}
	})
}

func TestOptionlessAndOriginalAgreeWithParse(t *testing.T) {
	const needsEnvelope = 0x66 // split, options, retain and assurance
	rapid.Check(t, func(t *rapid.T) {
		for _, frame := range append(wholeFrames(streams.Draw(t, "stream")), drawMessage(t).Append(nil)) {
			m, err := parseMessage(frame)
			wellFormed, offset, want := frame.Type().IsMessage() && err == nil, len(frame)-len(m.body), 0
			if wellFormed && frame.Type()&needsEnvelope == 0 {
				want = offset
			}
			if got := frame.Optionless(); got != want {
				t.Fatalf("% X: got offset %d, want %d", frame, got, want)
			}
			if !wellFormed {
				continue
			}
			if !slices.Equal(frame.Original(), m.Original) || frame.HasOriginal() != (m.Original != nil) {
				t.Fatalf("% X: got the original % X, want % X", frame, frame.Original(), m.Original)
			}
			if again := codec.AppendWithHead(nil, frame.Head(offset), []byte(m.body)); !slices.Equal(again, frame) {
				t.Fatalf("% X is put together again as % X", frame, again)
			}
		}
	})
}

func TestRepeatsAgreesWithParse(t *testing.T) {
	first := codec.Frame(codec.AppendBare(nil, codec.DefaultClass, subject("a"), nil))
	rapid.Check(t, func(t *rapid.T) {
		stream, maxBody := streams.Draw(t, "stream"), rapid.IntRange(0, 7).Draw(t, "maxBody")
		var length, count, largest int
		for _, frame := range wholeFrames(stream) {
			m, err := parseMessage(frame)
			if err != nil || frame.Type() != first.Type() || m.Class != first.Class() || m.Address.String() != "a" || len(m.body) > maxBody {
				break
			}
			length, count, largest = length+len(frame), count+1, max(largest, len(m.body))
		}
		if l, c, b := codec.Repeats(stream, first.Head(first.Bare()), maxBody); l != length || c != count || b != largest {
			t.Fatalf("got %d bytes, %d frames, largest body %d; want %d, %d, %d", l, c, b, length, count, largest)
		}
	})
}
