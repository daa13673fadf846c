package codec

import (
	"encoding/binary"
	"slices"
	"sync"

	"github.com/klauspost/compress/s2"
	"github.com/klauspost/compress/zstd"
)

// Compression is how a payload is packed.
type Compression uint8

// The compressions.
const (
	Uncompressed Compression = iota
	S2                       // one s2 block
	Zstd                     // Zstandard frames
)

// The constructors fail only on options that are out of range.
var (
	zstdEncoder = sync.OnceValue(func() *zstd.Encoder {
		encoder, _ := zstd.NewWriter(nil, zstd.WithEncoderCRC(false))
		return encoder
	})
	zstdDecoder = sync.OnceValue(func() *zstd.Decoder {
		decoder, _ := zstd.NewReader(nil, zstd.WithDecoderMaxMemory(MaxMessageBytes), zstd.WithDecodeAllCapLimit(true))
		return decoder
	})
)

// Compress returns plain packed with S2 or Zstd, in scratch if that has room.
func (c Compression) Compress(scratch, plain []byte) []byte {
	if c == Zstd {
		return zstdEncoder().EncodeAll(plain, scratch[:0])
	}
	return s2.Encode(slices.Grow(scratch[:0], s2.MaxEncodedLen(len(plain))), plain) //nolint:staticcheck // S2 is deprecated, and the protocol has it
}

// A payload can also be packed piece by piece: it is then AppendStart, and each Piece.

// AppendStart appends what comes before the pieces of a payload of some size.
func (c Compression) AppendStart(dst []byte, plainBytes int) []byte {
	if c == Zstd {
		return dst
	}
	return binary.AppendUvarint(dst, uint64(plainBytes))
}

// Piece returns the part of what Compress has returned that follows AppendStart or another piece.
func (c Compression) Piece(packed []byte) []byte {
	if c == Zstd {
		return packed
	}
	_, start := binary.Uvarint(packed)
	return packed[start:]
}

// Decompress fills plain from packed, which must unpack to exactly that size.
// Whatever packed claims, no more memory than plain's capacity is used for it.
func (c Compression) Decompress(plain, packed []byte) error {
	var (
		size int
		err  error
	)
	if c == Zstd {
		var out []byte
		out, err = zstdDecoder().DecodeAll(packed, plain[:0])
		size = len(out)
	} else if size, err = s2.DecodedLen(packed); err == nil && size == len(plain) {
		_, err = s2.Decode(plain, packed)
	}
	if err != nil {
		return Errorf(CodeMalformed, "a payload does not decompress: %v", err)
	}
	if size != len(plain) {
		return Errorf(CodeMalformed, "a payload decompresses to %d bytes, not the %d announced", size, len(plain))
	}
	return nil
}
