package codec

import (
	"fmt"
	"unicode/utf8"
)

// Text is a string or the bytes of one.
type Text interface{ ~string | ~[]byte }

// plain marks the ASCII bytes that stand for themselves in a subject.
var plain = func() (set [256]bool) {
	for _, c := range "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-" {
		set[c] = true
	}
	return set
}()

// CheckSubject reports why a message cannot be published to subject.
func CheckSubject[T Text](subject T) error { return checkSubject(subject, false) }

// CheckPattern is CheckSubject with the wildcards "*" and ">" allowed.
func CheckPattern[T Text](pattern T) error { return checkSubject(pattern, true) }

func checkSubject[T Text](subject T, wildcards bool) error {
	if len(subject) == 0 || len(subject) > MaxSubjectBytes {
		return Errorf(CodeInvalidSubject, "it has %d bytes, and must have 1 to %d", len(subject), MaxSubjectBytes)
	}
	for start := 0; start <= len(subject); {
		end := start
		for end < len(subject) && plain[subject[end]] {
			end++
		}
		if end == start || end < len(subject) && subject[end] != '.' {
			for end < len(subject) && subject[end] != '.' {
				end++
			}
			var level [MaxSubjectBytes]byte
			n := copy(level[:], subject[start:end])
			if fault := unusualLevelFault(level[:n], wildcards, end == len(subject)); fault != "" {
				return Errorf(CodeInvalidSubject, "%q %s", string(append([]byte(nil), subject...)), fault)
			}
		}
		start = end + 1
	}
	return nil
}

// unusualLevelFault says what is wrong with a level that is not all plain
// bytes, or "" if nothing is.
func unusualLevelFault(level []byte, wildcards, last bool) string {
	switch string(level) {
	case "":
		return "has an empty level; if that is meant, spell it %"
	case "%":
		return ""
	case "*", ">":
		if !wildcards {
			return "has a wildcard, which only a subscription may have"
		}
		if level[0] == '>' && !last {
			return "has levels after >, which must be the last"
		}
		return ""
	}
	for len(level) > 0 {
		width, fault := nextCharacter(level)
		if fault != "" {
			return fault
		}
		level = level[width:]
	}
	return ""
}

// nextCharacter returns the width of the character or escape that level starts with.
func nextCharacter(level []byte) (width int, fault string) {
	switch c := level[0]; {
	case plain[c]:
		return 1, ""
	case c == '%':
		return escapeBytes, escapeFault(level)
	case c == '/':
		return 0, `has "/"; levels are parted by ".", also those of an MQTT topic, and the character is spelled %2F`
	case c == '*' || c == '>':
		return 0, fmt.Sprintf("has %c inside a level; a wildcard is a whole level, and the character is spelled %%%02X", c, c)
	}
	if _, width := utf8.DecodeRune(level); width > 1 {
		return width, ""
	}
	return 0, fmt.Sprintf("has %q, which must be spelled %%%02X", string(level[:1]), level[0])
}

const escapeBytes = len("%XX")

// escapeFault checks the escape that level starts with. A subject has one
// spelling, so what can be written as it is must not be escaped.
func escapeFault(level []byte) string {
	var decoded [utf8.UTFMax]byte
	n := 0
	for ; n < len(decoded) && len(level) >= escapeBytes && level[0] == '%'; n++ {
		high, low := hexValue(level[1]), hexValue(level[2])
		if high < 0 || low < 0 {
			break
		}
		decoded[n], level = byte(high<<4|low), level[escapeBytes:]
	}
	if n == 0 {
		return "has a % without two upper-case hexadecimal digits; the character is spelled %25"
	}
	if r, width := utf8.DecodeRune(decoded[:n]); width > 1 || plain[decoded[0]] {
		return fmt.Sprintf("escapes %q, which must be written as it is", r)
	}
	return ""
}

func hexValue(c byte) int {
	switch {
	case '0' <= c && c <= '9':
		return int(c - '0')
	case 'A' <= c && c <= 'F':
		return int(c-'A') + 10
	}
	return -1
}
