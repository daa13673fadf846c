//go:build system

package faults

import (
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/gannetmq/gannet/client"
	"github.com/gannetmq/gannet/fuzz/rig"
)

// tally notes the number and arrival of each message, for feeds too long to keep.
type tally struct {
	mu       sync.Mutex
	arrived  chan struct{}
	numbers  []int
	arrivals []time.Time
}

func newTally() *tally { return &tally{arrived: make(chan struct{}, 1)} }

func subscribeTally(t *testing.T, c *client.Conn, pattern string) *tally {
	t.Helper()
	ta := newTally()
	_, err := c.Subscribe(rig.Context(t), pattern, func(m *client.Message) error {
		ta.note(m.Data)
		return nil
	})
	rig.Check(t, err)
	return ta
}

func (ta *tally) note(payload []byte) {
	ta.mu.Lock()
	defer ta.mu.Unlock()
	ta.numbers, ta.arrivals = append(ta.numbers, rig.Number(payload)), append(ta.arrivals, time.Now())
	select {
	case ta.arrived <- struct{}{}:
	default:
	}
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
