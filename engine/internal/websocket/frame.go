// Package websocket is the server's side of RFC 6455, as MQTT uses it: an upgrade, and
// then a stream of bytes in binary frames, whose bounds mean nothing. Only the upgrade
// does I/O.
//
//	+-----+-----+--------+--------+--------+ - - - - - - - +- - - - -+---------+
//	| FIN | RSV | opcode | masked | length | longer length |  mask   | payload |
//	|  1  |  3  |   4    |   1    |   7    |   16 or 64    | 32 bits |         |
//	+-----+-----+--------+--------+--------+ - - - - - - - +- - - - -+---------+
package websocket

import (
	"encoding/binary"
	"errors"
	"math"

	"github.com/gobwas/ws"
)

const (
	finalBit  = 0x80
	maskedBit = 0x80
	// These lengths announce a longer one.
	length16 = 126
	length64 = 127
)

// AppendFrame appends a binary frame.
func AppendFrame(dst, payload []byte) []byte { return appendFrame(dst, ws.OpBinary, payload) }

// AppendClose appends the frame of a normal closure. No other may follow it.
func AppendClose(dst []byte) []byte { return appendClose(dst, ws.StatusNormalClosure) }

func appendClose(dst []byte, status ws.StatusCode) []byte {
	return appendFrame(dst, ws.OpClose, []byte{byte(status >> 8), byte(status)})
}

func appendFrame(dst []byte, opcode ws.OpCode, payload []byte) []byte {
	switch first, n := finalBit|byte(opcode), len(payload); {
	case n < length16:
		dst = append(dst, first, byte(n))
	case n <= math.MaxUint16:
		dst = binary.BigEndian.AppendUint16(append(dst, first, length16), uint16(n))
	default:
		dst = binary.BigEndian.AppendUint64(append(dst, first, length64), uint64(n))
	}
	return append(dst, payload...)
}

// headerBytes returns the size of the header that begins so, as far as that can be told.
func headerBytes(start []byte) int {
	size := ws.MinHeaderSize
	if len(start) < size {
		return size
	}
	switch start[1] &^ maskedBit {
	case length16:
		size += 2
	case length64:
		size += 8
	}
	if start[1]&maskedBit != 0 {
		size += 4
	}
	return size
}

var errLongLength = errors.New("a frame's length is not in its shortest form")

// parseHeader parses a whole header in place, where ws.ReadHeader would need an io.Reader.
func parseHeader(b []byte) (ws.Header, error) {
	h := ws.Header{
		Fin: b[0]&finalBit != 0, Rsv: b[0] >> 4 & 7, OpCode: ws.OpCode(b[0] & 15),
		Masked: b[1]&maskedBit != 0, Length: int64(b[1] &^ maskedBit),
	}
	switch h.Length {
	case length16:
		h.Length = int64(binary.BigEndian.Uint16(b[2:]))
	case length64:
		h.Length = int64(binary.BigEndian.Uint64(b[2:]))
	}
	switch {
	case h.Length < 0:
		return h, ws.ErrHeaderLengthMSB
	case ws.HeaderSize(h) != len(b):
		return h, errLongLength
	case h.Masked:
		h.Mask = [4]byte(b[len(b)-4:])
	}
	return h, nil
}
