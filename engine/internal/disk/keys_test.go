package disk

import (
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/gannetmq/gannet/codec"
)

const (
	oldKey = "000102030405060708090a0b0c0d0e0f101112131415161718191a1b1c1d1e1f"
	newKey = "fedcba9876543210fedcba9876543210fedcba9876543210fedcba9876543210"
)

func TestKeyFilesAsUsersSaveThem(t *testing.T) {
	plain := newKey + "\n" + oldKey + "\n"
	windows := strings.ReplaceAll(plain, "\n", "\r\n")
	utf16 := func(order unicode.Endianness) string {
		text, err := unicode.UTF16(order, unicode.UseBOM).NewEncoder().String(windows)
		must(t, err)
		return text
	}
	first, second := packer(t, codec.Uncompressed, newKey).Key(), packer(t, codec.Uncompressed, oldKey).Key()
	for name, text := range map[string]string{
		"plain":               plain,
		"no last line ending": strings.TrimSpace(plain),
		"CRLF":                windows,
		"CR":                  strings.ReplaceAll(plain, "\n", "\r"),
		"UTF-8 with a BOM":    "\uFEFF" + windows,
		"UTF-16LE":            utf16(unicode.LittleEndian),
		"UTF-16BE":            utf16(unicode.BigEndian),
		"upper case":          strings.ToUpper(plain),
		"blank lines":         "\n \n\t" + newKey + " \u00a0\n\n\n  " + oldKey + "\n\n",
		"comments":            "# cl\xe9s\n" + newKey + " # new\n#" + strings.Repeat("1", 64) + "\n" + oldKey + "#old",
		"a key twice":         plain + strings.ToUpper(newKey),
	} {
		if p := packer(t, codec.Uncompressed, text); p.Key() != first || !p.Has(second) || len(p.ring.keys) != 2 {
			t.Errorf("%s: %d keys, of which %v is the first", name, len(p.ring.keys), p.Key())
		}
	}
}

func TestAWrongKeyFileIsRefusedAndNotQuoted(t *testing.T) {
	for _, c := range []struct{ text, says string }{
		{"", "holds no key"},
		{"\uFEFF\r\n# " + newKey, "holds no key"},
		{newKey[1:], "has 63 digits"},
		{newKey + "00", "has 66 digits"},
		{oldKey + "\r\n\r\n" + newKey[:32], "line 3 "},
		{"0x" + newKey, "not a hex digit"},
		{`"` + newKey + `"`, "not a hex digit"},
		{newKey[:32] + " " + newKey[32:], "not a hex digit"},
		{newKey[:20] + "O" + newKey[21:], "not a hex digit"},
		{string(noise(1, keyBytes)), "not a hex digit"},
		{newKey + strings.Repeat("\n", maxKeyFileBytes), "larger than 1 MiB"},
	} {
		path := put(t, t.TempDir(), "keys", c.text)
		_, err := NewPacker(path, codec.Uncompressed)
		if err == nil || !strings.Contains(err.Error(), c.says) || !strings.Contains(err.Error(), path) || strings.Contains(err.Error(), newKey[1:7]) {
			t.Errorf("%.70q: got %v, want an error with %q and the path", c.text, err, c.says)
		}
	}
	for _, path := range []string{t.TempDir(), filepath.Join(t.TempDir(), "missing")} {
		if _, err := NewPacker(path, codec.Uncompressed); err == nil || !strings.Contains(err.Error(), path) {
			t.Errorf("%s: %v", path, err)
		}
	}
}
