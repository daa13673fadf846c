package store

import (
	"github.com/gannetmq/gannet/codec"
	"github.com/gannetmq/gannet/queue"
)

// repeats is the messages of the last record without copies that were stored before. Their copies are not stored either.
type repeats struct {
	// whole has IDs, and parts the subjects on which the key of a new message was taken.
	whole queue.Set
	parts map[repeatedPart]bool
}

type repeatedPart struct {
	id      uint64
	address string
}

func (r *repeats) forget() {
	if r.parts = nil; r.whole.Len() > 0 {
		r.whole.Remove(queue.Everything)
	}
}

func (r *repeats) isPart(id uint64, address codec.Address) bool {
	return r.parts != nil && r.parts[repeatedPart{id, string(address)}]
}

func (r *repeats) has(id uint64, address codec.Address) bool {
	return r.whole.Contains(id) || r.isPart(id, address)
}

// claimKey claims the key of the next message on each of its subjects. If it is
// taken on all, the message is a duplicate, and gets the ID that has it on the first.
func (s *State) claimKey(p *Publish, m *Message) (id uint64, duplicate bool) {
	duplicate = true
	for place, address := range m.Addresses() {
		holder := s.keys.claim(p, address, m.Key, s.NextID)
		if place == 0 {
			id = holder
		}
		if holder == s.NextID {
			duplicate = false
		} else if m.AlsoBytes > 0 {
			if s.repeats.parts == nil {
				s.repeats.parts = map[repeatedPart]bool{}
			}
			s.repeats.parts[repeatedPart{s.NextID, string(address)}] = true
		}
	}
	if duplicate {
		return id, true
	}
	return s.NextID, false
}
