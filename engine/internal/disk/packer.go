package disk

import (
	"crypto/cipher"
	"crypto/rand"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/gannetmq/gannet/codec"
	"github.com/gannetmq/gannet/queue"
)

// A packed payload starts with its form: a codec.Compression, plus 4 if it is
// encrypted. The body is the plain bytes, or their size as a uvarint and then
// their compressed form. Integers are little-endian.
//
//	| form 1 | body |
//	| form 1 | key ID 4 | salt 16 | counter 8 | encrypted body | tag 16 |
//
// The nonce is the last 12 bytes before the body, and the tag covers all of them.
const (
	encrypted = 4

	keyIDAt   = 1
	saltAt    = 5
	counterAt = 21
	bodyAt    = 29
	nonceAt   = bodyAt - 12
	tagBytes  = 16

	maxSubkeys = 256
)

// subkeyID is a key ID and a salt, as they are stored.
type subkeyID [counterAt - keyIDAt]byte

// Packer compresses and encrypts payloads. It is safe for concurrent use.
type Packer struct {
	compression codec.Compression
	ring        keyring
	// Each Packer has a subkey of its own, so a counter from 0 never repeats a nonce.
	subkey  subkeyID
	cipher  cipher.AEAD // nil without a key
	counter atomic.Uint64
	others  *lru.Cache[subkeyID, cipher.AEAD]
}

// NewPacker returns a packer that encrypts with the first key in keyFile, or not at all if that is "".
func NewPacker(keyFile string, compression codec.Compression) (*Packer, error) {
	if compression > codec.Zstd {
		return nil, fmt.Errorf("there is no compression %d: use none, s2 or zstd", compression)
	}
	p := &Packer{compression: compression}
	if keyFile == "" {
		return p, nil
	}
	var err error
	if p.ring, err = readKeys(keyFile); err != nil {
		return nil, err
	}
	binary.LittleEndian.PutUint32(p.subkey[:], uint32(p.ring.current))
	salt := p.subkey[saltAt-keyIDAt:]
	_, _ = rand.Read(salt) // it never fails
	if p.cipher, err = p.ring.keys[p.ring.current].cipher(salt); err != nil {
		return nil, err
	}
	p.others, err = lru.New[subkeyID, cipher.AEAD](maxSubkeys)
	return p, err
}

// Key returns the fingerprint of the key that encrypts, or 0 if there is none.
func (p *Packer) Key() KeyID { return p.ring.current }

// Has reports whether p can unpack what was packed under a key.
func (p *Packer) Has(id KeyID) bool {
	_, ok := p.ring.keys[id]
	return ok || id == 0
}

// Pack appends the packed form of plain to dst. They must not share memory.
func (p *Packer) Pack(dst, plain []byte) []byte {
	start := len(dst)
	dst = append(dst, 0)
	if p.cipher != nil {
		dst[start] = encrypted
		dst = binary.LittleEndian.AppendUint64(append(dst, p.subkey[:]...), p.counter.Add(1))
	}
	body := plain
	if p.compression != codec.Uncompressed && len(plain) <= codec.MaxMessageBytes {
		// With room for the worst case, the body is compressed and encrypted where it will stay.
		dst = slices.Grow(dst, len(plain)+len(plain)>>8+128)
		small := binary.AppendUvarint(dst[len(dst):], uint64(len(plain)))
		small = append(small, p.compression.Compress(small[len(small):], plain)...)
		if len(small) < len(plain) {
			dst[start] |= byte(p.compression)
			body = small
		}
	}
	if p.cipher == nil {
		return append(dst, body...)
	}
	// Seal alone would grow dst by exactly what is needed, and so copy it on every call.
	dst = slices.Grow(dst, len(body)+tagBytes)
	return p.cipher.Seal(dst, dst[start+nonceAt:], body, dst[start:])
}

// Unpack returns the plain form of packed, which it does not change. That is a
// part of packed if owner is nil; otherwise the caller releases owner.
func (p *Packer) Unpack(meter *queue.Meter, packed []byte) (plain []byte, owner *queue.Buffer, err error) {
	if len(packed) == 0 || packed[0]&^encrypted > byte(codec.Zstd) {
		return nil, nil, errors.New("a stored payload has no known form")
	}
	body := packed[1:]
	if packed[0]&encrypted != 0 {
		if owner, err = p.decrypt(meter, packed); err != nil {
			return nil, nil, err
		}
		body = owner.B
	}
	compression := codec.Compression(packed[0] &^ encrypted)
	if compression == codec.Uncompressed {
		return body, owner, nil
	}
	defer meter.Release(owner)
	size, n := binary.Uvarint(body)
	if n <= 0 || size > codec.MaxMessageBytes {
		return nil, nil, errors.New("a stored payload has no valid size")
	}
	out := meter.Take(int(size))
	out.B = out.B[:size]
	if compression.Decompress(out.B, body[n:]) != nil {
		meter.Release(out)
		return nil, nil, fmt.Errorf("a stored payload does not decompress to its %d bytes", size)
	}
	return out.B, out, nil
}

func (p *Packer) decrypt(meter *queue.Meter, packed []byte) (*queue.Buffer, error) {
	if len(packed) < bodyAt+tagBytes {
		return nil, errors.New("an encrypted payload is cut short")
	}
	aead, err := p.cipherFor(packed)
	if err != nil {
		return nil, err
	}
	out := meter.Take(len(packed) - bodyAt - tagBytes)
	if out.B, err = aead.Open(out.B, packed[nonceAt:bodyAt], packed[bodyAt:], packed[:bodyAt]); err != nil {
		meter.Release(out)
		return nil, errors.New("an encrypted payload has been changed since it was stored")
	}
	return out, nil
}

func (p *Packer) cipherFor(packed []byte) (cipher.AEAD, error) {
	id := KeyID(binary.LittleEndian.Uint32(packed[keyIDAt:]))
	k, ok := p.ring.keys[id]
	if !ok {
		return nil, fmt.Errorf("a stored payload is encrypted with key %s: add that key to the key file", id)
	}
	subkey := subkeyID(packed[keyIDAt:])
	if subkey == p.subkey {
		return p.cipher, nil
	}
	if aead, ok := p.others.Get(subkey); ok {
		return aead, nil
	}
	aead, err := k.cipher(packed[saltAt:counterAt])
	if err == nil {
		p.others.Add(subkey, aead)
	}
	return aead, err
}
