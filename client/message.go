package client

import (
	"iter"
	"time"

	"github.com/gannetmq/gannet/codec"
)

// Message is a message as a handler gets it. The Message and its Data are
// borrowed until the handler returns; Clone keeps them. The strings that its
// methods return are the caller's. One that a test makes by hand is a
// non-persistent message without a subject.
type Message struct {
	Data []byte

	head     codec.Frame // the frame, up to its body
	headers  codec.Headers
	origin   codec.Origin
	subjects *subjects // nil in a clone
	memory   []byte    // holds a reply

	// These are set only for a persistent message.
	stored       codec.Stored
	subscription *Subscription

	// judged says that the handler has acknowledged it itself, or refused it.
	judged, refused bool
}

// Clone returns a copy that may be kept, and used on any goroutine.
func (m *Message) Clone() *Message {
	clone := new(Message)
	clone.copyFrom(m, make([]byte, 0, m.size()))
	return clone
}

func (m *Message) size() int { return len(m.head) + len(m.headers) + len(m.Data) }

// copyFrom makes m a copy of other, held in memory.
func (m *Message) copyFrom(other *Message, memory []byte) {
	keep := func(part []byte) []byte {
		memory = append(memory, part...)
		return memory[len(memory)-len(part) : len(memory) : len(memory)]
	}
	m.head, m.headers, m.Data, m.origin = keep(other.head), keep(other.headers), keep(other.Data), other.origin
	m.stored, m.subscription, m.judged = other.stored, other.subscription, false
}

func (m *Message) envelope() (e codec.Envelope) {
	if len(m.head) > 0 {
		_, _ = e.Parse(m.head) // fills in e, and then misses the body
	}
	return e
}

func (m *Message) class() codec.Class {
	if len(m.head) == 0 {
		return codec.DefaultClass
	}
	return m.head.Class()
}

// Subject returns the subject that the message was published to, or for a
// channel, the channel as text. It allocates only for a subject that is new.
func (m *Message) Subject() string {
	if len(m.head) == 0 {
		return ""
	}
	return m.subjects.text(m.head.Address())
}

// OriginalSubject returns the subject that the message was published to before it crossed
// a link, or for a reply, that of the request. For any other message it returns "".
func (m *Message) OriginalSubject() string {
	if len(m.head) == 0 || !m.head.HasOriginal() {
		return ""
	}
	return m.subjects.text(m.head.Original())
}

// ID returns the ID that the broker gave the message.
func (m *Message) ID() uint64 { return m.origin.ID }

// Sender returns the ID of the publisher's connection.
func (m *Message) Sender() uint32 { return m.origin.Connection }

// Priority returns the message's priority.
func (m *Message) Priority() int { return m.class().Priority() }

// QoS returns the message's QoS.
func (m *Message) QoS() int { return m.class().QoS() }

// TTL returns the time to live that the message reached the broker with, or 0.
func (m *Message) TTL() time.Duration { return m.envelope().TTL }

// Persistent reports whether the message was stored.
func (m *Message) Persistent() bool { return m.class().Persistent() }

// Time returns when a persistent message was stored, and else the zero time.
func (m *Message) Time() time.Time {
	if !m.Persistent() {
		return time.Time{}
	}
	return codec.IDTime(m.ID())
}

// Partition returns the one in which a cluster has stored the message, and else 0.
func (m *Message) Partition() int {
	if !m.Persistent() {
		return 0
	}
	partition, _ := codec.PartitionOf(m.stored.Number)
	return partition
}

// Deliveries is 1 if nobody can have had this message in this subscription's
// place before, and one more for each time that somebody may have.
func (m *Message) Deliveries() int {
	if !m.Persistent() {
		return 1
	}
	return int(m.stored.Deliveries)
}

// Queued reports whether the message was taken from a queue, so that no other subscription gets it.
func (m *Message) Queued() bool { return m.Persistent() && m.stored.Queued && m.stored.Owed }

// DeadLetter reports whether the message is one. Subject is the one it was published to.
func (m *Message) DeadLetter() bool { return m.Persistent() && m.stored.Dead }

// Retained reports whether the message comes as a retained value from before the
// subscription. One that is published with Retain while that exists does not.
func (m *Message) Retained() bool { return m.Persistent() && m.stored.Retained }

// Key returns the publisher's key, or "".
func (m *Message) Key() string { return string(m.envelope().Key) }

// Cost returns the message's cost.
func (m *Message) Cost() uint32 { return m.envelope().Cost }

// ReplyTo returns the subject on which an answer is expected, or "".
func (m *Message) ReplyTo() string { return string(m.envelope().Reply) }

// Header returns the value of the first header with this key, or "".
func (m *Message) Header(key string) string { return string(m.HeaderBytes(key)) }

// HeaderBytes is Header without a copy, and returns nil if there is none. The bytes are borrowed, as Data is.
func (m *Message) HeaderBytes(key string) []byte {
	for k, value := range m.headers.All() {
		if string(k) == key {
			return value[:len(value):len(value)]
		}
	}
	return nil
}

// Headers yields each header's key and value, in the order they were given.
func (m *Message) Headers() iter.Seq2[string, string] {
	return func(yield func(key, value string) bool) {
		for key, value := range m.headers.All() {
			if !yield(string(key), string(value)) {
				return
			}
		}
	}
}

// maxKnownSubjects is how many a dispatcher keeps, or a subscription's workers together.
const maxKnownSubjects = 1 << 18

// subjects keeps the strings of recent subjects, so that Message.Subject can
// return a real string and still not allocate. It is for one goroutine.
type subjects struct {
	limit int // at which it starts afresh
	last  subject
	known map[string]subject // by address
}

type subject struct{ address, text string }

func (s *subjects) text(address codec.Address) string {
	if s == nil {
		return address.String()
	}
	if s.last.address != string(address) {
		var known bool
		if s.last, known = s.known[string(address)]; !known {
			if s.known == nil || len(s.known) == s.limit {
				s.known = map[string]subject{}
			}
			s.last = subject{string(address), address.String()}
			s.known[s.last.address] = s.last
		}
	}
	return s.last.text
}
