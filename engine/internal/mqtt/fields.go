package mqtt

import (
	"encoding/binary"
	"slices"
)

// reader takes the fields of a packet in order. After a fault it yields zeros, so that a parser checks once.
type reader struct {
	rest    []byte
	version Version
	of      Type
	fault   error
}

func (p *Packet) read() reader { return reader{rest: p.fields, version: p.Version, of: p.Type()} }

// require records the first fault.
func (r *reader) require(ok bool, reason Reason, otherwise string) {
	if !ok && r.fault == nil {
		r.rest, r.fault = nil, Errorf(reason, "a %s packet %s", r.of, otherwise)
	}
}

var zeros [4]byte

func (r *reader) take(n int) (field []byte) {
	if n > len(r.rest) {
		r.require(false, Malformed, "is shorter than its fields")
		return zeros[:]
	}
	field, r.rest = r.rest[:n], r.rest[n:]
	return field
}

func (r *reader) u8() uint8      { return r.take(1)[0] }
func (r *reader) u16() uint16    { return binary.BigEndian.Uint16(r.take(2)) }
func (r *reader) u32() uint32    { return binary.BigEndian.Uint32(r.take(4)) }
func (r *reader) binary() []byte { return r.take(int(r.u16())) }

func (r *reader) text() []byte {
	text := r.binary()
	r.require(isText(text), Malformed, "has a string that is not UTF-8, or has a control character or a non-character")
	return text
}

func (r *reader) varint() int {
	value, n := varint(r.rest)
	r.require(n == varintBytes(value), Malformed, "has a number that is cut short or takes too many bytes")
	r.take(max(n, 0))
	return value
}

func (r *reader) packetID() uint16 {
	id := r.u16()
	r.require(id != 0, ProtocolError, "has the packet identifier 0")
	return id
}

// done checks that the fields taken were exactly the packet.
func (r *reader) done() error {
	r.require(len(r.rest) == 0, Malformed, "is longer than its fields")
	return r.fault
}

// writer appends the fields of a packet in order.
type writer []byte

func (w writer) u8(v uint8) writer      { return append(w, v) }
func (w writer) u16(v uint16) writer    { return binary.BigEndian.AppendUint16(w, v) }
func (w writer) u32(v uint32) writer    { return binary.BigEndian.AppendUint32(w, v) }
func (w writer) varint(v int) writer    { return binary.AppendUvarint(w, uint64(v)) }
func (w writer) binary(v []byte) writer { return append(w.u16(uint16(len(v))), v...) }

// sized puts the length of all from start on in front of it.
func (w writer) sized(start int) writer {
	var length [maxLengthBytes]byte
	return slices.Insert(w, start, writer(length[:0]).varint(len(w)-start)...)
}

func begin(dst []byte, t Type) writer { return append(dst, t.first()) }

// end finishes the packet that begin started after dst.
func (w writer) end(dst []byte) []byte { return w.sized(len(dst) + 1) }
