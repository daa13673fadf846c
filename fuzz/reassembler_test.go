package fuzz

import (
	"maps"
	"slices"
	"testing"

	"github.com/gannetmq/gannet/codec"
)

// The steps of FuzzReassembler. Each is four bytes: kind, stream, size and offset.
const (
	beginStep = iota
	packetStep
	strayPacketStep // at the offset given, not the one that is due
	abortStep
	stepKinds
)

// progress is all that the model knows of a stream.
type progress struct{ received, size int }

// FuzzReassembler compares a Reassembler with a map. Each message keeps its own
// stream's number, which shows if two are mixed up.
func FuzzReassembler(f *testing.F) {
	f.Add([]byte{beginStep, 1, 4, 0, beginStep, 2, 0, 0, packetStep, 1, 2, 0, packetStep, 2, 1, 0, packetStep, 1, 3, 0})
	f.Add([]byte{beginStep, 1, 4, 0, beginStep, 1, 4, 0, strayPacketStep, 1, 1, 1, packetStep, 1, 9, 0, abortStep, 1, 0, 0, abortStep, 1, 0, 0})
	var tooMany []byte
	for stream := range byte(codec.MaxUnfinished + 1) {
		tooMany = append(tooMany, beginStep, stream, 1, 0)
	}
	f.Add(tooMany)

	f.Fuzz(func(t *testing.T, steps []byte) {
		var r codec.Reassembler[uint32]
		model := map[uint32]progress{}
		for step := range slices.Chunk(steps[:len(steps)/4*4], 4) {
			kind, stream, size, offset := step[0]%stepKinds, uint32(step[1]%20), int(step[2]), int(step[3])
			p, begun := model[stream]
			var (
				allowed bool
				err     error
				kept    = stream
				u       *codec.Unfinished[uint32]
			)
			switch kind {
			case beginStep:
				if allowed = !begun && len(model) < codec.MaxUnfinished; allowed {
					model[stream] = progress{size: size + 1}
				}
				if u, err = r.Begin(&codec.Envelope{Stream: stream, BodyBytes: size + 1}); err == nil {
					u.Kept = stream
				}
			case abortStep:
				allowed = begun
				delete(model, stream)
				kept, err = r.Abort(codec.Abort{Stream: stream}.Append(nil))
			default:
				if kind == packetStep {
					offset = p.received
				}
				if allowed = begun && offset == p.received && size > 0 && offset+size <= p.size; allowed {
					model[stream] = progress{offset + size, p.size}
				}
				maps.DeleteFunc(model, func(_ uint32, p progress) bool { return p.received == p.size })
				if u, _, err = r.Add(packet(stream, offset, string(make([]byte, size)))); err == nil && u.Whole() {
					kept = r.End(u)
				}
			}
			if accepted(t, err) != allowed || allowed && kept != stream {
				t.Fatalf("step %v: allowed %v, got error %v and what stream %d kept", step, allowed, err, kept)
			}
			got := map[uint32]progress{}
			for _, u := range r.All() {
				got[u.Kept] = progress{u.ReceivedBytes, u.BodyBytes}
			}
			if !maps.Equal(got, model) {
				t.Fatalf("after step %v: got %v, want %v", step, got, model)
			}
		}
	})
}
