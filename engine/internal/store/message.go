package store

import (
	"errors"
	"iter"

	"github.com/gannetmq/gannet/codec"
)

// Message is a stored message, as its publisher sent it.
type Message struct {
	codec.Envelope
	Body []byte
	// Bytes is its frame and, if it is split, its body.
	Bytes []byte
}

var errMessage = errors.New("a record holds something that is not a persistent message")

// Parse reads the message that data starts with, and returns the rest.
func (m *Message) Parse(data []byte) (rest []byte, err error) {
	frame, _ := codec.Next(data)
	if frame == nil || !frame.Type().IsMessage() {
		return nil, errMessage
	}
	if m.Body, err = m.Envelope.Parse(frame); err != nil || m.Address.IsChannel() || m.Class.Priority() == 0 || m.TTL > codec.MaxTTL {
		return nil, errMessage
	}
	end := len(frame)
	if m.Split {
		if end += m.BodyBytes; end > len(data) {
			return nil, errMessage
		}
		m.Body = data[len(frame):end]
	}
	m.Bytes = data[:end]
	return data[end:], nil
}

// Addresses yields the subjects that the message was published to, with their places.
func (m *Message) Addresses() iter.Seq2[int, codec.Address] {
	return func(yield func(int, codec.Address) bool) {
		also := m.Body[:m.AlsoBytes]
		for place, address := 0, m.Address; address != nil && yield(place, address); also = also[len(address):] {
			place, address = place+1, codec.NextAddress(also)
		}
	}
}

// Subjects returns how many they are.
func (m *Message) Subjects() (n int) {
	for range m.Addresses() {
		n++
	}
	return n
}
