package dial

import (
	"errors"
	"slices"
	"strings"
	"testing"
)

func TestURLs(t *testing.T) {
	for url, want := range map[string][]Server{
		"example:1":                        {{Scheme: TCP, Address: "example:1"}},
		" example\r\n":                     {{Scheme: TCP, Address: "example:7420"}},
		":9, [::1]:10":                     {{Scheme: TCP, Address: "localhost:9"}, {Scheme: TCP, Address: "[::1]:10"}},
		"GANNET+TLS://example/":            {{Scheme: TLS, Address: "example:7420"}},
		"gannet+udp://example":             {{Scheme: UDP, Address: "example:7420"}},
		"gannet://u:p%2C%40@example:1/g/p": {{TCP, "example:1", "g", "p", "u", "p,@", ""}},
	} {
		if got, err := Parse(url); err != nil || !slices.Equal(got, want) {
			t.Errorf("%q gave %+v, %v", url, got, err)
		}
		if again, err := Parse(URL(want)); err != nil || !slices.Equal(again, want) || strings.Contains(PublicURL(want), "%40") {
			t.Errorf("%q is spelled %q, and in public %q", url, URL(want), PublicURL(want))
		}
	}
}

func TestBadURLsAreRefusedWithoutTheirPassword(t *testing.T) {
	for _, url := range []string{
		"", "a,,b", "example:0", "example:70000", "example:port", "nats://u:secret@example", "gannet://u:secret@example/a/b/c",
		"gannet://u:secret%zz@example", "gannet://u:1/secret@example", "gannet://u:secret,x@example", "gannet://u:1234,x@example", "gannet://u:1#secret@example",
	} {
		if _, err := Parse(url); !errors.Is(err, ErrInvalidURL) || strings.Contains(err.Error(), "secret") {
			t.Errorf("%q gave %v", url, err)
		}
	}
}
