package queue

import (
	"encoding/binary"
	"errors"
)

// Append appends the set as it is in memory, which is quick to write and to read.
//
//	+------------+----------+-----------+-----------+ - - - - - -
//	| chunks u32 | base u64 | words u16 | word u32… | next chunk
//	+------------+----------+-----------+-----------+ - - - - - -
func (s *Set) Append(dst []byte) []byte {
	dst = binary.LittleEndian.AppendUint32(dst, uint32(len(s.chunks)))
	for _, c := range s.chunks {
		dst = binary.LittleEndian.AppendUint16(binary.LittleEndian.AppendUint64(dst, c.base), uint16(len(c.words)))
		for _, w := range c.words {
			dst = binary.LittleEndian.AppendUint32(dst, w)
		}
	}
	return dst
}

var errSet = errors.New("a set of message numbers is malformed")

// ParseSet reads what Append wrote, and returns the rest of data. Numbers must be below 1<<63.
func ParseSet(data []byte) (s Set, rest []byte, err error) {
	const chunkHeadBytes = 10
	if len(data) < 4 {
		return s, nil, errSet
	}
	var next uint64 // the least number that may follow
	for left, rest := binary.LittleEndian.Uint32(data), data[4:]; ; left-- {
		if left == 0 {
			return s, rest, nil
		}
		if len(rest) < chunkHeadBytes {
			return s, nil, errSet
		}
		base, count := binary.LittleEndian.Uint64(rest), int(binary.LittleEndian.Uint16(rest[8:]))
		if rest = rest[chunkHeadBytes:]; count == 0 || count > min(chunkWords, len(rest)/4) || base&lowMask != 0 || base>>63 != 0 {
			return s, nil, errSet
		}
		c := chunk{base, make([]word, count)}
		for i := range c.words {
			c.words[i] = binary.LittleEndian.Uint32(rest[4*i:])
			if c.at(i) < next || c.endsAt(i) && (i == 0 || c.endsAt(i-1)) {
				return s, nil, errSet
			}
			if s.len++; c.endsAt(i) {
				s.len += int(c.at(i) - next)
			}
			next = c.at(i) + 1
		}
		s.chunks, rest = append(s.chunks, c), rest[4*count:]
	}
}
