package datagram_test

import (
	"math/rand/v2"
	"slices"

	"github.com/gannetmq/gannet/codec"
)

var (
	subject    = codec.AppendSubject(nil, "a.b")
	persistent = codec.NewClass(codec.Persistent, 3, 1)
)

// message is what a reader must learn of one.
type message struct {
	origin     codec.Origin
	token      uint32
	persistent bool
	body       string
}

// account is what the loss of a message is booked to.
type account struct{ subscription, token uint32 }

// script makes up the stream of a broker, or else of a client.
type script struct {
	random   *rand.Rand
	isBroker bool
	stream   []byte

	origin codec.Origin
	begun  map[uint32]*transfer
	// finished has the messages in the order of their last bytes. The token of
	// each PING is how many came before it.
	finished  []message
	dataBytes int
	limit     uint64
}

type transfer struct {
	message
	offset int
}

func newScript(random *rand.Rand, isBroker bool) *script {
	s := &script{random: random, isBroker: isBroker, begun: map[uint32]*transfer{}}
	s.put(codec.Credit{}.Append(nil))
	return s
}

func (s *script) put(frame codec.Frame) {
	if s.stream = append(s.stream, frame...); frame.Type().IsData() {
		s.dataBytes += len(frame)
	}
}

// extend adds a frame or two.
func (s *script) extend() {
	stream := s.random.Uint32N(3) // few, so that they are used again
	switch roll := s.random.IntN(20); {
	case roll == 0:
		s.put(codec.Ping{Token: uint32(len(s.finished))}.Append(nil))
	case roll == 1:
		s.limit += s.random.Uint64N(1000)
		s.put(codec.Credit{Consumed: s.limit / 2, Window: uint32(s.limit - s.limit/2)}.Append(nil))
	case roll < 12:
		m, e := s.message(s.random.IntN([]int{10, 200, 200, codec.MaxPacketBytes}[s.random.IntN(4)]))
		s.put(append(e.Append(nil), m.body...))
		s.finished = append(s.finished, m)
	case s.begun[stream] == nil:
		m, e := s.message(1 + s.random.IntN(6000))
		e.Split, e.Stream = true, stream
		s.put(e.Append(nil))
		s.begun[stream] = &transfer{message: m}
	case roll == 12:
		s.put(codec.Abort{Stream: stream}.Append(nil))
		delete(s.begun, stream)
	default:
		s.packet(stream)
	}
}

// message makes one up, and sends its ORIGIN if it needs one.
func (s *script) message(size int) (message, codec.Envelope) {
	body := make([]byte, size)
	for i := range body {
		body[i] = byte(s.random.Uint32())
	}
	m := message{persistent: s.random.IntN(4) == 0, body: string(body)}
	e := codec.Envelope{Address: subject, Class: codec.DefaultClass, BodyBytes: size}
	if m.persistent {
		e.Class = persistent
	} else if s.random.IntN(4) == 0 {
		m.token = s.random.Uint32()
		e.Token = m.token
	}
	if !s.isBroker {
		return m, e
	}
	if s.origin.ID == 0 || m.persistent != (s.origin.ID <= codec.MaxPersistentID) || s.random.IntN(4) == 0 {
		s.origin = codec.Origin{Subscription: s.random.Uint32N(3), Connection: 7, ID: 1 + s.random.Uint64N(1<<60)}
		if !m.persistent {
			s.origin.ID += codec.MaxPersistentID
		}
		s.put(s.origin.Append(nil))
	}
	m.origin = s.origin
	s.origin.ID++
	return m, e
}

func (s *script) packet(stream uint32) {
	t := s.begun[stream]
	n := min(1+s.random.IntN(4000), len(t.body)-t.offset)
	s.put(codec.AppendPackets(nil, stream, t.offset, []byte(t.body[t.offset:][:n]), n))
	if t.offset += n; t.offset == len(t.body) {
		s.finished = append(s.finished, t.message)
		delete(s.begun, stream)
	}
}

// finish ends all split messages, and then the stream with a PING.
func (s *script) finish() {
	for stream := range uint32(3) {
		for s.begun[stream] != nil {
			s.packet(stream)
		}
	}
	s.put(codec.Ping{Token: uint32(len(s.finished))}.Append(nil))
}

func (s *script) accountOf(m message) account {
	if s.isBroker {
		return account{subscription: m.origin.Subscription}
	}
	return account{token: m.token}
}

func only(persistent bool, messages []message) []message {
	return slices.DeleteFunc(slices.Clone(messages), func(m message) bool { return m.persistent != persistent })
}
