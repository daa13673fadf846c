package codec

import "slices"

// Reassembler follows the split messages of one direction of a connection, whose
// packets interleave. It sees to it that each body arrives in order and at its
// announced size. Keeping the bytes is left to the caller, in a T for each
// message: a client wants them in one piece, a broker does not.
//
// A pointer that a method returns is good until the next Begin or End.
type Reassembler[T any] struct {
	unfinished []Unfinished[T]
}

// Unfinished is a split message that is under way.
type Unfinished[T any] struct {
	Stream        uint32
	BodyBytes     int
	ReceivedBytes int
	Kept          T
}

// Whole reports whether the last packet has arrived.
func (u *Unfinished[T]) Whole() bool { return u.ReceivedBytes == u.BodyBytes }

// Begin starts the message that a split envelope announces.
func (r *Reassembler[T]) Begin(e *Envelope) (*Unfinished[T], error) {
	if r.index(e.Stream) >= 0 {
		return nil, Errorf(CodeProtocol, "stream %d was begun twice", e.Stream)
	}
	if len(r.unfinished) == MaxUnfinished {
		return nil, Errorf(CodeProtocol, "more than %d messages are unfinished", MaxUnfinished)
	}
	r.unfinished = append(r.unfinished, Unfinished[T]{Stream: e.Stream, BodyBytes: e.BodyBytes})
	return &r.unfinished[len(r.unfinished)-1], nil
}

// Add counts a PACKET frame towards its message, and returns both the message
// and the packet's data.
func (r *Reassembler[T]) Add(f Frame) (*Unfinished[T], []byte, error) {
	p, err := ParsePacket(f)
	if err != nil {
		return nil, nil, err
	}
	u, err := r.find(p.Stream)
	if err != nil {
		return nil, nil, err
	}
	if int(p.Offset) != u.ReceivedBytes || len(p.Data) == 0 || len(p.Data) > u.BodyBytes-u.ReceivedBytes {
		return nil, nil, Errorf(CodeProtocol, "a packet of %d bytes at offset %d does not continue stream %d, which has %d of %d bytes",
			len(p.Data), p.Offset, p.Stream, u.ReceivedBytes, u.BodyBytes)
	}
	u.ReceivedBytes += len(p.Data)
	return u, p.Data, nil
}

// Abort ends the message that an ABORT frame names, and returns what was kept of it.
func (r *Reassembler[T]) Abort(f Frame) (kept T, err error) {
	abort, err := ParseAbort(f)
	if err != nil {
		return kept, err
	}
	u, err := r.find(abort.Stream)
	if err != nil {
		return kept, err
	}
	return r.End(u), nil
}

// End forgets a message and returns what was kept of it.
func (r *Reassembler[T]) End(u *Unfinished[T]) T {
	kept, i := u.Kept, r.index(u.Stream)
	r.unfinished = slices.Delete(r.unfinished, i, i+1)
	return kept
}

// All returns the messages that are under way.
func (r *Reassembler[T]) All() []Unfinished[T] { return r.unfinished }

func (r *Reassembler[T]) find(stream uint32) (*Unfinished[T], error) {
	i := r.index(stream)
	if i < 0 {
		return nil, Errorf(CodeProtocol, "stream %d has not been begun", stream)
	}
	return &r.unfinished[i], nil
}

func (r *Reassembler[T]) index(stream uint32) int {
	for i := range r.unfinished {
		if r.unfinished[i].Stream == stream {
			return i
		}
	}
	return -1
}
