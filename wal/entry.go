package wal

import (
	"encoding/binary"
	"hash/crc32"
)

// A segment is entries end to end. The size is tidwall's framing, and counts
// all that follows it. Integers are little-endian.
//
//	| size uvarint | index 8 | term 8 | salt 4 | data CRC 4 | head CRC 4 | data |
//
// The head CRC covers the size and the rest of the head, and starts from the
// entry's offset. So the size can be trusted when the data is torn, and a copy
// of an entry inside a payload is not valid where it lies. The salt is the
// log's own random number, which the author of a payload cannot know.
const (
	termAt    = 8
	saltAt    = 16
	dataSumAt = 20
	headSumAt = 24
	headBytes = 28

	// The term's two highest bits are flags. A joined entry shares its fsync with the one before.
	markedBit = 1 << 63
	joinedBit = 1 << 62
)

func (e *Entry) termField(joined bool) uint64 {
	field := e.Term
	if e.Marked {
		field |= markedBit
	}
	if joined {
		field |= joinedBit
	}
	return field
}

// LeadBytes is how much of its head Intact needs before an entry's data.
const LeadBytes = headBytes

// Intact reports whether bytes that were read from a segment are the entry with an index and a term.
func Intact(leadAndData []byte, index, term uint64) bool {
	fields, data := leadAndData[:LeadBytes], leadAndData[LeadBytes:]
	return le.Uint64(fields) == index && le.Uint64(fields[termAt:])&MaxTerm == term &&
		le.Uint32(fields[dataSumAt:]) == crc32.Checksum(data, castagnoli)
}

var (
	castagnoli = crc32.MakeTable(crc32.Castagnoli)
	le         = binary.LittleEndian
)

// head is the verified start of an entry.
type head struct {
	index, term    uint64
	marked, joined bool
	salt, dataSum  uint32
	data, end      int64 // offsets in the segment; the end may lie beyond a torn one
}

// appendHead appends all that precedes data in an entry that starts at offset.
func appendHead(dst []byte, offset int64, index, term uint64, salt uint32, data []byte) []byte {
	start := len(dst)
	dst = binary.AppendUvarint(dst, uint64(headBytes+len(data)))
	dst = le.AppendUint64(dst, index)
	dst = le.AppendUint64(dst, term)
	dst = le.AppendUint32(dst, salt)
	dst = le.AppendUint32(dst, crc32.Checksum(data, castagnoli))
	return le.AppendUint32(dst, crc32.Update(uint32(offset), castagnoli, dst[start:]))
}

// parseHead reads the head at an offset of a segment, if a valid one is there.
func parseHead(file []byte, offset int64) (h head, ok bool) {
	rest := file[offset:]
	size, n := binary.Uvarint(rest[:min(len(rest), binary.MaxVarintLen32)])
	if n <= 0 || size < headBytes || len(rest) < n+headBytes {
		return head{}, false
	}
	fields := rest[n:]
	if le.Uint32(fields[headSumAt:]) != crc32.Update(uint32(offset), castagnoli, rest[:n+headSumAt]) {
		return head{}, false
	}
	term := le.Uint64(fields[termAt:])
	return head{
		index: le.Uint64(fields), term: term & MaxTerm, marked: term&markedBit != 0, joined: term&joinedBit != 0,
		salt: le.Uint32(fields[saltAt:]), dataSum: le.Uint32(fields[dataSumAt:]),
		data: offset + int64(n) + headBytes, end: offset + int64(n) + int64(size),
	}, true
}

// fault says what is wrong with the entry's data, or "" if nothing is.
func (h head) fault(file []byte) string {
	switch {
	case h.end > int64(len(file)):
		return "is cut short"
	case crc32.Checksum(file[h.data:h.end], castagnoli) != h.dataSum:
		return "fails its checksum"
	}
	return ""
}
