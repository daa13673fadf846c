package disk

import (
	"bytes"
	"encoding/hex"
	"fmt"
	"strings"
	"sync"
	"testing"

	"github.com/gannetmq/gannet/codec"
	"github.com/gannetmq/gannet/queue"
)

var (
	compressions = []codec.Compression{codec.Uncompressed, codec.S2, codec.Zstd}
	prose        = bytes.Repeat([]byte("a secret order. "), 20)
)

// packer returns one with a key file of this text, or without any.
func packer(t testing.TB, compression codec.Compression, keys string) *Packer {
	t.Helper()
	var path string
	if keys != "" {
		path = put(t, t.TempDir(), "keys", keys)
	}
	p, err := NewPacker(path, compression)
	must(t, err)
	return p
}

// unpack also checks that packed stays as it is, and that no memory stays taken.
func unpack(t testing.TB, p *Packer, packed []byte) ([]byte, error) {
	t.Helper()
	var meter queue.Meter
	before := bytes.Clone(packed)
	plain, owner, err := p.Unpack(&meter, packed)
	plain = bytes.Clone(plain)
	if meter.Release(owner); meter != 0 || !bytes.Equal(packed, before) {
		t.Errorf("%d bytes stay taken, or the input has changed", meter)
	}
	return plain, err
}

func expectPlain(t testing.TB, p *Packer, packed, want []byte) {
	t.Helper()
	if plain, err := unpack(t, p, packed); err != nil || !bytes.Equal(plain, want) {
		t.Errorf("%d bytes came back as %d: %v", len(want), len(plain), err)
	}
}

func TestEveryFormComesBackUnderAnySetting(t *testing.T) {
	reader := packer(t, codec.Uncompressed, oldKey)
	for _, compression := range compressions {
		for keys, overhead := range map[string]int{"": 1, oldKey: bodyAt + tagBytes} {
			p := packer(t, compression, keys)
			for _, plain := range [][]byte{nil, {0}, prose, noise(1, 100), noise(2, 300_000), bytes.Repeat(prose, 4000)} {
				for _, room := range []int{0, 2 * len(plain)} {
					packed, kept := bytes.CutPrefix(p.Pack(append(make([]byte, 0, room), "head"...), plain), []byte("head"))
					expectPlain(t, p, packed, plain)
					expectPlain(t, reader, packed, plain)
					shrinks := compression != codec.Uncompressed && bytes.HasPrefix(plain, prose)
					if !kept || shrinks && len(packed) > len(plain)/2 || !shrinks && len(packed) != len(plain)+overhead {
						t.Errorf("compression %d made %d bytes of %d, or changed what came before", compression, len(packed), len(plain))
					}
					if keys != "" && bytes.Contains(packed, []byte("secret")) {
						t.Errorf("compression %d leaves plain text", compression)
					}
				}
			}
		}
	}
	if _, err := NewPacker("", codec.Zstd+1); err == nil {
		t.Error("an unknown compression was taken")
	}
}

func TestRotation(t *testing.T) {
	none, old, both, last := packer(t, codec.S2, ""), packer(t, codec.S2, oldKey), packer(t, codec.S2, newKey+"\n"+oldKey), packer(t, codec.S2, newKey)
	for i, c := range []struct {
		writer, reader *Packer
		reads          bool
	}{{none, both, true}, {old, both, true}, {both, last, true}, {both, old, false}, {old, last, false}, {old, none, false}} {
		packed := c.writer.Pack(nil, prose)
		if c.reader.Has(c.writer.Key()) != c.reads {
			t.Errorf("case %d: Has is wrong", i)
		}
		if c.reads {
			expectPlain(t, c.reader, packed, prose)
		} else if _, err := unpack(t, c.reader, packed); !strings.Contains(fmt.Sprint(err), "key "+c.writer.Key().String()) {
			t.Errorf("case %d: %v does not name the key", i, err)
		}
	}
}

func TestNoNonceRepeats(t *testing.T) {
	const each = 500
	first := packer(t, codec.Zstd, oldKey)
	var heads sync.Map
	var writers sync.WaitGroup
	for _, p := range []*Packer{first, first, packer(t, codec.Zstd, oldKey)} {
		writers.Go(func() {
			for range each {
				packed := p.Pack(nil, prose)
				if _, repeat := heads.LoadOrStore(string(packed[saltAt:bodyAt]), true); repeat {
					t.Error("a salt and counter came twice")
				}
				expectPlain(t, first, packed, prose)
			}
		})
	}
	writers.Wait()
}

func TestAChangeToAnEncryptedPayloadIsFound(t *testing.T) {
	for _, compression := range compressions {
		p := packer(t, compression, oldKey)
		packed := p.Pack(nil, prose)
		for bit := range 8 * len(packed) {
			packed[bit/8] ^= 1 << (bit % 8)
			// Without its flag it passes for one that was stored before there was a key. The record's CRC finds that.
			if plain, err := unpack(t, p, packed); err == nil && (packed[0]&encrypted != 0 || bytes.Equal(plain, prose)) {
				t.Fatalf("compression %d: bit %d was not noticed", compression, bit)
			}
			packed[bit/8] ^= 1 << (bit % 8)
		}
		for n := range packed {
			if _, err := unpack(t, p, packed[:n]); err == nil {
				t.Fatalf("compression %d: the first %d bytes were read", compression, n)
			}
		}
	}
}

// These are prose, compressed and then also encrypted, in data format 1, which is on users' disks: they must stay readable.
var pinnedPayloads = []string{
	"01c002c0023c6120736563726574206f726465722e20111019002400",
	"02c00228b52ffd40004000cd000004016120736563726574206f726465722e20015410042c5a26",
	"059dbf5b88f4cf8888809cc73bc26496ee08afa18b0100000000000000cc5ace72be42433acf420e13219a1f74" +
		"02218ecc4e631b7e8cb4954ad8e6d7aaeee40ac74cefa6de50acec",
	"069dbf5b88368f4e7d55176ad27178758f161cc0e80100000000000000408e2a52772eb6698ebc481195f1d611" +
		"723564cf8b66f7d860aeaa50faddfd25690738d2b5829f6f2701a57680d7e21d05b8333b08bb",
}

func TestThePinnedPayloadsAreRead(t *testing.T) {
	p := packer(t, codec.Uncompressed, oldKey)
	for _, pinned := range pinnedPayloads {
		packed, err := hex.DecodeString(pinned)
		must(t, err)
		expectPlain(t, p, packed, prose)
	}
}

func FuzzUnpack(f *testing.F) {
	var packers []*Packer
	for _, compression := range compressions {
		for _, keys := range []string{"", oldKey} {
			p := packer(f, compression, keys)
			packers = append(packers, p)
			f.Add(p.Pack(nil, prose))
		}
	}
	f.Add([]byte{byte(codec.S2), 0xff, 0xff, 0xff, 0xff, 0x0f})
	f.Fuzz(func(t *testing.T, input []byte) {
		if plain, _ := unpack(t, packers[1], input); len(plain) > max(codec.MaxMessageBytes, len(input)) {
			t.Fatalf("%d bytes came out", len(plain))
		}
		for _, p := range packers {
			expectPlain(t, p, p.Pack(nil, input), input)
		}
	})
}
