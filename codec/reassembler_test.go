package codec_test

import (
	"testing"

	"github.com/gannetmq/gannet/codec"
)

type reassembler = codec.Reassembler[string]

func begin(r *reassembler, stream uint32, bodyBytes int) error {
	_, err := r.Begin(&codec.Envelope{Split: true, Stream: stream, BodyBytes: bodyBytes})
	return err
}

func TestInterleavedPacketsReassemble(t *testing.T) {
	var r reassembler
	wantError(t, begin(&r, 1, len("slowly")), "")
	wantError(t, begin(&r, 2, len("fast")), "")
	var whole []string
	for _, frame := range []codec.Frame{packet(1, 0, "sl"), packet(2, 0, "fas"), packet(1, 2, "ow"), packet(2, 3, "t"), packet(1, 4, "ly")} {
		u, data, err := r.Add(frame)
		if err != nil {
			t.Fatal(err)
		}
		if u.Kept += string(data); u.Whole() {
			whole = append(whole, r.End(u))
		}
	}
	wantEqual(t, whole, []string{"fast", "slowly"})
	wantEqual(t, len(r.All()), 0)
}

func TestAPacketMustContinueItsStream(t *testing.T) {
	var r reassembler
	wantError(t, begin(&r, 1, 4), "")
	for want, frame := range map[string]codec.Frame{
		"stream 2 has not been begun": packet(2, 0, "a"),
		"a packet of 1 bytes at offset 1 does not continue stream 1, which has 0 of 4 bytes": packet(1, 1, "a"),
		"a packet of 0 bytes at offset 0 does not continue stream 1, which has 0 of 4 bytes": packet(1, 0, ""),
		"a packet of 5 bytes at offset 0 does not continue stream 1, which has 0 of 4 bytes": packet(1, 0, "abcde"),
	} {
		_, _, err := r.Add(frame)
		wantError(t, err, "protocol violation: "+want)
	}
	_, _, err := r.Add(framed(codec.TypePacket, 1, 0, 0, 0))
	wantCode(t, err, codec.CodeMalformed)
}

func TestStreamsAreBoundedUntilOneIsAborted(t *testing.T) {
	var r reassembler
	for stream := range uint32(codec.MaxUnfinished) {
		wantError(t, begin(&r, stream, 1), "")
	}
	wantError(t, begin(&r, 3, 1), "protocol violation: stream 3 was begun twice")
	wantError(t, begin(&r, 99, 1), "protocol violation: more than 15 messages are unfinished")

	r.All()[3].Kept = "so far"
	abort := codec.Abort{Stream: 3}.Append(nil)
	kept, err := r.Abort(abort)
	wantError(t, err, "")
	wantEqual(t, kept, "so far")
	_, err = r.Abort(abort)
	wantError(t, err, "protocol violation: stream 3 has not been begun")
	wantError(t, begin(&r, 3, 1), "")
}
