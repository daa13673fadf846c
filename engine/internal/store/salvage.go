package store

import (
	"encoding/binary"
	"hash/crc32"
	"slices"

	"github.com/gannetmq/gannet/codec"
	"github.com/gannetmq/gannet/queue"
)

// What a repair needs beyond a restart.

// LooksLikeRecord reports whether data starts with what may be a record's head.
// A checksum of all zeros or all ones is more likely a blank part of a disk.
func LooksLikeRecord(data []byte) bool {
	if RecordBytes(data) < RecordHeadBytes {
		return false
	}
	sum, k := binary.LittleEndian.Uint32(data), Record(data).kind()
	return k > 0 && k < kinds && sum != 0 && ^sum != 0
}

// MendHead puts right the record that data starts with, if all that is wrong is
// one byte of its length or its kind. It tries only lengths that could be right.
func MendHead(data []byte, couldEnd func(length int) bool) bool {
	if len(data) < RecordHeadBytes {
		return false
	}
	for at := crc32.Size; at < RecordHeadBytes; at++ {
		original := data[at]
		for data[at]++; data[at] != original; data[at]++ {
			if n := RecordBytes(data); n <= len(data) && LooksLikeRecord(data) && couldEnd(n) {
				if _, err := NextRecord(data); err == nil {
					return true
				}
			}
		}
	}
	return false
}

// Removal returns why a note removes messages, and which it may. There are none if it is another kind of note.
func (r Record) Removal() (cause Cause, spans []codec.Span) {
	fields := r.fields()
	fields.require(r.kind() == kindRemove)
	cause, _ = Cause(fields.number()), fields.int()
	return cause, slices.Collect(fields.spans())
}

// Live returns the numbers of the messages that the checkpoint gives to one of its Files.
func (r *Restoration) Live(file int) *queue.Set { return &r.live[file] }

// ExtendLeases makes each owed message count as one that may have been delivered.
func (s *State) ExtendLeases() {
	extend := func(l *Ledger) {
		for i := 0; l != nil && i < len(l.Lanes); i++ {
			l.Lanes[i].Lease = max(l.Lanes[i].Lease, s.NextNumber)
		}
	}
	for d := range s.durables {
		extend(&d.Ledger)
	}
	for _, space := range s.spaces {
		for _, subject := range space.queues[level{}] {
			extend(subject.Queue)
			extend(subject.Dead)
		}
	}
}
