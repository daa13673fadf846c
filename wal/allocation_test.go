//go:build !race

package wal

import "testing"

func TestAppendAllocatesNothingWithinASegment(t *testing.T) {
	l, data := start(t, t.TempDir(), 1<<20), noise(1, 160)
	add(t, l, make([]byte, 1<<20))
	// tidwall's list of entries grows a few times, which rounds to 0.
	if n := testing.AllocsPerRun(500, func() { add(t, l, data) }); n != 0 {
		t.Errorf("%v allocations for each entry", n)
	}
}

func TestAppendAllocatesNextToNothingAcrossSegments(t *testing.T) {
	const entries = 64
	l, data := start(t, t.TempDir(), 1<<20), noise(1, 256<<10)
	for range 8 {
		add(t, l, data)
	}
	before := allocatedBytes()
	for range entries {
		add(t, l, data)
	}
	if share := float64(allocatedBytes()-before) / float64(entries*len(data)); share > 0.01 {
		t.Errorf("%.4f bytes of garbage for each one written", share)
	}
}
