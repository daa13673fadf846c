package admin

import "testing"

// FuzzPosition checks that a cursor which is accepted is written so that it means the same.
func FuzzPosition(f *testing.F) {
	for _, seed := range []string{"", "7", "0.3.0.1", "1.0", "1..2"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		p, err := parsePosition(text)
		if err != nil {
			return
		}
		if again, err := parsePosition(p.String()); err != nil || *again != *p {
			t.Fatalf("%q is written as %q: %v", text, p, err)
		}
	})
}
