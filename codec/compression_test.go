package codec_test

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"runtime"
	"testing"

	"pgregory.net/rapid"

	"github.com/gannetmq/gannet/codec"
)

func eachCompression(t *testing.T, test func(*testing.T, codec.Compression)) {
	t.Run("s2", func(t *testing.T) { test(t, codec.S2) })
	t.Run("zstd", func(t *testing.T) { test(t, codec.Zstd) })
}

func ticks(size int) (text []byte) {
	for n := 0; len(text) < size; n++ {
		text = fmt.Appendf(text, "md.AAPL bid=%d ", n*n%977)
	}
	return text[:size]
}

func TestCompressionRoundTripsIntoAnExactBuffer(t *testing.T) {
	eachCompression(t, func(t *testing.T, c codec.Compression) {
		for _, size := range []int{0, 1, 15, 100, 3072, 128 << 10, 128<<10 + 1, 1 << 20} {
			want, got := ticks(size), make([]byte, size)
			packed := c.Compress([]byte("old scratch"), want)
			if err := c.Decompress(got, packed); err != nil || !bytes.Equal(got, want) {
				t.Errorf("%d bytes did not come back: %v", size, err)
			}
			if size > 1000 && len(packed) >= size {
				t.Errorf("%d bytes of text were packed into %d", size, len(packed))
			}
		}
	})
}

func TestAPayloadCanBePackedPieceByPiece(t *testing.T) {
	text := ticks(1 << 13)
	eachCompression(t, func(t *testing.T, c codec.Compression) {
		rapid.Check(t, func(t *rapid.T) {
			var want, pieces []byte
			for _, size := range rapid.SliceOfN(rapid.IntRange(0, len(text)/2), 1, 4).Draw(t, "sizes") {
				plain := text[rapid.IntRange(0, len(text)/2).Draw(t, "start"):][:size]
				want, pieces = append(want, plain...), append(pieces, c.Piece(c.Compress(nil, plain))...)
			}
			got := make([]byte, len(want))
			if err := c.Decompress(got, append(c.AppendStart(nil, len(want)), pieces...)); err != nil || !bytes.Equal(got, want) {
				t.Fatalf("%d bytes did not come back: %v", len(want), err)
			}
		})
	})
}

func TestAPayloadMustHaveItsAnnouncedSize(t *testing.T) {
	eachCompression(t, func(t *testing.T, c codec.Compression) {
		packed := c.Compress(nil, ticks(1000))
		wantError(t, c.Decompress(make([]byte, 1001), packed), "malformed frame: a payload decompresses to 1000 bytes, not the 1001 announced")
		wantCode(t, c.Decompress(make([]byte, 999), packed), codec.CodeMalformed)
		wantCode(t, c.Decompress(make([]byte, 999, 2000), packed), codec.CodeMalformed)
		for n := range packed {
			wantCode(t, c.Decompress(make([]byte, 1000), packed[:n]), codec.CodeMalformed)
		}
	})
}

func TestALyingPayloadGetsNoMemory(t *testing.T) {
	const claimed = 32 << 20
	zstdMagic := []byte{0x28, 0xB5, 0x2F, 0xFD}
	// Each block repeats one byte 128 Ki times.
	zstdBlocks := append(bytes.Repeat([]byte{0x02, 0x00, 0x10, 'x'}, claimed>>17), 0x01, 0x00, 0x00)
	for name, test := range map[string]struct {
		compression codec.Compression
		packed      []byte
	}{
		"s2 with a large size":   {codec.S2, binary.AppendUvarint(nil, claimed)},
		"zstd with a large size": {codec.Zstd, append(binary.LittleEndian.AppendUint32(append(zstdMagic, 0xA0), claimed), zstdBlocks...)},
		"zstd with no size":      {codec.Zstd, append(append(zstdMagic, 0x00, 15<<3), zstdBlocks...)},
	} {
		t.Run(name, func(t *testing.T) {
			var before, after runtime.MemStats
			runtime.ReadMemStats(&before)
			wantCode(t, test.compression.Decompress(make([]byte, 100), test.packed), codec.CodeMalformed)
			runtime.ReadMemStats(&after)
			if taken := after.TotalAlloc - before.TotalAlloc; taken > 1<<20 {
				t.Errorf("it took %d bytes", taken)
			}
		})
	}
}
