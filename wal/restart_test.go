package wal

import (
	"os"
	"syscall"
	"testing"
)

// killInRestart returns a log whose process died when it had made segment 50, but not synced its name.
func killInRestart(t *testing.T) (*Log, []Entry) {
	l := start(t, t.TempDir(), 0)
	entries := fill(t, l, 10, 20)
	l.sync = func(*os.File) error { return syscall.EIO }
	wantError(t, l.Restart(50), syscall.EIO)
	kill(t, l)
	return open(t, l.dir, 0), entries
}

func TestRecoverSavesTheSegmentOfAKilledRestart(t *testing.T) {
	l, _ := killInRestart(t)
	saved := false
	l.sync = func(f *os.File) error { saved = saved || f == l.names; return f.Sync() }
	if wantRecovered(t, l, 50, nil); !saved || l.Tail() != 50 {
		t.Fatalf("the tail is %d; its name is synced: %t", l.Tail(), saved)
	}
}

func TestTheOldLogStandsIfAKilledRestartLosesItsSegment(t *testing.T) {
	l, entries := killInRestart(t)
	l.sync = func(*os.File) error { return syscall.EIO }
	_, err := recoverFrom(l, 50)
	wantError(t, err, syscall.EIO)
	kill(t, l)
	must(t, os.Remove(l.Path(50))) // the power cut

	l = open(t, l.dir, 0)
	_, end := bounds(entries[1])
	wantRefusal(t, l, 50, l.Path(1), end)
	wantRecovered(t, l, 1, entries)
}
