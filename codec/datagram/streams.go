package datagram

import (
	"slices"

	"github.com/gannetmq/gannet/codec"
)

// stream is a split message that is under way.
type stream struct {
	id           uint32
	missingBytes int
	// head is that of its chunks.
	head chunk
}

// streams follows split messages, since a PACKET or ABORT frame does not say
// whether it is loose. It leaves it to the frames' reader to refuse bad ones.
type streams []stream

func (s streams) index(id uint32) int {
	return slices.IndexFunc(s, func(open stream) bool { return open.id == id })
}

// admits reports whether a stream can begin.
func (s streams) admits(id uint32) bool { return len(s) < codec.MaxUnfinished && s.index(id) < 0 }

// begin starts the stream of a split envelope, and reports whether it could.
func (s *streams) begin(e *codec.Envelope, head chunk) bool {
	admitted := s.admits(e.Stream)
	if admitted {
		*s = append(*s, stream{e.Stream, e.BodyBytes, head})
	}
	return admitted
}

// follow takes in a frame if it is a PACKET or ABORT of a stream of this sort,
// and returns the head for it.
func (s *streams) follow(frame codec.Frame, sort form) (head chunk, found bool) {
	id, data, ok := streamOf(frame)
	i := s.index(id)
	if !ok || i < 0 || (*s)[i].head.sort() != sort {
		return head, false
	}
	open := &(*s)[i]
	head = open.head
	if open.missingBytes -= len(data); open.missingBytes <= 0 {
		head.messages = 1
	}
	if open.missingBytes <= 0 || frame.Type() == codec.TypeAbort {
		*s = slices.Delete(*s, i, i+1)
	}
	return head, true
}

func streamOf(frame codec.Frame) (id uint32, data []byte, ok bool) {
	switch frame.Type() {
	case codec.TypePacket:
		packet, err := codec.ParsePacket(frame)
		return packet.Stream, packet.Data, err == nil
	case codec.TypeAbort:
		abort, err := codec.ParseAbort(frame)
		return abort.Stream, nil, err == nil
	}
	return 0, nil, false
}

// parseSplit reports whether a frame begins a split message, and reads it into e.
func parseSplit(e *codec.Envelope, frame codec.Frame) bool {
	if !frame.Type().IsMessage() || frame.Bare() > 0 {
		return false
	}
	_, err := e.Parse(frame)
	return err == nil && e.Split
}
