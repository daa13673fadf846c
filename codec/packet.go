package codec

// PacketHeadBytes is the length of a PACKET frame without its data.
const PacketHeadBytes = frameHeaderBytes + 8

// Packet is a piece of a split message's body.
type Packet struct {
	Stream, Offset uint32
	Data           []byte
}

// AppendPacketHead appends a PACKET frame up to its data. The caller appends
// dataBytes bytes to finish the frame.
func AppendPacketHead(dst []byte, stream uint32, offset, dataBytes int) []byte {
	return writer(dst).u16(uint16(PacketHeadBytes + dataBytes)).u8(uint8(TypePacket)).u32(stream).u32(uint32(offset))
}

// ParsePacket parses a PACKET frame.
func ParsePacket(f Frame) (Packet, error) {
	r := read(f)
	return Packet{r.u32(), r.u32(), r.remainder()}, r.done("PACKET")
}

// Abort withdraws a split message of which only a part was sent.
type Abort struct{ Stream uint32 }

// Append appends the frame.
func (a Abort) Append(dst []byte) []byte { return begin(dst, TypeAbort).u32(a.Stream).end(dst) }

// ParseAbort parses an ABORT frame.
func ParseAbort(f Frame) (Abort, error) {
	r := read(f)
	return Abort{r.u32()}, r.done("ABORT")
}
