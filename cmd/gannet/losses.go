package main

import (
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/gannetmq/gannet/client"
)

const lossReportInterval = time.Second

// lossReporter reports a loss at once, and then sums those that follow, so that
// a jam gives one line an interval.
type lossReporter struct {
	to io.Writer

	mu         sync.Mutex
	unreported map[client.LossReason]uint64
	resting    bool
}

func (r *lossReporter) add(loss client.Loss) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.unreported == nil {
		r.unreported = map[client.LossReason]uint64{}
	}
	r.unreported[loss.Reason] += loss.Count
	if !r.resting {
		r.reportAndRest()
	}
}

// flush reports what is left without waiting for the interval to end.
func (r *lossReporter) flush() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.reportAndRest()
}

func (r *lossReporter) reportAndRest() {
	if r.resting = len(r.unreported) > 0; !r.resting {
		return
	}
	var parts []string
	for _, reason := range slices.Sorted(maps.Keys(r.unreported)) {
		parts = append(parts, fmt.Sprintf("%s (%v)", messages(r.unreported[reason]), reason))
	}
	_, _ = fmt.Fprintln(r.to, "lost", strings.Join(parts, ", "))
	clear(r.unreported)
	time.AfterFunc(lossReportInterval, r.flush)
}
