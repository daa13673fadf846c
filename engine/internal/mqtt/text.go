package mqtt

import (
	"encoding/binary"
	"math"
	"unicode"
	"unicode/utf8"
)

// character returns the width of the one that text starts with, or 0 if an MQTT string should not have it.
func character(text []byte) int {
	r, width := utf8.DecodeRune(text)
	if r == utf8.RuneError && width < 2 || unicode.IsControl(r) || r >= 0xFDD0 && r <= 0xFDEF || r&0xFFFE == 0xFFFE {
		return 0
	}
	return width
}

func isPrintableASCII(c byte) bool { return c-' ' <= '~'-' ' }

func isText(text []byte) bool {
	for i := 0; i < len(text); {
		if isPrintableASCII(text[i]) {
			i++
		} else if width := character(text[i:]); width > 0 {
			i += width
		} else {
			return false
		}
	}
	return true
}

func appendEscaped(dst []byte, c byte) []byte {
	const digits = "0123456789ABCDEF"
	return append(dst, '%', digits[c>>4], digits[c&15])
}

// text appends any bytes as a string, with %XX for what is not text. It reports whether that fits.
func (w writer) text(text []byte) (_ writer, fits bool) {
	start := len(w)
	if w = w.u16(0); isText(text) {
		return append(w, text...).endString(start)
	}
	for len(text) > 0 {
		if width := character(text); width > 0 {
			w, text = append(w, text[:width]...), text[width:]
		} else {
			w, text = appendEscaped(w, text[0]), text[1:]
		}
	}
	return w.endString(start)
}

// endString sets the length of the string at start, and reports whether it can have that.
func (w writer) endString(start int) (_ writer, fits bool) {
	length := len(w) - start - 2
	binary.BigEndian.PutUint16(w[start:], uint16(length))
	return w, length <= math.MaxUint16
}
