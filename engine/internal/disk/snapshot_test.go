package disk

import (
	"bytes"
	"errors"
	"io"
	"os"
	"path/filepath"
	"sync/atomic"
	"testing"
	"time"
)

var firstSide, secondSide = File{Side, 1}, File{Side, 2}

// newSnapshot returns one of a volume with two side files, a checkpoint, a full segment and a tail.
func newSnapshot(t *testing.T) (Volume, *Snapshot) {
	t.Parallel()
	v := open(t, t.TempDir())
	recovered(t, v, 1)
	for i, f := range []File{firstSide, secondSide, {Kind: Checkpoint}} {
		must(t, v.Write(f, noise(byte(i), 1000)))
	}
	add(t, v, noise(8, testSegmentBytes))
	add(t, v, noise(9, 10))
	s, err := v.Snapshot()
	must(t, err)
	t.Cleanup(s.Close)
	s.setSpace(func() int64 { return 1 << 40 })
	return v, s
}

func (s *Snapshot) setSpace(free func() int64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.space = func(string) (int64, int64, error) { return free(), 1 << 40, nil }
}

func (s *Snapshot) descriptors() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.open)
}

func readAll(s *Snapshot) (files map[string][]byte, err error) {
	files = map[string][]byte{}
	for _, part := range s.Parts() {
		if files[part.Name], err = io.ReadAll(part.Content); err != nil {
			return nil, err
		}
	}
	return files, nil
}

func wantFailure(t *testing.T, s *Snapshot, want error) {
	t.Helper()
	if _, err := readAll(s); !errors.Is(err, want) || s.descriptors() > 0 {
		t.Fatalf("got %v with %d files open, want %v", err, s.descriptors(), want)
	}
}

func TestASnapshotOutlastsChangesAndOpensOnlyWhatGoes(t *testing.T) {
	v, s := newSnapshot(t)
	want := map[string][]byte{}
	for _, f := range v.Files() {
		content, err := v.Read(f)
		must(t, err)
		want[f.String()] = content
	}
	add(t, v, noise(10, 10))
	must(t, v.Write(File{Kind: Checkpoint}, noise(11, 2000)))
	must(t, v.Write(File{Side, 3}, noise(12, 10)))
	for _, f := range []File{{Segment, 1}, firstSide, {Side, 3}} {
		must(t, v.Remove(f))
	}
	if s.descriptors() != 3 {
		t.Fatalf("%d files are open", s.descriptors())
	}

	files, err := readAll(s)
	must(t, err)
	must(t, v.Remove(secondSide))
	if len(files) != len(want)+2 || s.descriptors() != 0 {
		t.Fatalf("there are %d files, and %d are open", len(files), s.descriptors())
	}
	copied := t.TempDir()
	for name, content := range files {
		if wanted, ok := want[name]; ok && !bytes.Equal(content, wanted) {
			t.Errorf("%s has changed", name)
		}
		must(t, os.MkdirAll(filepath.Dir(filepath.Join(copied, name)), 0o700))
		must(t, os.WriteFile(filepath.Join(copied, name), content, 0o600))
	}
	if entries := recovered(t, open(t, copied), 1); len(entries) != 2 {
		t.Fatalf("the copy has %d entries", len(entries))
	}
}

func TestASnapshotGivesUpItsFilesBeforeTheDiskIsFull(t *testing.T) {
	v, s := newSnapshot(t)
	var free atomic.Int64
	free.Store(spareBytes)
	s.setSpace(free.Load)
	must(t, v.Remove(firstSide))
	if s.descriptors() != 1 {
		t.Fatal("it has kept nothing")
	}
	free.Add(-1)
	for deadline := time.Now().Add(time.Minute); s.descriptors() > 0 && time.Now().Before(deadline); {
		time.Sleep(time.Millisecond)
	}
	wantFailure(t, s, errNeedsSpace)
}

func TestASnapshotKeepsNothingOnAFullDisk(t *testing.T) {
	v, s := newSnapshot(t)
	s.setSpace(func() int64 { return 0 })
	must(t, v.Remove(firstSide))
	wantFailure(t, s, errNeedsSpace)
}

func TestAFullDiskThatRemovesNothingCanBeCopied(t *testing.T) {
	v, s := newSnapshot(t)
	s.setSpace(func() int64 { return 0 })
	v.Release()
	_, err := readAll(s)
	must(t, err)
}

func TestAFailedWriteTakesTheSpaceOfASnapshot(t *testing.T) {
	v, s := newSnapshot(t)
	must(t, v.Remove(firstSide))
	v.Release()
	wantFailure(t, s, errNeedsSpace)
}

func TestASnapshotTakesOnlyItsShareOfDescriptors(t *testing.T) {
	v, s := newSnapshot(t)
	s.mostKept = 1
	must(t, v.Remove(firstSide))
	must(t, v.Remove(secondSide))
	wantFailure(t, s, errNeedsDescriptors)
}
