//go:build system

package faults

import (
	"bytes"
	"slices"
	"testing"

	"github.com/gannetmq/gannet/client"
	"github.com/gannetmq/gannet/fuzz/rig"
)

// intact returns the numbers of messages, having checked every byte of them.
func intact(t *testing.T, messages []*client.Message, sizes ...int) []int {
	t.Helper()
	for _, m := range messages {
		if !slices.Contains(sizes, len(m.Data)) || !isNumbered(m.Data) {
			t.Fatalf("a payload of %d bytes on %s is not one that was published", len(m.Data), m.Subject())
		}
	}
	return rig.Numbers(messages)
}

func isNumbered(payload []byte) bool {
	return len(payload) >= 8 && bytes.Equal(payload, rig.Numbered(rig.Number(payload), len(payload)))
}

// checkAccounted checks that numbers rise, and that exactly lost of the first
// published numbers are missing.
func checkAccounted(t testing.TB, numbers []int, lost uint64, published int) {
	t.Helper()
	last := -1
	for _, n := range numbers {
		if n <= last || n >= published {
			t.Fatalf("message %d came after message %d, of %d published", n, last, published)
		}
		last = n
	}
	if missing := published - len(numbers); missing != int(lost) {
		t.Fatalf("%d of %d messages are missing, want %d", missing, published, lost)
	}
}

// checkComplete checks that all that was published came once, and in order.
func checkComplete(t *testing.T, numbers []int, published int) {
	t.Helper()
	checkAccounted(t, numbers, 0, published)
}
