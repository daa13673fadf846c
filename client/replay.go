package client

import (
	"strconv"
	"strings"

	"github.com/gannetmq/gannet/codec"
)

// replay is how far a subscription has got through the stored messages. The Conn's mutex guards it.
//
// Within a partition, numbers and IDs rise. So with one partition it resumes at the last ID,
// which one message has on each of its subjects, and passes over the numbers that it has had.
// With several it keeps its start, and resumes at its place in each.
type replay struct {
	// places has for each partition its own number of the next message that is wanted, or 0 before the first.
	places []uint64
}

// advance reports whether a message is new to the replay, and moves its start if it can.
func (r *replay) advance(m *Message, partitions int, start *uint64) bool {
	if len(r.places) != partitions { // at first, and when a broker has become a cluster, which numbers afresh
		r.places = make([]uint64, partitions)
	}
	partition, number := codec.PartitionOf(m.stored.Number)
	if partition >= partitions { // which no broker sends
		return true
	}
	// Another broker in the list may number lower, so with one partition a later ID counts too.
	if number < r.places[partition] && (partitions > 1 || m.ID() <= *start) {
		return false
	}
	if r.places[partition] = number + 1; partitions == 1 {
		*start = max(m.ID(), 1)
	}
	return true
}

// resumeAt returns the places for SUBSCRIBE.
func (r *replay) resumeAt() (places []uint64) {
	for partition, number := range r.places {
		if number > 0 && len(r.places) > 1 {
			places = append(places, codec.InPartition(partition, number))
		}
	}
	return places
}

// Bookmark returns how far a replay has got: past each message that its handler has been called with. It is a short
// text for FromBookmark. Unlike the last ID, it also holds on a cluster, whose partitions are replayed side by side.
func (s *Subscription) Bookmark() string {
	s.conn.mu.Lock()
	defer s.conn.mu.Unlock()
	text := strconv.AppendUint(nil, s.terms.From, 10)
	for _, number := range s.terms.replay.places {
		text = strconv.AppendUint(append(text, '.'), number, 10)
	}
	return string(text)
}

// FromBookmark starts a replay where another, of the same broker and pattern, has stopped. It does not go with Durable.
func FromBookmark(bookmark string) SubscribeOption {
	return func(t *terms) error {
		var numbers []uint64
		for field := range strings.SplitSeq(bookmark, ".") {
			number, err := strconv.ParseUint(field, 10, 63)
			partition, _ := codec.PartitionOf(number)
			if isStart := numbers == nil; err != nil || isStart && number == 0 || !isStart && partition != 0 || len(numbers) > codec.MaxPartitions {
				return codec.Errorf(codec.CodeOutOfRange, "%.80q is not the bookmark of a replay", bookmark)
			}
			numbers = append(numbers, number)
		}
		t.From, t.replay.places = numbers[0], numbers[1:]
		return nil
	}
}
