package bench

import (
	"sync"
	"time"

	"github.com/HdrHistogram/hdrhistogram-go"
)

const longestDelay = time.Hour

// A histogram collects delays to three digits. Only stamped messages reach it,
// so one lock for the whole run is cheap enough.
type histogram struct {
	mu     sync.Mutex
	delays *hdrhistogram.Histogram
}

func newHistogram() *histogram {
	return &histogram{delays: hdrhistogram.New(1, int64(longestDelay), 3)}
}

func (h *histogram) record(delay time.Duration) {
	h.mu.Lock()
	defer h.mu.Unlock()
	_ = h.delays.RecordValue(int64(min(max(delay, 0), longestDelay))) // fails only out of range
}

func (h *histogram) summary() Latency {
	h.mu.Lock()
	defer h.mu.Unlock()
	at := func(percentile float64) float64 {
		return float64(h.delays.ValueAtPercentile(percentile)) / float64(time.Microsecond)
	}
	return Latency{Samples: h.delays.TotalCount(), P50: at(50), P90: at(90), P99: at(99), P999: at(99.9), Max: at(100)}
}
