package wal

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"testing"
	"time"
)

// BenchmarkAppend sets Append beside its bound: a write and an fsync of a growing
// file. The two take turns, so that a disk whose speed varies is fair to both,
// and ns/op is their sum. It needs TMPDIR on a real disk.
func BenchmarkAppend(b *testing.B) {
	for _, size := range []int{160, 4 << 10, 256 << 10, 1 << 20, 4 << 20} {
		b.Run(fmt.Sprint(size), func(b *testing.B) {
			data, l := noise(1, size), start(b, b.TempDir(), DefaultSegmentBytes)
			bare, err := os.Create(filepath.Join(b.TempDir(), "bare"))
			must(b, err)
			for first := l.Tail(); l.Tail() == first; { // the log takes its memory during the first segment
				add(b, l, make([]byte, 4<<20))
			}
			ours, bound := newStopwatch(), newStopwatch()
			before := allocatedBytes()
			for b.Loop() {
				must(b, ours.time(func() error { _, err := l.Append(1, data); return err }))
				must(b, bound.time(func() error { _, err := bare.Write(data); return errors.Join(err, bare.Sync()) }))
			}
			b.ReportMetric(float64(allocatedBytes()-before)/float64(b.N*size), "garbage/B")
			ours.report(b, "log", size)
			bound.report(b, "bare", size)
			must(b, bare.Close())
		})
	}
}

type stopwatch struct {
	laps  []time.Duration
	total time.Duration
}

func newStopwatch() *stopwatch { return &stopwatch{laps: make([]time.Duration, 0, 1<<20)} }

func (s *stopwatch) time(work func() error) error {
	began := time.Now()
	err := work()
	lap := time.Since(began)
	s.laps, s.total = append(s.laps, lap), s.total+lap
	return err
}

func (s *stopwatch) report(b *testing.B, name string, size int) {
	slices.Sort(s.laps)
	b.ReportMetric(s.laps[len(s.laps)/2].Seconds()*1e6, name+"-median-µs")
	b.ReportMetric(float64(len(s.laps)*size)/s.total.Seconds()/1e6, name+"-MB/s")
}

func allocatedBytes() uint64 {
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return stats.TotalAlloc
}
