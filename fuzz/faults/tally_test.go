//go:build system

package faults

import (
	"bytes"
	"fmt"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/gannetmq/gannet/client"
	"github.com/gannetmq/gannet/fuzz/rig"
)

// connect returns a client that does not hide a broken connection by reconnecting.
func connect(t *testing.T, address string, options ...client.ConnectOption) *client.Conn {
	t.Helper()
	return rig.Connect(t, address, append(options, client.NoReconnect())...)
}

// publishSpan publishes the numbers from first up to end, and flushes.
func publishSpan(t *testing.T, c *client.Conn, subject string, first, end, size int, options ...client.PublishOption) {
	t.Helper()
	ctx := rig.Context(t)
	for n := first; n < end; n++ {
		rig.Check(t, c.Publish(ctx, subject, rig.Numbered(n, size), options...))
	}
	rig.Check(t, c.Flush(ctx))
}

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
func checkAccounted(t *testing.T, numbers []int, lost uint64, published int) {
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

// checkServes checks that new clients can connect and exchange messages.
func checkServes(t *testing.T, address string) {
	t.Helper()
	const count, size = 100, kib
	publisher, subscriber := connect(t, address), connect(t, address)
	inbox := rig.Subscribe(t, subscriber, "newcomers")
	publishSpan(t, publisher, "newcomers", 0, count, size)
	checkComplete(t, intact(t, inbox.All(), size), count)
	rig.Check(t, publisher.Close())
	rig.Check(t, subscriber.Close())
}

// tally notes the number and arrival of each message, for feeds too long to keep.
type tally struct {
	mu       sync.Mutex
	arrived  chan struct{}
	numbers  []int
	arrivals []time.Time
}

func subscribeTally(t *testing.T, c *client.Conn, pattern string) *tally {
	t.Helper()
	ta := &tally{arrived: make(chan struct{}, 1)}
	_, err := c.Subscribe(rig.Context(t), pattern, ta.handle)
	rig.Check(t, err)
	return ta
}

func (ta *tally) handle(m *client.Message) error {
	ta.mu.Lock()
	defer ta.mu.Unlock()
	ta.numbers, ta.arrivals = append(ta.numbers, rig.Number(m.Data)), append(ta.arrivals, time.Now())
	select {
	case ta.arrived <- struct{}{}:
	default:
	}
	return nil
}

// await returns all that was noted, as soon as that is at least count messages.
func (ta *tally) await(t *testing.T, count int) (numbers []int, arrivals []time.Time) {
	t.Helper()
	for patience := time.After(rig.Patience); ; {
		ta.mu.Lock()
		numbers, arrivals = ta.numbers, ta.arrivals
		ta.mu.Unlock()
		if len(numbers) >= count {
			return numbers, arrivals
		}
		select {
		case <-ta.arrived:
		case <-patience:
			t.Fatalf("only %d of %d messages have come", len(numbers), count)
		}
	}
}

func median(durations []time.Duration) time.Duration {
	return slices.Sorted(slices.Values(durations))[len(durations)/2]
}

func qosName(qos int) string { return fmt.Sprintf("QoS %d", qos) }
