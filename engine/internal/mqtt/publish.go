package mqtt

import (
	"encoding/binary"
	"time"

	"github.com/gannetmq/gannet/codec"
)

// Flags is those of a PUBLISH.
type Flags struct {
	QoS         uint8
	Retain, Dup bool
}

const (
	retainBit = 1 << 0
	qosBits   = 3 << 1
	dupBit    = 1 << 3
)

func (f Flags) first() byte {
	first := TypePublish.first() | f.QoS<<1
	if f.Retain {
		first |= retainBit
	}
	if f.Dup {
		first |= dupBit
	}
	return first
}

// Publish is a PUBLISH from a client, with its properties as a native message has them.
// It keeps its memory from one Parse to the next.
type Publish struct {
	Flags
	ID, Alias uint16
	// Topic may be empty if there is an alias.
	Topic []byte
	// Payload is as much as has come.
	Payload []byte

	TTL time.Duration
	// Reply is the Address of the response topic, or empty.
	Reply   codec.Address
	Headers codec.Headers
	// Priority and Grade, which is Gannet's QoS, are -1 unless a user property sets them.
	Priority, Grade int
	// Refusal is why this message cannot be taken, though the packet is in order.
	Refusal error

	// head is the fields before the payload.
	head []byte
}

// Parse parses and checks a PUBLISH, from which it borrows.
func (m *Publish) Parse(p *Packet) error {
	r := p.read()
	*m = Publish{
		Flags: Flags{p.first & qosBits >> 1, p.first&retainBit != 0, p.first&dupBit != 0},
		Reply: m.Reply[:0], Headers: m.Headers[:0], Priority: -1, Grade: -1,
	}
	r.require(m.QoS <= 2 && (m.QoS > 0 || !m.Dup), Malformed, "has QoS 3, or is a duplicate at QoS 0")
	if m.Topic = r.text(); m.QoS > 0 {
		m.ID = r.packetID()
	}
	for p := range r.properties(inPublish) {
		r.require(p.id != subscriptionID, ProtocolError, "from a client has a subscription identifier")
		m.takeProperty(&p)
	}
	r.require(isTopic(m.Topic) || len(m.Topic) == 0 && m.Alias != 0, ProtocolError, "has a topic that is empty or has a wildcard")
	m.head, m.Payload = p.fields[:len(p.fields)-len(r.rest)], r.rest
	return r.fault
}

// Repeats turns the whole packets at the start of stream that differ from this one only in a payload of
// at most maxPayload bytes into native frames, as long as dst has room. Start is what those have between
// their length and their payload. It returns how much of stream that takes.
func (m *Publish) Repeats(dst, stream, start []byte, maxPayload int) (_ []byte, taken, count, largestPayload int) {
	first, head := m.first(), m.head
	for rest := stream; len(rest) > 2 && rest[0] == first; count++ {
		offset, length := 2, int(rest[1])
		if length >= 0x80 { // and a third byte would make it too large
			if offset, length = 3, length&0x7F|int(rest[2])<<7; rest[2]-1 >= 0x7F {
				break
			}
		}
		size, end := length-len(head), offset+length
		if uint(size) > uint(maxPayload) || end > len(rest) || 2+len(start)+size > cap(dst)-len(dst) || string(rest[offset:end-size]) != string(head) {
			break
		}
		dst = codec.AppendWithHead(dst, start, rest[end-size:end])
		taken, largestPayload, rest = taken+end, max(largestPayload, size), rest[end:]
	}
	return dst, taken, count, largestPayload
}

// Delivery is a PUBLISH to a client, without its payload.
type Delivery struct {
	Flags
	ID, Alias uint16
	// Subject is nil if the client knows the alias.
	Subject, Reply []byte
	// TTL is what is left, or 0 for none.
	TTL             time.Duration
	Headers         codec.Headers
	SubscriptionIDs []uint32
}

// AppendHead appends the fields before the payload, and reports whether MQTT can hold them.
func (to *Peer) AppendHead(dst []byte, d *Delivery) (_ []byte, fits bool) {
	w, _ := writer(AppendTopic(writer(dst).u16(0), d.Subject)).endString(len(dst))
	if d.QoS > 0 {
		w = w.u16(d.ID)
	}
	if to.Version != V5 {
		return w, true
	}
	start := len(w)
	if d.Alias != 0 {
		w = w.u8(topicAlias).u16(d.Alias)
	}
	if d.TTL != 0 {
		w = w.u8(messageExpiry).u32(uint32((d.TTL + time.Second - 1) / time.Second))
	}
	for _, id := range d.SubscriptionIDs {
		w = w.u8(subscriptionID).varint(int(id))
	}
	w, fits = w.headers(d.Reply, d.Headers)
	return w.sized(start), fits
}

// AppendPublish appends a PUBLISH with a head up to its payload, which the caller appends.
func (f Flags) AppendPublish(dst, head []byte, payloadBytes int) []byte {
	return append(writer(dst).u8(f.first()).varint(len(head)+payloadBytes), head...)
}

// AppendRepeats turns the leading native frames that have some start between their length and their payload into
// PUBLISH packets with one head, until dst has grown to a size. It returns how much of frames that takes.
func (to *Peer) AppendRepeats(dst, frames, start []byte, flags Flags, head []byte, size int) (_ []byte, taken int, count int32) {
	first, offset := flags.first(), 2+len(start)
	for rest := frames; len(rest) >= offset && len(dst) < size; count++ {
		end := int(binary.LittleEndian.Uint16(rest))
		length := len(head) + end - offset
		if end < offset || string(rest[2:offset]) != string(start) || uint32(length+MaxStartBytes) > to.MaxPacketBytes {
			break
		}
		dst = append(append(writer(dst).u8(first).varint(length), head...), rest[offset:end]...)
		taken, rest = taken+end, rest[end:]
	}
	return dst, taken, count
}
