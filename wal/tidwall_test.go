package wal

import (
	"bytes"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"syscall"
	"testing"

	tidwall "github.com/tidwall/wal"
)

// These tests pin down what this package relies on in tidwall/wal, and what it makes up for.

const bareSegmentBytes = 100

func openBare(dir string) (*tidwall.Log, error) {
	return tidwall.Open(dir, &tidwall.Options{NoSync: true, AllowEmpty: true, SegmentSize: bareSegmentBytes})
}

// bare returns tidwall's own log on a directory of these files.
func bare(t *testing.T, content files) (*tidwall.Log, string) {
	dir := t.TempDir()
	content.restore(t, dir)
	log, err := openBare(dir)
	must(t, err)
	t.Cleanup(func() { _ = log.Close() })
	return log, dir
}

func wantLast(t *testing.T, log *tidwall.Log, want uint64) {
	t.Helper()
	if got, err := log.LastIndex(); err != nil || got != want {
		t.Fatalf("the last index is %d, not %d: %v", got, want, err)
	}
}

func TestTidwallWritesSizeAndDataAndEndsASegmentThatReachesItsSize(t *testing.T) {
	log, dir := bare(t, nil)
	first, long := noise(1, bareSegmentBytes-2), noise(2, 300)
	for i, data := range [][]byte{first, nil, long} {
		must(t, log.Write(uint64(i+1), data))
	}
	want := files{
		segmentName(1): slices.Concat([]byte{98}, first, []byte{0}),
		segmentName(3): slices.Concat([]byte{0xAC, 0x02}, long),
		segmentName(4): nil,
	}
	if got := readFiles(t, dir); !got.equal(want) {
		t.Errorf("the files are %x", got)
	}
}

func TestTidwallSyncsAFullSegmentBeforeItBeginsTheNext(t *testing.T) {
	log, dir := bare(t, nil)
	divert(t, log, os.O_WRONLY)
	must(t, log.Write(1, []byte("no fsync")))
	if err := log.Write(2, noise(1, bareSegmentBytes)); err == nil || len(readFiles(t, dir)) != 1 {
		t.Errorf("the failing fsync was not called, or came too late: %v", err)
	}
}

func TestTidwallCountsAnEntryWhoseFsyncFailedAndStaysOpen(t *testing.T) {
	log, _ := bare(t, nil)
	divert(t, log, os.O_WRONLY)
	must(t, log.Write(1, []byte("lost")))
	if log.Sync() == nil || log.Close() == nil {
		t.Fatal("the fsync did not fail")
	}
	wantLast(t, log, 1)
}

func TestTidwallDoesNotRollBackAShortWrite(t *testing.T) {
	log, dir := bare(t, nil)
	wantError(t, limited(t, syscall.RLIMIT_FSIZE, 3, func() error { return log.Write(1, []byte("torn")) }), syscall.EFBIG)
	must(t, log.Write(1, []byte("next")))
	if got := read(t, filepath.Join(dir, segmentName(1))); string(got) != "\x04to\x04next" {
		t.Errorf("the segment is %q", got)
	}
}

func TestTidwallRefusesATornTail(t *testing.T) {
	dir := t.TempDir()
	files{segmentName(1): []byte("\x04to")}.restore(t, dir)
	_, err := openBare(dir)
	wantError(t, err, tidwall.ErrCorrupt)
}

func TestTidwallTakesZerosForEntries(t *testing.T) {
	log, _ := bare(t, files{segmentName(1): []byte("\x01a\x00\x00\x00")})
	wantLast(t, log, 4)
}

func TestTidwallHasNoChecksum(t *testing.T) {
	log, dir := bare(t, nil)
	must(t, log.Write(1, []byte("a")))
	flip(t, filepath.Join(dir, segmentName(1)), 1, 1)
	log, _ = bare(t, readFiles(t, dir))
	if got, err := log.Read(1); err != nil || string(got) != "c" {
		t.Errorf("the entry is %q: %v", got, err)
	}
}

func TestTidwallHasNoLock(t *testing.T) {
	_, dir := bare(t, nil)
	second, err := openBare(dir)
	must(t, err)
	must(t, second.Close())
}

func TestTidwallCannotJumpButGoesOnFromTheLastSegmentAlone(t *testing.T) {
	others := files{segmentName(3): []byte("\xFFdamaged"), SealName: nil, "torn-3-123456789012345": nil, "." + segmentName(3) + "77": nil, segmentName(50): nil}
	log, dir := bare(t, others)
	wantError(t, log.Write(51, nil), tidwall.ErrOutOfOrder)
	must(t, log.Write(50, []byte("a")))
	if others[segmentName(50)] = []byte("\x01a"); !readFiles(t, dir).equal(others) {
		t.Errorf("the files are %q", readFiles(t, dir))
	}
	must(t, os.Remove(filepath.Join(dir, segmentName(3))))
	must(t, log.Write(51, noise(1, bareSegmentBytes)))
	wantLast(t, log, 51)
}

func TestTidwallTruncatesIntoANewFileWhichNeedsSpace(t *testing.T) {
	log, dir := bare(t, files{segmentName(1): []byte("\x01a\x01b")})
	path, old := filepath.Join(dir, segmentName(1)), filepath.Join(t.TempDir(), "old")
	must(t, os.Link(path, old))
	must(t, log.TruncateBack(1))
	if string(read(t, path)) != "\x01a" || string(read(t, old)) != "\x01a\x01b" {
		t.Error("the segment was truncated in place")
	}
}

func TestTidwallKeepsItsSlicesInTheLentMemory(t *testing.T) {
	l := start(t, t.TempDir(), 300)
	w := l.writer.(*tidwallWriter)
	for range 20 {
		e := fill(t, l, 50)[0]
		if e.Segment != l.Tail() {
			continue
		}
		if &(*w.image)[0] != &w.memory[0] || &(*w.datas)[:1][0] != &w.memory[1] {
			t.Fatalf("entry %d was copied", e.Index)
		}
		if from, to := bounds(e); !bytes.Equal(*w.image, read(t, l.Path(e.Segment))[from:to]) {
			t.Fatalf("tidwall's image is not entry %d alone", e.Index)
		}
	}
}

func TestATidwallWithOtherFieldsWritesTheSameBytes(t *testing.T) {
	l := start(t, t.TempDir(), 300)
	w := l.writer.(*tidwallWriter)
	entries := fill(t, l, 50)
	*w.image, w.batch = bytes.Clone(*w.image), tidwall.Batch{}
	w.image, _ = private[[]byte](reflect.Value{}, "ebuf")
	w.datas, _ = private[[]byte](reflect.ValueOf(&w.batch), "entries")
	w.options, _ = private[tidwall.Options](reflect.ValueOf(w.log), "options")
	entries = append(entries, fill(t, l, 50, 100, 100, 0, 100, 200, 10)...)
	wantRecovered(t, l, 1, entries)
}
