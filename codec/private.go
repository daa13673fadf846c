package codec

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"slices"
)

// PrivatePrefix starts a private address, which is a subject that no pattern matches. It reaches one subscription,
// or with a request's number after it, the client that waits for that reply.
//
//	_private.<key, 24 hexadecimal digits>[.<request, 16 hexadecimal digits>]
const PrivatePrefix = "_private."

// PrivateKey is what a private address is found by. Only a client and its broker can
// work it out, and it is the same on all of the client's connections.
type PrivateKey [12]byte

const (
	privateBytes = len(PrivatePrefix) + 2*len(PrivateKey{})
	replyToBytes = privateBytes + 1 + 2*8

	// MaxRequests is how many of a connection's requests can wait for their replies.
	// A request's number, modulo this, is one that no other of them has.
	MaxRequests = 1 << 16
)

// IsPrivate reports whether a subject or a pattern starts like a private address.
func IsPrivate(subject []byte) bool { return bytes.HasPrefix(subject, []byte(PrivatePrefix)) }

// IsPrivate reports whether the address starts like a private one.
func (a Address) IsPrivate() bool { return IsPrivate(a[1:]) }

// SubscriptionKey returns the key of one of the client's subscriptions.
func (i Instance) SubscriptionKey(subscription uint32) PrivateKey { return i.key(uint64(subscription)) }

// ReplyKey returns the key of the client's replies.
func (i Instance) ReplyKey() PrivateKey { return i.key(1 << 32) }

func (i Instance) key(n uint64) PrivateKey {
	var text [len(i) + 8]byte
	binary.LittleEndian.PutUint64(text[copy(text[:], i[:]):], n)
	digest := sha256.Sum256(text[:])
	return PrivateKey(digest[:])
}

// Append appends the subject of a subscription's private address.
func (k PrivateKey) Append(dst []byte) []byte {
	return hex.AppendEncode(append(dst, PrivatePrefix...), k[:])
}

// AppendRequest turns what Append has appended into the reply subject of a request, whose number is not 0.
func AppendRequest(dst []byte, request uint64) []byte {
	var number [8]byte
	binary.BigEndian.PutUint64(number[:], request)
	return hex.AppendEncode(append(dst, '.'), number[:])
}

// ParsePrivate reads a private address. That of a subscription has the request 0.
func ParsePrivate(subject []byte) (key PrivateKey, request uint64, ok bool) {
	if len(subject) != privateBytes && len(subject) != replyToBytes || !IsPrivate(subject) || !isLowerCase(subject) {
		return key, 0, false
	}
	_, err := hex.Decode(key[:], subject[len(PrivatePrefix):privateBytes])
	if err != nil || len(subject) == privateBytes {
		return key, 0, err == nil
	}
	var number [8]byte
	_, err = hex.Decode(number[:], subject[privateBytes+1:])
	request = binary.BigEndian.Uint64(number[:])
	return key, request, err == nil && subject[privateBytes] == '.' && request != 0
}

// isLowerCase keeps an address to one spelling.
func isLowerCase(subject []byte) bool {
	return !slices.ContainsFunc(subject, func(c byte) bool { return 'A' <= c && c <= 'F' })
}
