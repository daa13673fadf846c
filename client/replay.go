package client

import (
	"slices"

	"github.com/gannetmq/gannet/codec"
)

// replay is how far a subscription has got through the stored messages. The Conn's mutex guards it.
//
// Within a partition, numbers and IDs rise. So with one partition it resumes at the last ID,
// which one message has on each of its subjects, and passes over the numbers that it has had.
// With several it keeps its start, and resumes at its place in each.
type replay struct {
	// places has for each partition the next number that is wanted, or 0 before its first.
	places []uint64
}

// advance reports whether a message is new to the replay, and moves its start if it can.
func (r *replay) advance(m *Message, partitions int, start *uint64) bool {
	if len(r.places) != partitions { // at first, and when a broker has become a cluster, which numbers afresh
		r.places = make([]uint64, partitions)
	}
	partition, _ := codec.PartitionOf(m.stored.Number)
	if partition >= partitions { // which no broker sends
		return true
	}
	if m.stored.Number < r.places[partition] {
		return false
	}
	if r.places[partition] = m.stored.Number + 1; partitions == 1 {
		*start = max(m.ID(), 1)
	}
	return true
}

// resumeAt returns the places for SUBSCRIBE.
func (r *replay) resumeAt() []uint64 {
	if len(r.places) < 2 {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(r.places), func(place uint64) bool { return place == 0 })
}
