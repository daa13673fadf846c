package websocket_test

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/gobwas/ws"
	"pgregory.net/rapid"

	"github.com/gannetmq/gannet/engine/internal/websocket"
)

// sent returns a frame as a client sends it.
func sent(opcode ws.OpCode, final bool, payload string) []byte {
	return ws.MustCompileFrame(ws.MaskFrameWith(ws.NewFrame(opcode, final, []byte(payload)), [4]byte{0x37, 0xFA, 0x21, byte(len(payload))}))
}

func answered(opcode ws.OpCode, payload string) string {
	return string(ws.MustCompileFrame(ws.NewFrame(opcode, true, []byte(payload))))
}

func status(code ws.StatusCode) string {
	return string(binary.BigEndian.AppendUint16(nil, uint16(code)))
}

// outcome is all that a Decoder makes of a stream.
type outcome struct{ payload, answers, err string }

// decode gives a Decoder the stream in pieces of these sizes, and then the rest.
func decode(stream []byte, sizes ...int) (o outcome) {
	var (
		d                websocket.Decoder
		payload, answers []byte
	)
	for _, size := range append(sizes, len(stream)) {
		piece := slices.Clone(stream[:min(size, len(stream))])
		stream = stream[len(piece):]
		part, more, err := d.Decode(piece, answers)
		if payload, answers, o.err = append(payload, part...), more, ""; err != nil {
			o.err = err.Error()
		}
		clear(piece) // a caller reads into the same buffer again
	}
	return outcome{string(payload), string(answers), o.err}
}

func bytewise(stream []byte) outcome { return decode(stream, slices.Repeat([]int{1}, len(stream))...) }

func TestAStreamIsTheSameHoweverItIsFramedAndCut(t *testing.T) {
	sizes := rapid.OneOf(rapid.IntRange(0, 40), rapid.SampledFrom([]int{125, 126, 127, 300, math.MaxUint16, math.MaxUint16 + 1}))
	rapid.Check(t, func(t *rapid.T) {
		var (
			stream []byte
			want   outcome
		)
		opcode := ws.OpBinary
		for n := range rapid.IntRange(0, 12).Draw(t, "frames") {
			size := sizes.Draw(t, "size")
			payload := strings.Repeat("0123456", size+n)[n:][:size]
			switch control := payload[:min(size, 125)]; rapid.IntRange(0, 4).Draw(t, "kind") {
			case 0:
				stream = append(stream, sent(ws.OpPing, true, control)...)
				want.answers += answered(ws.OpPong, control)
			case 1:
				stream = append(stream, sent(ws.OpPong, true, control)...)
			default:
				final := rapid.Bool().Draw(t, "final")
				stream = append(stream, sent(opcode, final, payload)...)
				want.payload += payload
				if opcode = ws.OpContinuation; final {
					opcode = ws.OpBinary
				}
			}
		}
		if got := decode(stream, rapid.SliceOf(sizes).Draw(t, "pieces")...); got != want {
			t.Fatalf("got %.200q, want %.200q", got, want)
		}
	})
}

func TestAStreamEndsWithACloseFrameOrAViolation(t *testing.T) {
	const broken = ws.StatusProtocolError
	header := func(start ...byte) []byte { return append(start, 0, 0, 0, 0) }
	for name, test := range map[string]struct {
		frame        []byte
		reply, cause string
	}{
		"close":                 {sent(ws.OpClose, true, ""), "", "EOF"},
		"close with a status":   {sent(ws.OpClose, true, status(1001)), status(1001), "EOF"},
		"close with a reason":   {sent(ws.OpClose, true, status(4000)+"adiós"), status(4000), "EOF"},
		"half a status":         {sent(ws.OpClose, true, "x"), status(broken), "one byte of a status code"},
		"reserved status":       {sent(ws.OpClose, true, status(1005)), status(broken), "status code"},
		"unused status":         {sent(ws.OpClose, true, status(999)), status(broken), "status code"},
		"reason not in UTF-8":   {sent(ws.OpClose, true, status(1000)+"\xFF"), status(1007), "invalid utf8"},
		"text":                  {sent(ws.OpText, true, "hi"), status(1003), "text frame"},
		"unmasked":              {websocket.AppendFrame(nil, []byte("hi")), status(broken), "must be masked"},
		"reserved bit":          {header(0xC2, 0x80), status(broken), "rsv bits"},
		"reserved opcode":       {sent(3, true, ""), status(broken), "reserved op code"},
		"reserved control":      {sent(11, true, ""), status(broken), "reserved op code"},
		"long ping":             {sent(ws.OpPing, true, strings.Repeat("p", 126)), status(broken), "payload limit"},
		"fragmented ping":       {sent(ws.OpPing, false, ""), status(broken), "not final"},
		"stray continuation":    {sent(ws.OpContinuation, true, "x"), status(broken), "unexpected continuation"},
		"message in a message":  {slices.Repeat(sent(ws.OpBinary, false, ""), 2), status(broken), "non-continuation"},
		"125 in two bytes":      {header(0x82, 0xFE, 0, 125), status(broken), "shortest form"},
		"65,535 in eight bytes": {header(0x82, 0xFF, 0, 0, 0, 0, 0, 0, 0xFF, 0xFF), status(broken), "shortest form"},
		"length of 64 bits":     {header(0x82, 0xFF, 0x80, 0, 0, 0, 0, 0, 0, 0), status(broken), "most significant bit"},
	} {
		t.Run(name, func(t *testing.T) {
			ping := sent(ws.OpPing, true, "p")
			stream := slices.Concat(sent(ws.OpBinary, true, "before"), ping, test.frame, ping, sent(ws.OpBinary, true, "after"))
			for _, got := range []outcome{decode(stream), bytewise(stream)} {
				if got.payload != "before" || got.answers != answered(ws.OpPong, "p")+answered(ws.OpClose, test.reply) || !strings.Contains(got.err, test.cause) {
					t.Errorf("got %q", got)
				}
			}
		})
	}
}

func TestThePayloadOfAHugeFrameIsHandedOnAsItComes(t *testing.T) {
	if got := decode([]byte("\x82\xFF\x7F\xFF\xFF\xFF\xFF\xFF\xFF\xFF\x00\x00\x00\x00start")); got != (outcome{payload: "start"}) {
		t.Errorf("got %q", got)
	}
}

func TestAppendedFramesAreWhatALibraryWrites(t *testing.T) {
	for _, size := range []int{0, 125, 126, math.MaxUint16, math.MaxUint16 + 1} {
		payload := strings.Repeat("p", size)
		if got := websocket.AppendFrame([]byte("before"), []byte(payload)); string(got) != "before"+answered(ws.OpBinary, payload) {
			t.Errorf("%d bytes: got %.20q", size, got)
		}
	}
	if got := websocket.AppendClose([]byte("before")); string(got) != "before"+answered(ws.OpClose, status(1000)) {
		t.Errorf("got %q", got)
	}
}

func TestFramesCostNoAllocations(t *testing.T) {
	stream := slices.Concat(
		sent(ws.OpBinary, false, "first"), sent(ws.OpPing, true, "ping"), sent(ws.OpContinuation, true, strings.Repeat("p", 300)),
		sent(ws.OpClose, true, status(1000)+"done"))
	d, data, out := new(websocket.Decoder), make([]byte, len(stream)), make([]byte, 0, 4*len(stream))
	for _, size := range []int{1, 7, len(stream)} {
		allocations := testing.AllocsPerRun(100, func() {
			var err error
			*d, out = websocket.Decoder{}, out[:0]
			for piece := range slices.Chunk(data[:copy(data, stream)], size) {
				piece, out, err = d.Decode(piece, out)
				out = websocket.AppendFrame(out, piece)
			}
			if out = websocket.AppendClose(out); !errors.Is(err, io.EOF) {
				t.Fatalf("got %v", err)
			}
		})
		if allocations != 0 {
			t.Errorf("%v allocations in pieces of %d bytes", allocations, size)
		}
	}
}

// plainly decodes with a library's reader and no state but the stream. It tells no cause.
func plainly(stream []byte) (payload, pongs string, ended bool) {
	for r, state := bytes.NewBuffer(slices.Clone(stream)), ws.StateServerSide; ; {
		before := r.Len()
		h, err := ws.ReadHeader(r)
		if err != nil {
			return payload, pongs, !errors.Is(err, io.EOF) && !errors.Is(err, io.ErrUnexpectedEOF)
		}
		if before-r.Len() != ws.HeaderSize(h) || ws.CheckHeader(h, state) != nil || h.OpCode == ws.OpText {
			return payload, pongs, true
		}
		part := r.Next(int(h.Length))
		switch ws.Cipher(part, h.Mask, 0); {
		case h.OpCode.IsData():
			if payload, state = payload+string(part), ws.StateServerSide; !h.Fin {
				state |= ws.StateFragmented
			}
		case int64(len(part)) < h.Length:
		case h.OpCode == ws.OpPing:
			pongs += answered(ws.OpPong, string(part))
		case h.OpCode == ws.OpClose:
			return payload, pongs, true
		}
	}
}

// FuzzDecoder wants the same of any bytes however they are cut, and as a plain reading has it.
func FuzzDecoder(f *testing.F) {
	message := slices.Concat(sent(ws.OpBinary, false, "a"), sent(ws.OpPing, true, "ping"), sent(ws.OpContinuation, true, strings.Repeat("b", 200)))
	for _, last := range [][]byte{message, sent(ws.OpText, true, "t"), sent(ws.OpClose, true, status(1000)+"bye"), {0x82, 0xFF, 0, 0, 0, 0, 0, 1, 0, 0, 1, 2, 3, 4, 5}} {
		f.Add(slices.Concat(message, last), []byte{1, 3, 9, 100})
	}
	f.Fuzz(func(t *testing.T, stream, cuts []byte) {
		var sizes []int
		for _, cut := range cuts {
			sizes = append(sizes, int(cut))
		}
		got := decode(stream)
		if cut := decode(stream, sizes...); cut != got {
			t.Fatalf("got %q whole, and %q in pieces", got, cut)
		}
		payload, pongs, ended := plainly(stream)
		last, ok := strings.CutPrefix(got.answers, pongs)
		if got.payload != payload || !ok || ended != (got.err != "") || ended != (last != "") {
			t.Fatalf("got %q, want %q and %q, and an end is %v", got, payload, pongs, ended)
		}
		if ended && last != answered(ws.OpClose, last[2:]) {
			t.Fatalf("the last answer is %q", last)
		}
	})
}
