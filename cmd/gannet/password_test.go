package main

import (
	"fmt"
	"strings"
	"testing"
)

func TestAPasswordIsOneLineWithoutItsEnding(t *testing.T) {
	for _, input := range []string{" pä ", " pä \n", " pä \r\n", "\ufeff pä \r\n\r\n", "\xff\xfe \x00p\x00\xe4\x00 \x00\r\x00\n\x00"} {
		if got, err := readPassword(strings.NewReader(input)); got != " pä " || err != nil {
			t.Errorf("%q gives %q, %v", input, got, err)
		}
	}
	for input, cause := range map[string]string{"": "empty", "\r\n": "empty", "a\nb\n": "more than one line", "a\x00": "zero byte", strings.Repeat("a", 9999): "at most"} {
		if _, err := readPassword(strings.NewReader(input)); !strings.Contains(fmt.Sprint(err), cause) {
			t.Errorf("%.9q gives %v", input, err)
		}
	}
}
