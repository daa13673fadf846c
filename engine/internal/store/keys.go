package store

import (
	"crypto/sha256"
	"encoding/binary"
	"time"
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

// claim gives a message's key to an ID, or returns the ID that has it.
func (k *keys) claim(p *Publish, m *Message, id uint64) (holder uint64, taken bool) {
	k.text = k.text[:0].blob(p.Space).blob(p.User).blob(m.Address).blob(m.Key)
	digest := sha256.Sum256(k.text)
	hash := keyHash(digest[:])
	binary.LittleEndian.PutUint16(hash[:], Slot(m.Address.Subject()))
	if holder, taken = k.ids[hash]; taken {
		return holder, true
	}
	k.ids[hash], k.order = id, append(k.order, hash)
	return id, false
}

// HasRoomForKeys reports whether the window has fewer than some.
func (s *State) HasRoomForKeys(most int, now int64, window time.Duration) bool {
	return len(s.keys.order) < most || s.keys.oldestIsOver(now, window)
}
