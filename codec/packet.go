package codec

import "encoding/binary"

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

// AppendPackets appends data, which starts at offset in its body, as PACKET frames.
func AppendPackets(dst []byte, stream uint32, offset int, data []byte, packetBytes int) []byte {
	for len(data) > 0 {
		n := min(len(data), packetBytes)
		dst = append(AppendPacketHead(dst, stream, offset, n), data[:n]...)
		offset, data = offset+n, data[n:]
	}
	return dst
}

// PacketsBytes returns the length of the PACKET frames of a body that is in one piece.
func PacketsBytes(bodyBytes, packetBytes int) int {
	return bodyBytes + (bodyBytes+packetBytes-1)/packetBytes*PacketHeadBytes
}

// ParsePacket parses a PACKET frame.
func ParsePacket(f Frame) (Packet, error) {
	if len(f) < PacketHeadBytes {
		return Packet{}, misfit("PACKET")
	}
	fields := f[frameHeaderBytes:PacketHeadBytes]
	return Packet{binary.LittleEndian.Uint32(fields), binary.LittleEndian.Uint32(fields[4:]), f[PacketHeadBytes:]}, nil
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
