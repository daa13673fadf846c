package store

import (
	"encoding/binary"
	"math"
)

// MaxOffset is the highest of the Offsets.
const MaxOffset = math.MaxUint16

// Offsets says how far the sequence number of each message of a record is above the first, as a little-endian u16.
// The numbers between them are those of other partitions' messages. It is empty if there are none.
type Offsets []byte

// At returns that of the message at a place.
func (o Offsets) At(place int) uint64 {
	if len(o) < 2*place+2 {
		return uint64(place)
	}
	return uint64(binary.LittleEndian.Uint16(o[2*place:]))
}

// Append adds the offsets of count messages that follow each other, from a place on.
func (o Offsets) Append(place int, first uint64, count int) Offsets {
	if len(o) == 0 && first == uint64(place) {
		return o
	}
	for earlier := len(o) / 2; earlier < place; earlier++ {
		o = binary.LittleEndian.AppendUint16(o, uint16(earlier))
	}
	for i := range uint64(count) {
		o = binary.LittleEndian.AppendUint16(o, uint16(first+i))
	}
	return o
}
