package wal

import (
	"bytes"
	"encoding/hex"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
)

func TestASecondOpenIsRefusedAndChangesNothing(t *testing.T) {
	dir := t.TempDir()
	first := start(t, dir, 0)
	entries := fill(t, first, 10)
	link := filepath.Join(t.TempDir(), "link")
	must(t, os.Symlink(dir, link))
	before := readFiles(t, dir)
	for _, path := range []string{dir, link, dir} {
		_, err := Open(path, Options{})
		if wantError(t, err, ErrLocked); !strings.Contains(err.Error(), path) {
			t.Errorf("%q does not name the directory", err)
		}
	}
	if !readFiles(t, dir).equal(before) {
		t.Error("the files were changed")
	}
	entries = append(entries, fill(t, first, 10)...)
	must(t, first.Close())
	wantRecovered(t, open(t, dir, 0), 1, entries)
}

func TestALogWritesOnlyBetweenRecoverAndClose(t *testing.T) {
	l := open(t, t.TempDir(), 0)
	refuses := func() {
		_, err := l.Append(1, nil)
		for _, err := range []error{err, l.Seal(), l.Roll(), l.CutTail(1)} {
			wantError(t, err, errNotReady)
		}
	}
	refuses()
	wantRecovered(t, l, 1, nil)
	fill(t, l, 1)
	must(t, l.Close())
	refuses()
	_, err := recoverFrom(l, 1)
	wantError(t, err, errNotReady)
	wantError(t, l.Restart(5), errNotReady)
	must(t, l.Close())
}

func TestALogIsPrivate(t *testing.T) {
	root := filepath.Join(t.TempDir(), "a")
	l := start(t, filepath.Join(root, "b"), 100)
	fill(t, l, 100, 1)
	must(t, l.Roll())
	for _, path := range []string{root, l.dir, l.sealPath(), l.Path(1), l.Path(2), l.Path(3)} {
		info, err := os.Stat(path)
		if must(t, err); info.Mode().Perm()&0o077 != 0 {
			t.Errorf("%s has mode %v", path, info.Mode())
		}
	}
}

func TestTheFormatStaysAsItIs(t *testing.T) {
	l := start(t, t.TempDir(), 0)
	l.seal.salt = 0xA1B2C3D4
	fill(t, l, 0)
	add(t, l, []byte("hi"))
	must(t, l.Seal())
	seal := read(t, l.sealPath())
	for name, test := range map[string]struct {
		got  []byte
		want string
	}{
		"segment": {read(t, filepath.Join(l.dir, "00000000000000000001")), "1c 0100000000000000 0700000000000000 d4c3b2a1 00000000 1175de25" +
			"1e 0200000000000000 0700000000000000 d4c3b2a1 c2d99df5 7a91869d 6869"},
		"seal": {seal[:slotBytes], "0300000000000000 d4c3b2a1 c3063679"},
	} {
		if want, _ := hex.DecodeString(strings.ReplaceAll(test.want, " ", "")); !bytes.Equal(test.got, want) {
			t.Errorf("the %s is %x, not %x", name, test.got, want)
		}
	}
}

func TestRestartLeavesADamagedLogBehind(t *testing.T) {
	dir := t.TempDir()
	l := start(t, dir, 100)
	fill(t, l, 100, 10, 10)
	must(t, l.Close())
	flip(t, l.Path(2), 0, 0)
	must(t, os.Remove(l.sealPath()))
	damaged := read(t, l.Path(2))

	l = open(t, dir, 100)
	if l.Restart(2) == nil {
		t.Fatal("the log restarted in a segment that is not empty")
	}
	must(t, l.Restart(50))
	entries := fill(t, l, 10)
	if l.Restart(50) == nil {
		t.Fatal("the log restarted at an index that is taken")
	}
	kill(t, l)
	wantRecovered(t, open(t, dir, 100), 50, entries)
	if entries[0].Index != 50 || !bytes.Equal(read(t, l.Path(2)), damaged) {
		t.Errorf("the first entry is %d, or the damaged segment was changed", entries[0].Index)
	}
}

func TestCutTailRefusesAnIndexThatNoSegmentHolds(t *testing.T) {
	l := start(t, t.TempDir(), 100)
	fill(t, l, 100, 10)
	must(t, l.Restart(10))
	entries := fill(t, l, 10)
	must(t, l.Remove(1))
	must(t, l.Remove(1))
	for _, index := range []uint64{0, 1, 5} {
		if l.CutTail(index) == nil {
			t.Errorf("the log was cut at %d", index)
		}
	}
	wantRecovered(t, l, 10, entries)
}

func TestSegmentsAreRemovedBesideAppends(t *testing.T) {
	l := start(t, t.TempDir(), 1)
	full := make(chan uint64, 16)
	var remover sync.WaitGroup
	remover.Go(func() {
		for segment := range full {
			if err := l.Remove(segment); err != nil {
				t.Error(err)
			}
		}
	})
	for range 100 {
		l.cycles += maxCycles / 10 // so that tidwall lists the directory meanwhile
		full <- fill(t, l, 10)[0].Segment
	}
	close(full)
	remover.Wait()
	if segments, _ := l.Segments(); !slices.Equal(segments, []uint64{101}) || l.cycles > maxCycles+maxCycles/10 {
		t.Errorf("the segments are %v, and tidwall has not been reopened for %d", segments, l.cycles)
	}
}

func TestAHugeEntryIsStoredAndItsMemoryGivenBack(t *testing.T) {
	l := start(t, t.TempDir(), 1000)
	entries := append(fill(t, l, 10), add(t, l, bytes.Repeat([]byte("huge"), keptBytes/3)))
	entries = append(entries, fill(t, l, 10)...)
	if kept := cap(l.writer.(*tidwallWriter).memory); kept > 1000 {
		t.Errorf("%d bytes are kept", kept)
	}
	wantRecovered(t, l, 1, entries)
}
