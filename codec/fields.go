package codec

import (
	"encoding/binary"
	"time"
)

// reader takes the fields of a frame in order. Past the end it yields zeros and
// remembers it, so that a parser checks once, when it is done.
type reader struct {
	rest  []byte
	short bool
}

var zeros [len(Instance{})]byte

func read(f Frame) reader { return reader{rest: f[frameHeaderBytes:]} }

func (r *reader) take(n int) []byte {
	if n > len(r.rest) {
		r.short, r.rest = true, nil
		return zeros[:]
	}
	field := r.rest[:n]
	r.rest = r.rest[n:]
	return field
}

func (r *reader) u8() uint8    { return r.take(1)[0] }
func (r *reader) u16() uint16  { return binary.LittleEndian.Uint16(r.take(2)) }
func (r *reader) u32() uint32  { return binary.LittleEndian.Uint32(r.take(4)) }
func (r *reader) u64() uint64  { return binary.LittleEndian.Uint64(r.take(8)) }
func (r *reader) text() []byte { return r.take(int(r.u8())) }

func (r *reader) address() Address {
	if len(r.rest) == 0 {
		return r.take(1)
	}
	return r.take(addressBytes(r.rest[0]))
}

func (r *reader) remainder() []byte { return r.take(len(r.rest)) }

// done checks that the fields taken were exactly the frame.
func (r *reader) done(frame string) error {
	if r.short || len(r.rest) > 0 {
		return misfit(frame)
	}
	return nil
}

func misfit(frame string) error {
	return Errorf(CodeMalformed, "the length of a %s frame does not fit its fields", frame)
}

// flags packs up to eight answers into a byte, the first into the lowest bit.
func flags(answers ...bool) (packed uint8) {
	for i, yes := range answers {
		if yes {
			packed |= 1 << i
		}
	}
	return packed
}

// flags is the reverse of the function. A bit that stands for nothing makes the frame misfit.
func (r *reader) flags(answers ...*bool) {
	packed := r.u8()
	for i, answer := range answers {
		*answer = packed>>i&1 != 0
	}
	r.short = r.short || packed>>len(answers) != 0
}

// duration reads milliseconds. The bound keeps a huge value from overflowing into the valid range.
func (r *reader) duration() time.Duration {
	return time.Duration(min(r.u64(), uint64(2*MaxTTL.Milliseconds()))) * time.Millisecond
}

// writer appends the fields of a frame in order.
type writer []byte

func begin(dst []byte, t Type) writer { return append(dst, 0, 0, byte(t)) }

func (w writer) u8(v uint8) writer     { return append(w, v) }
func (w writer) u16(v uint16) writer   { return binary.LittleEndian.AppendUint16(w, v) }
func (w writer) u32(v uint32) writer   { return binary.LittleEndian.AppendUint32(w, v) }
func (w writer) u64(v uint64) writer   { return binary.LittleEndian.AppendUint64(w, v) }
func (w writer) bytes(v []byte) writer { return append(w, v...) }
func (w writer) text(v string) writer  { return append(w.u8(uint8(len(v))), v...) }

// end sets the length of the frame that begin started after dst.
func (w writer) end(dst []byte) []byte {
	binary.LittleEndian.PutUint16(w[len(dst):], uint16(len(w)-len(dst)))
	return w
}

// addresses reads the rest of a frame, which is a list of up to so many.
func (r *reader) addresses(most int) []byte {
	list := r.rest
	for count := 0; count < most && len(r.rest) > 0; count++ {
		r.address()
	}
	return list
}
