package disk

import (
	"bytes"
	"crypto/subtle"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"testing"

	"github.com/gannetmq/gannet/wal"
)

func unprotect(t *testing.T, file []byte) (data []byte, damage *wal.DamageError) {
	t.Helper()
	data, err := Unprotect("path", bytes.Clone(file))
	if err != nil && (!errors.As(err, &damage) || damage.Path != "path") || err == nil && data == nil {
		t.Fatalf("neither data nor damage that names the file: %v", err)
	}
	return data, damage
}

func TestProtectKeepsDataOfEverySize(t *testing.T) {
	for n := range 200 {
		roomy := append(make([]byte, 0, n+n/16+85), noise(1, n)...)
		copy(roomy[n:cap(roomy)], noise(2, cap(roomy)))
		file := Protect(roomy)
		if &file[0] != &roomy[:1][0] || !bytes.Equal(file, Protect(noise(1, n))) {
			t.Fatalf("%d bytes were not protected in place, or differently", n)
		}
		if data, damage := unprotect(t, file); damage != nil || !bytes.Equal(data, noise(1, n)) {
			t.Fatalf("%d bytes: %v", n, damage)
		}
	}
}

func TestEveryFlippedBitIsReportedAndMended(t *testing.T) {
	for _, n := range []int{0, 15, 16, 333} {
		want, file := noise(1, n), Protect(noise(1, n))
		stripe := len(file) / allStripes
		for bit := range 8 * len(file) {
			file[bit/8] ^= 1 << (bit % 8)
			data, damage := unprotect(t, file)
			if damage == nil || damage.Offset != int64(bit/8/stripe*stripe) || data == nil || !bytes.Equal(data, want) {
				t.Fatalf("%d bytes, bit %d: %v", n, bit, damage)
			}
			file[bit/8] ^= 1 << (bit % 8)
		}
	}
}

func TestOneLostStripeIsMendedAndTwoAreNot(t *testing.T) {
	want := noise(1, 1000)
	for first := range allStripes {
		for second := range allStripes {
			file := Protect(bytes.Clone(want))
			stripe := len(file) / allStripes
			clear(file[first*stripe:][:stripe])
			clear(file[second*stripe:][:stripe])
			if data, damage := unprotect(t, file); damage == nil || first == second && !bytes.Equal(data, want) || first != second && data != nil {
				t.Fatalf("stripes %d and %d: %d bytes, %v", first, second, len(data), damage)
			}
		}
	}
}

func TestAFileOfAnotherShapeGivesNoData(t *testing.T) {
	file := Protect(noise(1, 100))
	stripe := len(file) / allStripes
	others := [][]byte{make([]byte, len(file)), append(bytes.Clone(file), 0), append(bytes.Clone(file[stripe:]), file[:stripe]...)}
	for n := range file {
		others = append(others, file[:n])
	}
	for i, other := range others {
		if data, _ := unprotect(t, other); data != nil {
			t.Errorf("file %d gave %d bytes", i, len(data))
		}
	}
}

// These bytes are data format 1, which is on users' disks: they must stay readable.
const pinnedProtected = "67d8a471e76133c0bb336ee30ff87e6ee08c938c653043d0c1745f848ed10a819c3e1f0a821f55ed0aa62346b3" +
	"0aa5a02d410a51537d520a52d016a00ab9b4dc740aba37b7860a4ec4e7950a4d478c6717ba37b786"

func TestThePinnedProtectedFile(t *testing.T) {
	file, err := hex.DecodeString(pinnedProtected)
	must(t, err)
	if written := Protect([]byte("gannet")); !bytes.Equal(written, file) {
		t.Errorf("it is now %x", written)
	}
	if data, damage := unprotect(t, file); damage != nil || string(data) != "gannet" {
		t.Errorf("%q, %v", data, damage)
	}
}

func FuzzUnprotect(f *testing.F) {
	f.Add([]byte{}, uint(0), []byte{1})
	f.Add(Protect(noise(1, 40)), uint(100), []byte{0, 0, 255})
	f.Fuzz(func(t *testing.T, input []byte, at uint, changes []byte) {
		// As a file, also with the right checksums.
		_, _ = unprotect(t, input)
		if s := striped(bytes.Clone(input[:len(input)/allStripes*allStripes])); s.stripeBytes() > sumBytes {
			for i := range allStripes {
				binary.LittleEndian.PutUint32(s.storedSum(i), s.sum(i))
			}
			_, _ = unprotect(t, s)
		}
		// As data, with up to four bytes of a stripe's body changed, which a CRC always finds.
		file := striped(Protect(bytes.Clone(input)))
		body := file.body(int(at % allStripes))
		subtle.XORBytes(body[at%uint(len(body)):], body[at%uint(len(body)):], changes[:min(len(changes), 4)])
		if data, _ := unprotect(t, file); data == nil || !bytes.Equal(data, input) {
			t.Fatal("the data has changed")
		}
	})
}
