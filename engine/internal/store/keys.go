package store

import (
	"crypto/sha256"
	"encoding/binary"
	"time"

	"github.com/gannetmq/gannet/codec"
)

// keyHash is a subject's slot, and then a digest of a key with its namespace, user and subject.
type keyHash [16]byte

// keys knows the keys of the last window, and which message had each.
type keys struct {
	ids   map[keyHash]uint64
	order []keyHash // oldest first
	text  writer
}

// expire forgets the keys that are out of a record's window.
func (k *keys) expire(p *Publish) {
	for k.oldestIsOver(timeOf(p.ID), p.KeyWindow) {
		delete(k.ids, k.order[0])
		if k.order = k.order[1:]; len(k.order) == 0 && cap(k.order) > pageRows {
			k.ids, k.order = map[keyHash]uint64{}, nil
		}
	}
}

func (k *keys) oldestIsOver(now int64, window time.Duration) bool {
	return len(k.order) > 0 && timeOf(k.ids[k.order[0]])+window.Milliseconds() <= now
}

// claim gives a key on a subject to an ID unless another has it, and returns the one that has it then.
func (k *keys) claim(p *Publish, address codec.Address, key []byte, id uint64) (holder uint64) {
	k.text = k.text[:0].blob(p.Space).blob(p.User).blob(address).blob(key)
	digest := sha256.Sum256(k.text)
	hash := keyHash(digest[:])
	binary.LittleEndian.PutUint16(hash[:], Slot(address.Subject()))
	if holder, taken := k.ids[hash]; taken {
		return holder
	}
	k.ids[hash], k.order = id, append(k.order, hash)
	return id
}

// HasRoomForKeys reports whether the window has fewer than some.
func (s *State) HasRoomForKeys(most int, now int64, window time.Duration) bool {
	return len(s.keys.order) < most || s.keys.oldestIsOver(now, window)
}
