package bench

import (
	"encoding/binary"
	"math/rand/v2"
	"time"
)

// A payload starts with two little-endian words, and noise fills the rest:
//
//	 0                   6           8                      16
//	+-------------------+-----------+-----------------------+
//	| sequence          | publisher | stamp                 |
//	+-------------------+-----------+-----------------------+
//
// The stamp is when the message should have been sent, in nanoseconds since the
// run began. Most messages are unstamped.
const (
	headerSize   = 16
	sequenceBits = 48
	unstamped    = time.Duration(0)
)

// A serial identifies a message. Adding one gives the publisher's next.
type serial uint64

func firstSerial(publisher int) serial { return serial(publisher) << sequenceBits }

func (s serial) publisher() int   { return int(s >> sequenceBits) }
func (s serial) sequence() uint64 { return uint64(s) & (1<<sequenceBits - 1) }

// newPayload is noise so that compression along the way flatters nobody.
func newPayload(size int) []byte {
	payload := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{}).Read(payload) // never fails
	return payload
}

func putHeader(payload []byte, s serial, stamp time.Duration) {
	header := payload[:headerSize]
	binary.LittleEndian.PutUint64(header, uint64(s))
	binary.LittleEndian.PutUint64(header[8:], uint64(stamp))
}

func readHeader(payload []byte) (s serial, stamp time.Duration) {
	header := payload[:headerSize]
	return serial(binary.LittleEndian.Uint64(header)), time.Duration(binary.LittleEndian.Uint64(header[8:]))
}
