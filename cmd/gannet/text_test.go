package main

import (
	"encoding/json"
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"
)

func TestPrintable(t *testing.T) {
	const text, want = "é 日本\t\x1b[2J\x7f\u009b\u202e\xff\ufffd\"\n", `é 日本\t\x1b[2J\x7f\u009b\u202e\xff` + "\ufffd" + `"\n`
	if got := printable(text); got != want {
		t.Fatalf("got %s, want %s", got, want)
	}
}

func FuzzTextHasNoControls(f *testing.F) {
	for _, text := range []string{"", "plain <é>", "\x00\r\n\x1b", "a\x7fb\u0085c\u202e😀", "\xc2"} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		line, kept := strings.CutPrefix(string(appendJSON([]byte("before"), text)), "before")
		line, ended := strings.CutSuffix(line, "\n")
		var decoded string
		if err := json.Unmarshal([]byte(line), &decoded); err != nil || !kept || !ended || decoded != string([]rune(text)) {
			t.Errorf("the JSON %q reads as %q, with the error %v", line, decoded, err)
		}
		for _, shown := range []string{line, printable(text), printable(excerpt([]byte(text)))} {
			if !utf8.ValidString(shown) || strings.ContainsFunc(shown, unicode.IsControl) {
				t.Errorf("%q would reach the terminal", shown)
			}
		}
	})
}
