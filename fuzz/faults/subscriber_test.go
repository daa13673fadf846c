//go:build system

package faults

import (
	"regexp"
	"slices"
	"strconv"
	"testing"

	"github.com/gannetmq/gannet/fuzz/rig"
)

// subscriber is a `gannet sub` of payloads that all have one size.
type subscriber struct {
	*process
	size int
}

func startSubscriber(t *testing.T, address, pattern string, size int) subscriber {
	t.Helper()
	s := subscriber{start(t, "sub", pattern, "--raw", "-s", address), size}
	s.awaitLog("subscribed")
	return s
}

var lossLine = regexp.MustCompile(`lost (\d+) message`)

// lost adds up the losses that it has reported.
func (s subscriber) lost() (total uint64) {
	for _, line := range lossLine.FindAllStringSubmatch(s.log(), -1) {
		count, err := strconv.ParseUint(line[1], 10, 64)
		rig.Check(s.t, err)
		total += count
	}
	return total
}

// awaitExactLoss waits until each message is either printed or reported lost,
// and checks that some were lost, and none is both.
func (s subscriber) awaitExactLoss(published int) {
	s.t.Helper()
	rig.Until(s.t, "the subscriber has accounted for every message", func() bool {
		return len(s.stdout.bytes())/s.size+int(s.lost()) >= published
	})
	var numbers []int
	for payload := range slices.Chunk(s.stdout.bytes(), s.size) {
		if len(payload) != s.size || !isNumbered(payload) {
			s.t.Fatalf("payload %d of the subscriber's output is damaged", len(numbers))
		}
		numbers = append(numbers, rig.Number(payload))
	}
	checkAccounted(s.t, numbers, s.lost(), published)
	s.t.Logf("the frozen subscriber lost %d of %d messages", s.lost(), published)
	if s.lost() == 0 {
		s.t.Fatal("want some loss")
	}
}
