package codec

import "encoding/binary"

// A bare message goes to all, fits one packet and has no options. Most messages
// are bare, so they get a way in and out that builds no Envelope.

// BareHeadBytes is the length of a bare message's frame without address and payload.
const BareHeadBytes = addressOffset

// AppendBare appends the frame of a bare message.
func AppendBare(dst []byte, class Class, address Address, payload []byte) []byte {
	length := uint32(BareHeadBytes + len(address) + len(payload))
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

// Class returns the class of a well-formed message frame.
func (f Frame) Class() Class { return Class(f[classOffset]) }

// Address returns the address of a well-formed message frame.
func (f Frame) Address() Address {
	return Address(f[addressOffset : addressOffset+addressBytes(f[addressOffset])])
}
