package queue

import (
	"time"

	"github.com/gannetmq/gannet/codec"
)

// Time is a reading of a monotonic clock, from any start before the first reading.
type Time = time.Duration

// Run is the unit that routing and queueing work on: consecutive messages that
// share a class, a deadline and a fate. Under load a run is hundreds of
// messages, and only its bytes are touched more than once.
//
// A split message is a run of its own.
type Run struct {
	// Frames is whole message frames, back to back.
	Frames []byte
	// Buffer holds Frames, or is nil while they are borrowed. Its chain is the
	// body of a split message.
	Buffer *Buffer
	// Deadline is when the messages expire, or 0 for never.
	Deadline Time
	Count    int32
	// SplitBytes is the size of a split message's body, else 0.
	SplitBytes int32
	Class      codec.Class
}

// Keep copies borrowed frames into a buffer, which the caller then owns.
func (r *Run) Keep(m *Meter) {
	if r.Buffer == nil {
		r.Buffer = m.Copy(r.Frames)
		r.Frames = r.Buffer.B
	}
}

// Expired reports whether the run's time is up.
func (r *Run) Expired(now Time) bool { return r.Deadline != 0 && now >= r.Deadline }

// Prefix returns the fewest leading messages that make up at least n bytes, or
// all of them.
func (r *Run) Prefix(n int) (frames []byte, count int32) {
	if n >= len(r.Frames) || r.Count == 1 {
		return r.Frames, r.Count
	}
	end := 0
	for ; end < n; count++ {
		end += len(codec.First(r.Frames[end:]))
	}
	return r.Frames[:end], count
}

// Advance takes off what Prefix returned.
func (r *Run) Advance(frames []byte, count int32) {
	r.Frames, r.Count = r.Frames[len(frames):], r.Count-count
}

// SplitRun returns the run of a message whose body is in a chain, on stream 0. It takes over
// the caller's reference to the chain, and the caller owns the run's Buffer.
func SplitRun(m *Meter, e *codec.Envelope, body *Buffer, deadline Time) Run {
	var scratch [codec.MaxEnvelopeBytes]byte
	split := *e
	split.Split, split.Stream = true, 0
	head := m.Copy(split.Append(scratch[:0]))
	head.Next = body
	return Run{Frames: head.B, Buffer: head, Deadline: deadline, Count: 1, SplitBytes: int32(e.BodyBytes), Class: e.Class}
}
