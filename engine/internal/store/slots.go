package store

import (
	"encoding/binary"
	"hash/crc32"
	"maps"
	"slices"

	"github.com/gannetmq/gannet/codec"
	"github.com/gannetmq/gannet/queue"
)

// Slots is how many parts the subjects fall into. A partition owns a range of them.
const Slots = 1024

// Slot returns the slot of a subject, which is the same in every release. A CRC alone is linear, and
// would leave half of the partitions without any of some subjects that differ in one character.
func Slot(subject []byte) uint16 {
	const golden = 0x9E3779B1
	return uint16(crc32.Checksum(subject, castagnoli) * golden / (1 << 32 / Slots))
}

// Home returns which of so many partitions has a subject. For the name of a durable,
// which is in all of them, it is the one that decides what must be decided once.
func Home(name []byte, partitions int) int { return int(Slot(name)) * partitions / Slots }

// SlotsOf returns the range of a partition among so many.
func SlotsOf(partition, partitions int) (first, end uint16) {
	start := func(p int) uint16 { return uint16((p*Slots + partitions - 1) / partitions) }
	return start(partition), start(partition + 1)
}

// Owns reports whether this partition is the Home of a name.
func (s *State) Owns(name []byte) bool { return s.ownsSlot(Slot(name)) }

func (s *State) ownsSlot(slot uint16) bool { return s.FirstSlot <= slot && slot < s.EndSlot }

// Own makes the state that of a partition among so many.
func (s *State) Own(partition, partitions int) {
	s.Partition = uint8(partition)
	s.FirstSlot, s.EndSlot = SlotsOf(partition, partitions)
}

// Narrow is Own for a state that has had all slots. It drops what other partitions
// get, which is no loss to tell of. What must be in one only goes to partition 0.
func (s *State) Narrow(partition, partitions int) {
	s.Own(partition, partitions)
	losses := map[*Durable]Losses{}
	for d := range s.durables {
		if partition != 0 {
			d.Lost, d.Told = Losses{}, Losses{}
		}
		if losses[d] = d.Lost; d.Session != nil {
			s.narrowSession(d)
		}
	}
	s.Notices = slices.DeleteFunc(s.Notices, func(n Notice) bool { return !s.Owns(n.To.Subject()) })
	var foreign []codec.Span
	for row := range s.scan(queue.Everything, s.finderOf(func(subject *Subject) bool { return !s.Owns(subject.Address.Subject()) })) {
		foreign = Extend(foreign, row.Span())
		s.unreached.Remove(row.Span())
	}
	_ = s.Apply(AppendRemove(nil, Purged, 0, foreign), new(Effects)) // which is well formed
	for d, lost := range losses {
		d.Lost = lost
	}
	s.Forget(func(*File) bool { return true })
	s.keys.order = slices.DeleteFunc(s.keys.order, func(hash keyHash) bool {
		foreign := !s.ownsSlot(binary.LittleEndian.Uint16(hash[:]))
		if foreign {
			delete(s.keys.ids, hash)
		}
		return foreign
	})
}

func (s *State) narrowSession(d *Durable) {
	if !s.Owns([]byte(d.Name)) {
		s.setWill(d, Will{})
	}
	maps.DeleteFunc(d.Session.Exchanges, func(_ uint32, x Exchange) bool {
		if x.Stage != AwaitsPubrel {
			for row := range s.Rows(codec.Span{From: x.Number, To: x.Number + 1}) {
				return !s.Owns(s.Subject(row).Address.Subject())
			}
		}
		return s.Partition != 0
	})
}

// DivideNotes returns each partition's share of the notes of an MQTT session. Those that
// speak of a message go to its partition, with its number there, those of a will to the home, and the others to all.
func DivideNotes(notes []byte, home, partitions int) [][]byte {
	shares := make([][]byte, partitions)
	for len(notes) > 0 {
		note := Record(notes[:RecordBytes(notes)])
		r := note.fields()
		switch key := (SessionKey{r.blob(), r.text()}); note.kind() {
		case kindAck:
			for span := range r.spans() {
				p, from := codec.PartitionOf(span.From)
				shares[p] = AppendAck(shares[p], key.Space, key.Name, []codec.Span{{From: from, To: from + uint64(span.Len())}})
			}
		case kindExchange:
			x, over := r.exchange(), r.flag()
			p, number := codec.PartitionOf(x.Number)
			shares[p] = key.AppendExchange(shares[p], Exchange{x.ID, x.Stage, number}, over)
		case kindWill:
			shares[home] = append(shares[home], note...)
		default:
			for p := range shares {
				shares[p] = append(shares[p], note...)
			}
		}
		notes = notes[len(note):]
	}
	return shares
}
