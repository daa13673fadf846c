package fuzz

import (
	"bytes"
	"testing"

	"github.com/gannetmq/gannet/codec"
)

// FuzzDecompress takes its input both as a packed payload and as a plain one.
func FuzzDecompress(f *testing.F) {
	text := bytes.Repeat([]byte("md.AAPL 187.25 "), 20)
	for _, c := range []codec.Compression{codec.S2, codec.Zstd} {
		for _, announced := range []int{0, len(text) - 1, len(text), len(text) + 1} {
			f.Add(c.Compress(nil, text), uint16(announced))
		}
	}
	f.Fuzz(func(t *testing.T, data []byte, announced uint16) {
		for _, c := range []codec.Compression{codec.S2, codec.Zstd} {
			// Buffers are reused, so a byte left unwritten would be another message's.
			overZeros, overOnes := make([]byte, announced), bytes.Repeat([]byte{0xFF}, int(announced))
			if accepted(t, c.Decompress(overZeros, data)) {
				if err := c.Decompress(overOnes, data); err != nil || !bytes.Equal(overZeros, overOnes) {
					t.Fatalf("compression %d: the result depends on what the buffer held: %v", c, err)
				}
			}
			plain := make([]byte, len(data))
			if err := c.Decompress(plain, c.Compress(nil, data)); err != nil || !bytes.Equal(plain, data) {
				t.Fatalf("compression %d: the input does not come back: %v", c, err)
			}
		}
	})
}
