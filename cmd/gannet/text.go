package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

// commandsTerminal reports whether a terminal would act on r, or lay out its
// neighbours differently, instead of showing it.
func commandsTerminal(r rune) bool {
	return unicode.IsControl(r) || r > unicode.MaxLatin1 && unicode.In(r, unicode.Bidi_Control, unicode.Zl, unicode.Zp)
}

// printable spells control characters and invalid bytes as Go does: \n, \x1b.
func printable(text string) string {
	var shown strings.Builder
	for len(text) > 0 {
		r, width := utf8.DecodeRuneInString(text)
		character := text[:width]
		if commandsTerminal(r) || r == utf8.RuneError && width == 1 {
			character = strings.Trim(strconv.Quote(character), `"`)
		}
		shown.WriteString(character)
		text = text[width:]
	}
	return shown.String()
}

// appendJSON appends a value as one line. It also escapes the control characters
// that JSON would let through.
func appendJSON[T any](dst []byte, value T) []byte {
	buffer := bytes.NewBuffer(dst)
	encoder := json.NewEncoder(buffer)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(value) // neither our types nor a buffer can fail
	line := buffer.Bytes()[len(dst) : buffer.Len()-len("\n")]
	if !hasCommands(line) {
		return buffer.Bytes()
	}
	for _, r := range string(line) {
		if commandsTerminal(r) {
			dst = fmt.Appendf(dst, `\u%04x`, r)
		} else {
			dst = utf8.AppendRune(dst, r)
		}
	}
	return append(dst, '\n')
}

// hasCommands reports whether a line of JSON has a character that commands a terminal. It has none below a space.
func hasCommands(line []byte) bool {
	for i, b := range line {
		if b < 0x7f || !utf8.RuneStart(b) {
			continue
		}
		if r, _ := utf8.DecodeRune(line[i:]); commandsTerminal(r) {
			return true
		}
	}
	return false
}

// note tells the user something on stderr.
func note(format string, args ...any) {
	fmt.Fprintln(os.Stderr, printable(fmt.Sprintf(format, args...)))
}

// counted is "1 line" or "2 lines".
func counted[T int | uint64](count T, noun string) string {
	if count == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", count, noun)
}

func messages[T int | uint64](count T) string { return counted(count, "message") }
