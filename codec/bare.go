package codec

import "encoding/binary"

// A bare message goes to all, fits one packet and has no options. Most messages
// are bare, so they get a way in and out that builds no Envelope.

// bareHeadBytes is the length of a bare message's frame without address and payload.
const bareHeadBytes = addressOffset

// AppendBare appends the frame of a bare message.
func AppendBare(dst []byte, class Class, address Address, payload []byte) []byte {
	length := uint32(bareHeadBytes + len(address) + len(payload))
	dst = binary.LittleEndian.AppendUint32(dst, length|uint32(TypeMessage)<<16|uint32(class)<<24)
	return append(append(dst, address...), payload...)
}

// Bare returns where the payload starts if f is a well-formed bare message, else 0.
func (f Frame) Bare() (payloadOffset int) {
	if len(f) <= addressOffset || f.Type() != TypeMessage {
		return 0
	}
	if offset := addressOffset + addressBytes(f[addressOffset]); offset <= len(f) {
		return offset
	}
	return 0
}

// Optionless is Bare, but also for a message that has an original address, is held, or goes to any.
func (f Frame) Optionless() (payloadOffset int) {
	if len(f) <= addressOffset || f.Type()&^(flagAny|flagHold|flagOriginal) != TypeMessage {
		return 0
	}
	offset := addressOffset + addressBytes(f[addressOffset])
	if f.HasOriginal() {
		if offset >= len(f) {
			return 0
		}
		offset += addressBytes(f[offset])
	}
	if offset > len(f) {
		return 0
	}
	return offset
}

// ToAny reports whether a message frame is for one receiver.
func (f Frame) ToAny() bool { return f.Type()&flagAny != 0 }

// HasOriginal reports whether a message frame has an original address.
func (f Frame) HasOriginal() bool { return f.Type()&flagOriginal != 0 }

// Original returns the original address of a well-formed message frame, or nil.
func (f Frame) Original() Address {
	if !f.HasOriginal() {
		return nil
	}
	return NextAddress(f[addressOffset+addressBytes(f[addressOffset]):])
}

// Class returns the class of a well-formed message frame.
func (f Frame) Class() Class { return Class(f[classOffset]) }

// IsPersistent reports whether a message frame, well-formed or not, has the persistent mode.
func (f Frame) IsPersistent() bool { return len(f) > classOffset && f.Class().Persistent() }

// Address returns the address of a well-formed message frame.
func (f Frame) Address() Address {
	return Address(f[addressOffset : addressOffset+addressBytes(f[addressOffset])])
}

// Head returns a message frame from its type up to its body.
func (f Frame) Head(bodyOffset int) []byte { return f[lengthBytes:bodyOffset] }

// AppendWithHead appends the message frame that has a Head and a body.
func AppendWithHead(dst, head, body []byte) []byte {
	return append(writer(dst).u16(uint16(lengthBytes+len(head)+len(body))).bytes(head), body...)
}

// Repeats measures the whole frames at the start of stream that have this head
// and a body of at most maxBody bytes.
func Repeats(stream, head []byte, maxBody int) (length, count, largestBody int) {
	bodyOffset := lengthBytes + len(head)
	for rest := stream; len(rest) >= bodyOffset; count++ {
		size := int(binary.LittleEndian.Uint16(rest))
		if uint(size-bodyOffset) > uint(maxBody) || size > len(rest) || string(rest[lengthBytes:bodyOffset]) != string(head) {
			break
		}
		length, largestBody, rest = length+size, max(largestBody, size-bodyOffset), rest[size:]
	}
	return length, count, largestBody
}
