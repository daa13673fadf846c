package store

import "hash/crc32"

// Slots is how many parts the subjects fall into. A partition owns a range of them.
const Slots = 1024

// Slot returns the slot of a subject, which is the same in every release.
func Slot(subject []byte) uint16 { return uint16(crc32.Checksum(subject, castagnoli) % Slots) }

// Home returns which of so many partitions has a subject. For the name of a durable,
// which is in all of them, it is the one that decides what must be decided once.
func Home(name []byte, partitions int) int { return int(Slot(name)) * partitions / Slots }

// SlotsOf returns the range of a partition among so many.
func SlotsOf(partition, partitions int) (first, end uint16) {
	start := func(p int) uint16 { return uint16((p*Slots + partitions - 1) / partitions) }
	return start(partition), start(partition + 1)
}

// Owns reports whether this partition is the Home of a name.
func (s *State) Owns(name []byte) bool {
	slot := Slot(name)
	return s.FirstSlot <= slot && slot < s.EndSlot
}
