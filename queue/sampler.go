package queue

import "time"

// A sample has about 100 messages a second, or 4 MB, and a second's worth at once.
const (
	// SampleInterval is the time from one of its small messages to the next.
	SampleInterval  = 10 * time.Millisecond
	sampleByteTime  = 250 * time.Nanosecond
	sampleBurstTime = time.Second
	// sampleBacklog is how many of its messages may wait for the receiver.
	sampleBacklog = int(sampleBurstTime / SampleInterval)
)

// Sampler picks the messages of a tail. The zero value is ready.
type Sampler struct {
	// Skipped is for the owner to count the others in, until it has told of them.
	Skipped   uint64
	busyUntil Time
}

// Takes reports whether a message of some size belongs to the sample, of which so many wait already.
func (s *Sampler) Takes(bytes, waiting int, now Time) bool {
	if s.busyUntil-now >= sampleBurstTime || waiting >= sampleBacklog {
		return false
	}
	s.busyUntil = max(s.busyUntil, now) + SampleInterval + Time(bytes)*sampleByteTime
	return true
}
