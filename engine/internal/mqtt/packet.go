// Package mqtt is the wire format of MQTT 3.1.1 and 5 as a server needs it, and the
// mapping of its topics and properties to subjects and headers. It does no I/O and
// parses in place. docs/mqtt.md describes the mapping.
//
//	+--------+---------+------------------------+---------------+
//	| type 4 | flags 4 | length, 1 to 4 bytes   | fields ...    |
//	+--------+---------+------------------------+---------------+
package mqtt

import "encoding/binary"

// Version is the protocol level of a connection, or 0 before its CONNECT.
type Version uint8

// The versions.
const (
	V311 Version = 4
	V5   Version = 5
)

// Type says what a packet is.
type Type uint8

// The types.
const (
	TypeConnect Type = 1 + iota
	TypeConnack
	TypePublish
	TypePuback
	TypePubrec
	TypePubrel
	TypePubcomp
	TypeSubscribe
	TypeSuback
	TypeUnsubscribe
	TypeUnsuback
	TypePingreq
	TypePingresp
	TypeDisconnect
	TypeAuth
)

var typeNames = [...]string{
	"reserved", "CONNECT", "CONNACK", "PUBLISH", "PUBACK", "PUBREC", "PUBREL", "PUBCOMP",
	"SUBSCRIBE", "SUBACK", "UNSUBSCRIBE", "UNSUBACK", "PINGREQ", "PINGRESP", "DISCONNECT", "AUTH",
}

func (t Type) String() string { return typeNames[t] }

// first returns the first byte of any packet but a PUBLISH.
func (t Type) first() byte {
	if t == TypePubrel || t == TypeSubscribe || t == TypeUnsubscribe {
		return byte(t)<<4 | 2
	}
	return byte(t) << 4
}

const (
	// MaxFieldsBytes is the most of a packet that is not the payload of a PUBLISH.
	MaxFieldsBytes = 256 << 10
	// MaxStartBytes is the most of a packet before its fields.
	MaxStartBytes = 1 + maxLengthBytes

	maxLengthBytes = 4
	// wholeBytes is the size up to which a PUBLISH is read in one piece.
	wholeBytes = 8 << 10
)

// Packet is a packet from a client. Of a large PUBLISH it may be only the start.
type Packet struct {
	Version Version
	first   byte
	// fields is all that has come after the length, and Missing how much more will.
	fields  []byte
	Missing int
}

// Type returns the packet's type.
func (p *Packet) Type() Type { return Type(p.first >> 4) }

// Next reads the packet that stream starts with, and returns its size there. A size
// above that of stream says how much must have come before there is more to say.
func (p *Packet) Next(stream []byte) (size int, err error) {
	p.first = stream[0]
	switch t := p.Type(); {
	case p.Version == 0 && p.first != TypeConnect.first():
		return 0, Errorf(ProtocolError, "the first packet is not MQTT's CONNECT")
	case t == 0 || t != TypePublish && p.first != t.first():
		return 0, Errorf(Malformed, "a %s packet cannot start with 0x%02X", t, p.first)
	}
	length, n := varint(stream[1:])
	switch start := 1 + n; {
	case n == 0:
		return len(stream) + 1, nil
	case n < 0 || p.Version == V5 && n != varintBytes(length):
		return 0, Errorf(Malformed, "the length of a %s packet takes too many bytes", p.Type())
	default:
		p.fields = stream[start:min(start+length, len(stream))]
		p.Missing = length - len(p.fields)
		needed := length
		if length > wholeBytes && p.Type() == TypePublish {
			needed = min(p.payloadOffset(), length)
		}
		if needed > MaxFieldsBytes {
			return 0, Errorf(PacketTooLarge, "a %s packet has %d bytes that are no payload, and may have %d", p.Type(), needed, MaxFieldsBytes)
		}
		return start + max(needed, len(p.fields)), nil
	}
}

// payloadOffset returns that of a PUBLISH, or a lower bound that is beyond what has come.
func (p *Packet) payloadOffset() int {
	offset := 2
	if len(p.fields) >= offset {
		offset += int(binary.BigEndian.Uint16(p.fields))
	}
	if p.first&qosBits != 0 {
		offset += 2
	}
	if p.Version != V5 {
		return offset
	}
	length, n := varint(p.fields[min(offset, len(p.fields)):])
	if n == 0 {
		return max(offset, len(p.fields)) + 1
	}
	return offset + max(n, 0) + length
}

// varint returns the number that data starts with and its width, which is 0 if it is cut short and -1 if it is too long.
func varint(data []byte) (value, width int) {
	for i, b := range data {
		if value |= int(b&0x7F) << (7 * i); b < 0x80 {
			return value, i + 1
		} else if i == maxLengthBytes-1 {
			return 0, -1
		}
	}
	return 0, 0
}

func varintBytes(value int) (width int) {
	for width = 1; value >= 0x80; value >>= 7 {
		width++
	}
	return width
}
