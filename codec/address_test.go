package codec_test

import (
	"fmt"
	"net/url"
	"regexp"
	"strings"
	"testing"
	"unicode/utf8"

	"pgregory.net/rapid"

	"github.com/gannetmq/gannet/codec"
)

func TestSubjectErrorsSayHowToSpellIt(t *testing.T) {
	for text, want := range map[string]string{
		"":                       "it has 0 bytes, and must have 1 to 223",
		strings.Repeat("s", 224): "it has 224 bytes, and must have 1 to 223",
		"a..b":                   `"a..b" has an empty level; if that is meant, spell it %`,
		"a.":                     `"a." has an empty level; if that is meant, spell it %`,
		"a b":                    `"a b" has " ", which must be spelled %20`,
		"\xff":                   `"\xff" has "\xff", which must be spelled %FF`,
		"md*":                    `"md*" has * inside a level; a wildcard is a whole level, and the character is spelled %2A`,
		">.a":                    `">.a" has levels after >, which must be the last`,
		"%2e":                    `"%2e" has a % without two upper-case hexadecimal digits; the character is spelled %25`,
		"%41":                    `"%41" escapes 'A', which must be written as it is`,
		"%C3%A9":                 `"%C3%A9" escapes 'é', which must be written as it is`,
	} {
		wantError(t, codec.CheckPattern(text), "invalid subject: "+want)
	}
	wantError(t, codec.CheckSubject(strings.Repeat("s", 223)), "")
}

var plainASCII = regexp.MustCompile(`^[A-Za-z0-9_-]`)

// spell is the one spelling of a level's bytes.
func spell(level string) (spelled string) {
	if level == "" {
		return "%"
	}
	for level != "" {
		_, width := utf8.DecodeRuneInString(level)
		if width > 1 || plainASCII.MatchString(level) {
			spelled += level[:width]
		} else {
			spelled += fmt.Sprintf("%%%02X", level[0])
		}
		level = level[width:]
	}
	return spelled
}

// naivelyValid decodes each level leniently, and asks whether it is spelled back the same.
func naivelyValid(text string, wildcards bool) bool {
	levels := strings.Split(text, ".")
	for i, level := range levels {
		if level == "%" || wildcards && (level == "*" || level == ">" && i == len(levels)-1) {
			continue
		}
		if decoded, err := url.PathUnescape(level); err != nil || spell(decoded) != level {
			return false
		}
	}
	return len(text) <= codec.MaxSubjectBytes
}

func TestASubjectHasOneValidSpelling(t *testing.T) {
	pieces := []string{"", "a", ".", "*", ">", "%", "2", " ", "é", "\xc3", "\xa9", "\uFFFD", "%41", "%2E", "%2e", "%C3", "%A9", "%F0%9F", "%ED%A0"}
	for n := range len(pieces) * len(pieces) * len(pieces) * len(pieces) {
		text := ""
		for ; n > 0; n /= len(pieces) {
			text += pieces[n%len(pieces)]
		}
		if err := codec.CheckSubject(text); (err == nil) != naivelyValid(text, false) {
			t.Fatalf("the model disagrees on the subject %q: %v", text, err)
		}
		if err := codec.CheckPattern([]byte(text)); (err == nil) != naivelyValid(text, true) {
			t.Fatalf("the model disagrees on the pattern %q: %v", text, err)
		}
	}
}

func TestAnyBytesCanBeSpelled(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		level := rapid.SliceOfN(rapid.Byte(), 0, codec.MaxSubjectBytes/3).Draw(t, "level")
		if err := codec.CheckSubject(spell(string(level))); err != nil {
			t.Fatal(err)
		}
	})
}

func TestChannelsAsUsersTypeThem(t *testing.T) {
	for text, want := range map[string]string{
		"1234": "1234", "0x31323334": "1234", "0X0000abcd": "0x0000ABCD", "0x12": "0x12", "a b.": "0x6120622E", "éé": "0xC3A9C3A9",
	} {
		channel, err := codec.ParseChannel(text)
		wantError(t, err, "")
		wantEqual(t, channel.String(), want)
	}
	for _, text := range []string{"", "123", "12345", "0x313233", "0x313233345", "0x3132333g", "0x+1323334", "31323334"} {
		_, err := codec.ParseChannel(text)
		wantError(t, err, fmt.Sprintf("invalid subject: %q is not a channel: give exactly 4 bytes, as in 1234 or 0x31323334", text))
	}
}

func TestEveryChannelRoundTrips(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		want := codec.Channel(rapid.Uint32().Draw(t, "channel"))
		address := codec.AppendChannel(nil, want)
		if !address.IsChannel() || address.Channel() != want || address.Check() != nil || address.CheckPattern() != nil {
			t.Fatalf("% X is not the address of %v", []byte(address), want)
		}
		if got, err := codec.ParseChannel(address.String()); got != want || err != nil {
			t.Fatalf("%q parses as %v, %v", address, got, err)
		}
	})
}
