package wal

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"testing"
)

// tester is what testing's and rapid's types have in common.
type tester interface {
	Helper()
	Fatalf(format string, args ...any)
}

func must(t tester, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("%v", err)
	}
}

func wantError(t tester, got, want error) {
	t.Helper()
	if !errors.Is(got, want) {
		t.Fatalf("the error is %v, not %v", got, want)
	}
}

func wantDamage(t tester, err error, path string, offset int64) {
	t.Helper()
	if damage, ok := errors.AsType[*DamageError](err); !ok || damage.Path != path || damage.Offset != offset {
		t.Fatalf("the error is %v, not damage to %s at offset %d", err, path, offset)
	}
}

// noise returns bytes that depend on seed only. None is 0, so that zeroing always changes them.
func noise(seed byte, size int) []byte {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{seed}).Read(data)
	return bytes.ReplaceAll(data, []byte{0}, []byte{1})
}

// open returns a log that has not been recovered.
func open(t testing.TB, dir string, segmentBytes int) *Log {
	t.Helper()
	l, err := Open(dir, Options{SegmentBytes: segmentBytes})
	must(t, err)
	t.Cleanup(func() { _ = l.Close() })
	return l
}

// start returns a log that is ready for Append.
func start(t testing.TB, dir string, segmentBytes int) *Log {
	t.Helper()
	l := open(t, dir, segmentBytes)
	_, err := recoverFrom(l, 1)
	must(t, err)
	return l
}

// kill ends a log as the death of its process does.
func kill(t tester, l *Log) {
	l.ready = false
	must(t, l.Close())
}

func add(t tester, l *Log, data []byte) Entry {
	t.Helper()
	entry, err := l.Append(7, data)
	must(t, err)
	return entry
}

// fill appends an entry of each size.
func fill(t tester, l *Log, sizes ...int) (entries []Entry) {
	t.Helper()
	for _, size := range sizes {
		entries = append(entries, add(t, l, noise(byte(l.Next()), size)))
	}
	return entries
}

// bounds returns where an entry starts and ends in its segment.
func bounds(e Entry) (from, to int64) {
	return e.Offset - int64(len(appendHead(nil, 0, 0, 0, 0, e.Data))), e.Offset + int64(len(e.Data))
}

func collect(entries *[]Entry) func(Entry) error {
	return func(e Entry) error {
		e.Data = bytes.Clone(e.Data)
		*entries = append(*entries, e)
		return nil
	}
}

func recoverFrom(l *Log, from uint64) (entries []Entry, err error) {
	err = l.Recover(from, collect(&entries))
	return entries, err
}

func sameEntry(a, b Entry) bool {
	return a.Index == b.Index && a.Term == b.Term && a.Segment == b.Segment && a.Offset == b.Offset && bytes.Equal(a.Data, b.Data)
}

func wantEntries(t tester, got, want []Entry) {
	t.Helper()
	if !slices.EqualFunc(got, want, sameEntry) {
		t.Fatalf("the entries are\n%v, not\n%v", describe(got), describe(want))
	}
}

func wantRecovered(t tester, l *Log, from uint64, want []Entry) {
	t.Helper()
	got, err := recoverFrom(l, from)
	must(t, err)
	wantEntries(t, got, want)
}

func describe(entries []Entry) (text []string) {
	for _, e := range entries {
		text = append(text, fmt.Sprintf("%d@%d+%d:%.4x", e.Index, e.Segment, e.Offset, e.Data))
	}
	return text
}

// files is the content of a directory.
type files map[string][]byte

func readFiles(t tester, dir string) files {
	names, err := os.ReadDir(dir)
	must(t, err)
	all := files{}
	for _, name := range names {
		all[name.Name()] = read(t, filepath.Join(dir, name.Name()))
	}
	return all
}

func (f files) equal(other files) bool { return maps.EqualFunc(f, other, bytes.Equal) }

// restore makes dir hold these files and no others.
func (f files) restore(t tester, dir string) {
	now := readFiles(t, dir)
	for name := range now {
		if _, stays := f[name]; !stays {
			must(t, os.Remove(filepath.Join(dir, name)))
		}
	}
	for name, content := range f {
		if old, there := now[name]; !there || !bytes.Equal(old, content) {
			overwrite(t, filepath.Join(dir, name), content)
		}
	}
}

func read(t tester, path string) []byte {
	t.Helper()
	content, err := os.ReadFile(path)
	must(t, err)
	return content
}

// overwrite is os.WriteFile without the truncation to 0, after which ext4 waits for the disk.
func overwrite(t tester, path string, content []byte) {
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE, fileMode)
	must(t, err)
	_, err = f.Write(content)
	must(t, errors.Join(err, f.Truncate(int64(len(content))), f.Close()))
}

func flip(t tester, path string, offset int64, bit int) {
	content := read(t, path)
	content[offset] ^= 1 << bit
	overwrite(t, path, content)
}
