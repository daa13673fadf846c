package disk

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/hkdf"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const (
	keyBytes        = 32
	maxKeyFileBytes = 1 << 20
	keyAdvice       = "a key is 64 hex digits on a line of its own, as `openssl rand -hex 32` prints it"
)

// KeyID is the fingerprint of a key, and says nothing about the key itself. 0 stands for no key.
type KeyID uint32

func (id KeyID) String() string {
	if id == 0 {
		return "none"
	}
	return fmt.Sprintf("%08x", uint32(id))
}

// MarshalText spells it as messages do.
func (id KeyID) MarshalText() ([]byte, error) { return fmt.Appendf(nil, "%08x", uint32(id)), nil }

// UnmarshalText is the reverse of MarshalText.
func (id *KeyID) UnmarshalText(text []byte) error {
	number, err := strconv.ParseUint(string(text), 16, 32)
	*id = KeyID(number)
	return err
}

type key [keyBytes]byte

// derive cannot fail, because HKDF refuses only far longer results and far shorter keys.
func (k key) derive(salt []byte, purpose string, size int) []byte {
	derived, _ := hkdf.Key(sha256.New, k[:], salt, purpose, size)
	return derived
}

func (k key) id() KeyID {
	return KeyID(max(binary.BigEndian.Uint32(k.derive(nil, "gannet key id", 4)), 1))
}

// cipher returns AES-256-GCM under the subkey for a salt.
func (k key) cipher(salt []byte) (cipher.AEAD, error) {
	block, err := aes.NewCipher(k.derive(salt, "gannet payload", keyBytes))
	if err != nil {
		return nil, err
	}
	return cipher.NewGCM(block)
}

// keyring is the content of a key file.
type keyring struct {
	current KeyID
	keys    map[KeyID]key
}

func readKeys(path string) (keyring, error) {
	f, err := os.Open(path)
	if err != nil {
		return keyring{}, fmt.Errorf("reading the key file: %w", err)
	}
	defer f.Close() //nolint:errcheck // only read
	return parseKeys(path, f)
}

var lineEnds = strings.NewReplacer("\r\n", "\n", "\r", "\n")

// parseKeys quotes nothing of the file in its errors: a mistyped key is still nearly the key.
func parseKeys(path string, file io.Reader) (keyring, error) {
	text, err := io.ReadAll(io.LimitReader(transform.NewReader(file, unicode.BOMOverride(transform.Nop)), maxKeyFileBytes+1))
	if err != nil {
		return keyring{}, fmt.Errorf("reading the key file %s: %w", path, err)
	}
	if len(text) > maxKeyFileBytes {
		return keyring{}, fmt.Errorf("the key file %s is larger than 1 MiB: %s", path, keyAdvice)
	}
	ring := keyring{keys: map[KeyID]key{}}
	for i, line := range strings.Split(lineEnds.Replace(string(text)), "\n") {
		line, _, _ = strings.Cut(line, "#")
		if line = strings.TrimSpace(line); line == "" {
			continue
		}
		if fault := ring.add(line); fault != "" {
			return keyring{}, fmt.Errorf("line %d of the key file %s %s", i+1, path, fault)
		}
	}
	if ring.current == 0 {
		return keyring{}, fmt.Errorf("the key file %s holds no key: %s", path, keyAdvice)
	}
	return ring, nil
}

// add takes a key, or says what is wrong with it.
func (r *keyring) add(digits string) (fault string) {
	if strings.Trim(digits, "0123456789abcdefABCDEF") != "" {
		return "has a character that is not a hex digit: " + keyAdvice
	}
	raw, err := hex.DecodeString(digits)
	if err != nil || len(raw) != keyBytes {
		return fmt.Sprintf("has %d digits: %s", len(digits), keyAdvice)
	}
	k := key(raw)
	id := k.id()
	if other, taken := r.keys[id]; taken && other != k {
		return "has a key with the same fingerprint as an earlier one: make the newer of the two again"
	}
	r.keys[id] = k
	if r.current == 0 {
		r.current = id
	}
	return ""
}
