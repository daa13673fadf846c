package codec

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"iter"
	"strconv"
	"strings"
)

// Address is a subject, a pattern or a channel, as it is on the wire.
//
//	+-----------+---------+      +---+-----------------+
//	| length u8 | subject |  or  | 0 | channel, 4 bytes |
//	+-----------+---------+      +---+-----------------+
type Address []byte

const channelBytes = 4

// MaxAddressBytes is the length of the longest valid Address.
const MaxAddressBytes = 1 + MaxSubjectBytes

func addressBytes(first byte) int {
	if first == 0 {
		return 1 + channelBytes
	}
	return 1 + int(first)
}

// AppendSubject appends the Address of a valid subject or pattern.
func AppendSubject(dst []byte, subject string) Address { return Address(writer(dst).text(subject)) }

// AppendChannel appends the Address of a channel.
func AppendChannel(dst []byte, channel Channel) Address {
	return binary.BigEndian.AppendUint32(append(dst, 0), uint32(channel))
}

// NextAddress returns the Address that list starts with, or nil if it is cut short.
func NextAddress(list []byte) Address {
	if len(list) == 0 || addressBytes(list[0]) > len(list) {
		return nil
	}
	return list[:addressBytes(list[0])]
}

// Addresses yields the addresses of a list, and stops at one that is cut short.
func Addresses(list []byte) iter.Seq[Address] {
	return func(yield func(Address) bool) {
		for a := NextAddress(list); a != nil && yield(a); a = NextAddress(list) {
			list = list[len(a):]
		}
	}
}

// Matches reports whether a, as a pattern, matches an address.
func (a Address) Matches(address Address) bool {
	if a.IsChannel() || address.IsChannel() {
		return bytes.Equal(a, address)
	}
	pattern, subject := a.Subject(), address.Subject()
	for len(pattern) > 0 && len(subject) > 0 {
		var want, level []byte
		want, pattern, _ = bytes.Cut(pattern, []byte("."))
		level, subject, _ = bytes.Cut(subject, []byte("."))
		if string(want) == ">" {
			return true
		}
		if string(want) != "*" && !bytes.Equal(want, level) {
			return false
		}
	}
	return len(pattern) == 0 && len(subject) == 0
}

// anyMatches reports whether one of a list of patterns matches an address.
func anyMatches(patterns []byte, address Address) bool {
	for pattern := range Addresses(patterns) {
		if pattern.Matches(address) {
			return true
		}
	}
	return false
}

// IsChannel reports whether the address is a channel.
func (a Address) IsChannel() bool { return a[0] == 0 }

// Channel returns the channel of an address that is one.
func (a Address) Channel() Channel { return Channel(binary.BigEndian.Uint32(a[1:])) }

// Subject returns the text of an address that is not a channel.
func (a Address) Subject() []byte { return a[1:] }

// String returns the address as users type it.
func (a Address) String() string {
	if a.IsChannel() {
		return a.Channel().String()
	}
	return string(a.Subject())
}

// Check reports why a message cannot be published to the address.
func (a Address) Check() error {
	if a.IsChannel() {
		return nil
	}
	return CheckSubject(a.Subject())
}

// CheckPattern reports why the address cannot be subscribed to.
func (a Address) CheckPattern() error {
	if a.IsChannel() {
		return nil
	}
	return CheckPattern(a.Subject())
}

// Channel is a four-byte address. Its bytes are the number's, highest first.
type Channel uint32

// ParseChannel reads a channel as users type it: its four bytes, as in "1234",
// or "0x" and eight hexadecimal digits, as in "0x31323334".
func ParseChannel(text string) (Channel, error) {
	if len(text) == channelBytes {
		return Channel(binary.BigEndian.Uint32([]byte(text))), nil
	}
	if digits, ok := strings.CutPrefix(strings.ToLower(text), "0x"); ok && len(digits) == 2*channelBytes {
		if n, err := strconv.ParseUint(digits, 16, 32); err == nil {
			return Channel(n), nil
		}
	}
	return 0, Errorf(CodeInvalidSubject, "%.40q is not a channel: give exactly 4 bytes, as in 1234 or 0x31323334", text)
}

// String returns the channel in a form that ParseChannel reads.
func (c Channel) String() string {
	text := string(binary.BigEndian.AppendUint32(nil, uint32(c)))
	if strings.ContainsFunc(text, func(r rune) bool { return r <= ' ' || r > '~' }) {
		return fmt.Sprintf("0x%08X", uint32(c))
	}
	return text
}
