// Package codec is Gannet's wire protocol: frames, addresses, packets and
// compression. It does no I/O, and parses messages in place, without allocating.
// docs/protocol.md is the specification.
//
// Every frame starts with the same three bytes. Integers are little-endian.
//
//	+------------+---------+------------------+
//	| length u16 | type u8 | fields ...       |
//	+------------+---------+------------------+
//	|<------------------ length ------------->|
package codec

import "encoding/binary"

// Version is the protocol version that this package speaks.
const Version = 1

// Limits that the protocol itself sets.
const (
	MaxFrameBytes      = 8192
	MaxPacketBytes     = 7168
	MaxEnvelopeBytes   = MaxFrameBytes - MaxPacketBytes
	DefaultPacketBytes = 3072
	MaxPayloadBytes    = 64 << 20
	MaxHeaderBytes     = 1<<16 - 1
	MaxSubjectBytes    = 223
	MaxAlsoSubjects    = 255
	MaxNameBytes       = 255
	// MaxMessageBytes is the most of a message: its envelope, further addresses, headers and payload.
	MaxMessageBytes = MaxEnvelopeBytes + MaxAlsoSubjects*MaxAddressBytes + MaxHeaderBytes + MaxPayloadBytes
	// MaxUnfinished is how many split messages may be under way in one
	// direction of a connection: one for each priority.
	MaxUnfinished = MaxPriority
	// MaxUnconfirmed is how far a client's sequence may run ahead of its floor.
	MaxUnconfirmed = 1 << 16
	// MaxPrefetch is the most unacknowledged messages that a subscription can have.
	MaxPrefetch = 1 << 16
)

const (
	lengthBytes      = 2
	frameHeaderBytes = lengthBytes + 1
)

// Type says what a frame is.
type Type uint8

// Control frames, which need no credit.
const (
	TypeHello Type = 1 + iota
	TypeWelcome
	TypeError
	TypePing
	TypeOK
	TypeCredit
	TypeSubscribe
	TypeUnsubscribe
	TypePace
	TypeLoss
	TypeClosing
	TypeAck
	TypeSettled
	TypeConfirm
	TypeRefuse
	TypeAdmin
	TypeItem
	TypeMore
	TypeRules
	TypeEnded
	TypeDenied
	TypeMissed
	TypeReply
	TypeUnanswered
	TypeReplyCredit
	TypeChunk
	TypeNodes
	TypeOrdered
)

// Data frames, which use up credit.
const (
	TypeOrigin Type = 0x40 + iota
	TypePacket
	TypeAbort
	TypeSequence
	TypeStored

	// TypeMessage is the first of the message types, whose low bits are flags.
	TypeMessage Type = 0x80
)

// A control frame and a data frame that are never on the wire. A transport that
// can lose messages puts them into the stream that it receives.
const (
	TypeLost  Type = 0x3F
	TypePatch Type = 0x7F
)

// IsData reports whether frames of this type use up credit.
func (t Type) IsData() bool { return t >= TypeOrigin }

// IsMessage reports whether frames of this type hold an Envelope.
func (t Type) IsMessage() bool { return t >= TypeMessage }

// Frame is one whole frame, length and type included.
type Frame []byte

// Type returns the frame's type.
func (f Frame) Type() Type { return Type(f[2]) }

var errFrameLength = Errorf(CodeMalformed,
	"a frame's length must be %d to %d bytes; is the peer speaking another protocol?", frameHeaderBytes, MaxFrameBytes)

// Next returns the frame that stream starts with, or nil if it has not arrived
// whole yet.
func Next(stream []byte) (Frame, error) {
	if len(stream) < lengthBytes {
		return nil, nil
	}
	length := int(binary.LittleEndian.Uint16(stream))
	if !validLength(length) {
		return nil, errFrameLength
	}
	if length > len(stream) {
		return nil, nil
	}
	return stream[:length], nil
}

// First returns the frame that frames starts with. It is for bytes that are
// known to be whole frames.
func First(frames []byte) Frame {
	return frames[:binary.LittleEndian.Uint16(frames)]
}

// Missing returns how many more bytes must follow the start of a frame before
// Next can say more about it.
func Missing(start []byte) int {
	if len(start) < lengthBytes {
		return lengthBytes - len(start)
	}
	return int(binary.LittleEndian.Uint16(start)) - len(start)
}

// DataFrames returns the length of the whole data frames that stream starts with.
func DataFrames(stream []byte) (length int) {
	for len(stream)-length >= frameHeaderBytes {
		header := stream[length:][:frameHeaderBytes]
		size := int(binary.LittleEndian.Uint16(header))
		if !Frame(header).Type().IsData() || !validLength(size) || size > len(stream)-length {
			break
		}
		length += size
	}
	return length
}

func validLength(length int) bool {
	return uint(length-frameHeaderBytes) <= MaxFrameBytes-frameHeaderBytes
}
