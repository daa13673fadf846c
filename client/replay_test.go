package client

import (
	"testing"

	"github.com/gannetmq/gannet/codec"
)

// FuzzBookmark checks that a bookmark which is accepted makes a SUBSCRIBE that a broker accepts.
func FuzzBookmark(f *testing.F) {
	f.Add("5.11.0.52")
	f.Fuzz(func(t *testing.T, bookmark string) {
		pattern := codec.AppendSubject(nil, "a")
		terms, err := termsOf(pattern, []SubscribeOption{FromBookmark(bookmark)})
		if err != nil {
			return
		}
		if err := (codec.Subscribe{Pattern: pattern, Terms: terms.Terms, Places: terms.replay.resumeAt()}).Check(); err != nil {
			t.Fatal(err)
		}
	})
}
