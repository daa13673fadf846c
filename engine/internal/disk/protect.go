package disk

import (
	"crypto/subtle"
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"slices"

	"github.com/gannetmq/gannet/wal"
)

// A protected file is 17 stripes of one size. The bodies of the first 16 hold the
// data and then n bytes of value n, for n from 1 to 16. The last body is their XOR.
//
//	| body | CRC32C of the body, started from the stripe's number, 4 little-endian |
const (
	dataStripes = 16
	allStripes  = dataStripes + 1
	sumBytes    = 4
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// striped is a protected file.
type striped []byte

func (s striped) stripeBytes() int { return len(s) / allStripes }

func (s striped) body(i int) []byte { return s[i*s.stripeBytes() : (i+1)*s.stripeBytes()-sumBytes] }

func (s striped) storedSum(i int) []byte { return s[(i+1)*s.stripeBytes()-sumBytes:] }

func (s striped) sum(i int) uint32 { return crc32.Update(uint32(i), castagnoli, s.body(i)) }

// rebuild makes one body the XOR of all others.
func (s striped) rebuild(lost int) {
	body := s.body(lost)
	clear(body)
	for i := range allStripes {
		if i != lost {
			subtle.XORBytes(body, body, s.body(i))
		}
	}
}

// Protect adds checksums and parity to data, so that damage within any one
// seventeenth of the result can be mended. It overwrites data if that has
// room for len(data)/16+85 more bytes.
func Protect(data []byte) []byte {
	bodyBytes := len(data)/dataStripes + 1
	size := allStripes * (bodyBytes + sumBytes)
	data = slices.Grow(data, size-len(data))
	for padding := dataStripes*bodyBytes - len(data); len(data) < dataStripes*bodyBytes; {
		data = append(data, byte(padding))
	}
	file := striped(data[:size])
	for i := dataStripes - 1; i > 0; i-- {
		copy(file.body(i), data[i*bodyBytes:])
	}
	file.rebuild(dataStripes)
	for i := range allStripes {
		binary.LittleEndian.PutUint32(file.storedSum(i), file.sum(i))
	}
	return file
}

// Unprotect returns the data of a protected file, which it overwrites. Any damage
// is a *wal.DamageError that names path. If it could be mended, data is not nil.
func Unprotect(path string, file []byte) (data []byte, err error) {
	s := striped(file)
	if len(s)%allStripes != 0 || s.stripeBytes() <= sumBytes {
		return nil, &wal.DamageError{Path: path, Offset: int64(len(s)), Cause: "the file has been cut short or added to"}
	}
	var bad []int
	for i := range allStripes {
		if binary.LittleEndian.Uint32(s.storedSum(i)) != s.sum(i) {
			bad = append(bad, i)
		}
	}
	if len(bad) > 0 {
		damage := &wal.DamageError{Path: path, Offset: int64(bad[0] * s.stripeBytes())}
		if len(bad) > 1 {
			damage.Cause = fmt.Sprintf("%d of its %d stripes fail their checksums, and only one can be rebuilt", len(bad), allStripes)
			return nil, damage
		}
		damage.Cause = fmt.Sprintf("a stripe of %d bytes fails its checksum, and can be rebuilt from the others", s.stripeBytes())
		s.rebuild(bad[0])
		err = damage
	}
	data = file[:0]
	for i := range dataStripes {
		data = append(data, s.body(i)...)
	}
	padding := int(data[len(data)-1])
	if padding < 1 || padding > dataStripes {
		return nil, &wal.DamageError{Path: path, Offset: int64(dataStripes*s.stripeBytes() - sumBytes - 1), Cause: "the padding is not valid"}
	}
	return data[:len(data)-padding], err
}
