package wal

import (
	"path/filepath"
	"slices"
	"testing"
)

// padded returns a log that has zeros beyond its entries, and where these end.
func padded(t *testing.T, segmentBytes int) (l *Log, entries []Entry, end int64) {
	t.Helper()
	l = start(t, t.TempDir(), segmentBytes)
	entries = fill(t, l, slices.Repeat([]int{20}, smallStreak+2)...)
	if _, end = bounds(entries[len(entries)-1]); int64(len(read(t, l.Path(1)))) <= end {
		t.Fatal("there is no padding")
	}
	return l, entries, end
}

func TestPaddingIsNoTornWrite(t *testing.T) {
	l, entries, end := padded(t, 0)
	kill(t, l)
	wantRecovered(t, open(t, l.dir, 0), 1, entries)
	if copies, _ := filepath.Glob(filepath.Join(l.dir, "torn-*")); len(copies) > 0 || int64(len(read(t, l.Path(1)))) != end {
		t.Errorf("it is still there, or was saved as %v", copies)
	}
}

func TestAnEntryThatIsTornInThePaddingHeals(t *testing.T) {
	l, entries, end := padded(t, 0)
	fill(t, l, 40)
	whole := readFiles(t, l.dir)
	kill(t, l)
	for at := end; at < end+40; at++ {
		whole.restore(t, l.dir)
		flip(t, l.Path(1), at, 0)
		l := open(t, l.dir, 0)
		wantRecovered(t, l, 1, entries)
		must(t, l.Close())
	}
}

func TestASegmentEndsWithoutPadding(t *testing.T) {
	const segmentBytes = 5000
	for name, end := range map[string]func(*testing.T, *Log) []Entry{
		"full of small ones": func(t *testing.T, l *Log) []Entry { return fill(t, l, slices.Repeat([]int{20}, 100)...) },
		"filled by one":      func(t *testing.T, l *Log) []Entry { return fill(t, l, segmentBytes) },
		"rolled":             func(t *testing.T, l *Log) []Entry { must(t, l.Roll()); return nil },
		"restarted":          func(t *testing.T, l *Log) []Entry { must(t, l.Restart(l.Next())); return nil },
	} {
		t.Run(name, func(t *testing.T) {
			l, entries, _ := padded(t, segmentBytes)
			entries = slices.Concat(entries, end(t, l), fill(t, l, 20))
			if kill(t, l); l.Tail() == 1 {
				t.Fatal("the segment has not ended")
			}
			wantRecovered(t, open(t, l.dir, segmentBytes), 1, entries)
		})
	}
}
