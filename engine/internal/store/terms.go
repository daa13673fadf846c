package store

import (
	"encoding/binary"
	"time"

	"github.com/gannetmq/gannet/codec"
)

// Terms is how a message is stored on one of its subjects.
type Terms struct {
	// TTL, unless 0, replaces the record's.
	TTL time.Duration
	// Waits says that it is held, and has found no subscription but for durables.
	Waits bool
}

// TermsList has the Terms for each subject of a message that is alone in its record, as a little-endian u64:
// twice the TTL in milliseconds, plus 1 if it waits. It is empty if the record and the message say all.
type TermsList []byte

const termsBytes = 8

// Append adds those of the next subject.
func (l TermsList) Append(t Terms) TermsList {
	packed := uint64(t.TTL.Milliseconds()) << 1
	if t.Waits {
		packed++
	}
	return binary.LittleEndian.AppendUint64(l, packed)
}

// At returns those of the subject at a place.
func (l TermsList) At(place int) Terms {
	if len(l) < termsBytes*(place+1) {
		return Terms{}
	}
	packed := binary.LittleEndian.Uint64(l[termsBytes*place:])
	return Terms{time.Duration(min(packed>>1, uint64(codec.MaxTTL.Milliseconds()))) * time.Millisecond, packed&1 == 1}
}

// termsOf returns those of a message of the record, on its subject at a place.
func (p *Publish) termsOf(m *Message, place int) Terms {
	if len(p.Terms) > 0 {
		return p.Terms.At(place)
	}
	return Terms{Waits: m.Hold && !p.Heard}
}
