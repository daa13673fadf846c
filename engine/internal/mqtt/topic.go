package mqtt

import (
	"bytes"
	"encoding/hex"
	"strings"
	"unicode/utf8"

	"github.com/gannetmq/gannet/codec"
)

const sharePrefix = "$share/"

// same marks the ASCII bytes that a topic and a subject spell alike.
var same = func() (set [256]bool) {
	for c := range utf8.RuneSelf {
		set[c] = c != '%' && codec.CheckSubject([]byte{byte(c)}) == nil
	}
	return set
}()

// isTopic reports whether text, which is valid, can be published to.
func isTopic(text []byte) bool {
	return len(text) > 0 && bytes.IndexByte(text, '+') < 0 && bytes.IndexByte(text, '#') < 0
}

func isFilter(text []byte) bool {
	for i, c := range text {
		alone, last := i == 0 || text[i-1] == '/', i == len(text)-1
		if c == '+' && (!alone || !last && text[i+1] != '/') || c == '#' && (!alone || !last) {
			return false
		}
	}
	return len(text) > 0
}

// appendLevels appends the subject of a valid topic, or the pattern of a valid filter, however long.
func appendLevels(dst, text []byte) []byte {
	level := len(dst)
	for _, c := range text {
		switch {
		case same[c] || c >= utf8.RuneSelf:
			dst = append(dst, c)
		case c == '/':
			if len(dst) == level {
				dst = append(dst, '%')
			}
			dst = append(dst, '.')
			level = len(dst)
		case c == '+':
			dst = append(dst, '*')
		case c == '#':
			dst = append(dst, '>')
		default:
			dst = appendEscaped(dst, c)
		}
	}
	if len(dst) == level {
		dst = append(dst, '%')
	}
	return dst
}

// AppendAddress appends the Address of a valid topic, or says that it is too long.
func AppendAddress(dst, topic []byte) (codec.Address, error) {
	address := appendLevels(append(dst, 0), topic)
	length := len(address) - len(dst) - 1
	if length > codec.MaxSubjectBytes {
		return dst, Errorf(BadTopic, "the topic has %d bytes as a subject, and may have %d", length, codec.MaxSubjectBytes)
	}
	address[len(dst)] = byte(length)
	return address, nil
}

// AppendTopic appends the topic of a valid subject, or the filter of a valid pattern.
// What no topic can hold stays or becomes %XX, and so does a subject of one empty level.
func AppendTopic(dst, subject []byte) []byte {
	for i := 0; i < len(subject); i++ {
		switch c := subject[i]; {
		case same[c]:
			dst = append(dst, c)
		case c == '.':
			dst = append(dst, '/')
		case c == '*':
			dst = append(dst, '+')
		case c == '>':
			dst = append(dst, '#')
		case c != '%':
			if width := character(subject[i:]); width > 0 {
				dst, i = append(dst, subject[i:i+width]...), i+width-1
			} else {
				dst = appendEscaped(dst, c)
			}
		case i+2 < len(subject) && subject[i+1] != '.':
			dst, i = appendUnescaped(dst, subject[i:i+3]), i+2
		case len(subject) == 1:
			dst = append(dst, c)
		}
	}
	return dst
}

func appendUnescaped(dst, escape []byte) []byte {
	var c [1]byte
	if _, err := hex.Decode(c[:], escape[1:]); err != nil || !isPrintableASCII(c[0]) || strings.IndexByte("/+#", c[0]) >= 0 {
		return append(dst, escape...)
	}
	return append(dst, c[0])
}

// Filter is a topic filter, spelled as a pattern. That of a shared subscription keeps "$share/NAME/" in front.
type Filter string

// Share returns that start, or "".
func (f Filter) Share() string { return string(f[:strings.LastIndexByte(string(f), '/')+1]) }

// Patterns returns the one or two that together match what the filter does. There are none if it is too long.
func (f Filter) Patterns() (patterns []string) {
	pattern := string(f[len(f.Share()):])
	if len(pattern) <= codec.MaxSubjectBytes {
		patterns = append(patterns, pattern)
	}
	if parent, found := strings.CutSuffix(pattern, ".>"); found && len(parent) <= codec.MaxSubjectBytes {
		patterns = append(patterns, parent)
	}
	return patterns
}

// String returns the filter as the client has spelled it.
func (f Filter) String() string {
	return string(AppendTopic([]byte(f.Share()), []byte(f[len(f.Share()):])))
}
