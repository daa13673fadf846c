package wal

import (
	"errors"
	"os"
	"reflect"
	"slices"
	"syscall"
	"testing"

	tidwall "github.com/tidwall/wal"
)

// divert makes tidwall write to the null device, where the kernel fails every
// fsync, and every write too if flag is os.O_RDONLY.
func divert(t *testing.T, log *tidwall.Log, flag int) {
	null, err := os.OpenFile(os.DevNull, flag, 0)
	must(t, err)
	file := (**os.File)(field(reflect.ValueOf(log), "sfile").Addr().UnsafePointer())
	must(t, (*file).Close())
	*file = null
	t.Cleanup(func() { _ = null.Close() })
}

// limited runs work under a lower limit of the process.
func limited(t *testing.T, resource int, limit uint64, work func() error) error {
	var old syscall.Rlimit
	must(t, syscall.Getrlimit(resource, &old))
	must(t, syscall.Setrlimit(resource, &syscall.Rlimit{Cur: limit, Max: old.Max}))
	defer func() { must(t, syscall.Setrlimit(resource, &old)) }()
	return work()
}

// cramped is a writer whose files cannot grow beyond a size.
type cramped struct {
	writer
	t    *testing.T
	size uint64
}

func (c cramped) write(index uint64, head, data []byte) error {
	return limited(c.t, syscall.RLIMIT_FSIZE, c.size, func() error { return c.writer.write(index, head, data) })
}

// unsynced is a writer whose bytes stay visible after its fsync has failed.
type unsynced struct{ writer }

func (unsynced) sync() error { return syscall.EIO }

func TestAFailedAppendIsGoneAndLaterOnesSurvive(t *testing.T) {
	const small, filling = 50, 500
	noFsync := func(t *testing.T, l *Log) { divert(t, l.writer.(*tidwallWriter).log, os.O_WRONLY) }
	noWrite := func(t *testing.T, l *Log) { divert(t, l.writer.(*tidwallWriter).log, os.O_RDONLY) }
	short := func(t *testing.T, l *Log) { l.writer = cramped{l.writer, t, uint64(l.tailBytes) + 40} }
	for name, test := range map[string]struct {
		size  int
		spoil func(*testing.T, *Log)
	}{
		"failed write":                 {small, noWrite},
		"failed write, full segment":   {filling, noWrite},
		"short write":                  {small, short},
		"short write, full segment":    {filling, short},
		"failed fsync":                 {small, noFsync},
		"failed fsync, full segment":   {filling, noFsync},
		"failed fsync of cached bytes": {small, func(_ *testing.T, l *Log) { l.writer = unsynced{l.writer} }},
		"failed fsync of the next segment's name": {filling, func(_ *testing.T, l *Log) {
			l.sync = func(*os.File) error { l.sync = (*os.File).Sync; return syscall.EIO }
		}},
	} {
		t.Run(name, func(t *testing.T) {
			l := start(t, t.TempDir(), filling)
			entries := fill(t, l, 10, 20)
			before, sound := readFiles(t, l.dir), l.writer
			test.spoil(t, l)
			_, err := l.Append(1, noise(0, test.size))
			if _, fromKernel := errors.AsType[syscall.Errno](err); !fromKernel || errors.Is(err, ErrUncertain) {
				t.Fatalf("Append said %v", err)
			}
			if l.Next() != 3 || l.Tail() != 1 || !readFiles(t, l.dir).equal(before) {
				t.Fatalf("the failed entry left a trace; the next is %d in segment %d", l.Next(), l.Tail())
			}
			l.writer = sound
			entries = slices.Concat(entries, fill(t, l, 30, filling, 40))
			kill(t, l)
			wantRecovered(t, open(t, l.dir, filling), 1, entries)
		})
	}
}

func TestAnEntryThatCannotBeRolledBackIsUncertainUntilTheDiskWorks(t *testing.T) {
	for name, settle := range map[string]func(*testing.T, *Log) []Entry{
		"Append":  func(t *testing.T, l *Log) []Entry { return fill(t, l, 5) },
		"Close":   func(t *testing.T, l *Log) []Entry { must(t, l.Close()); return nil },
		"Recover": func(t *testing.T, l *Log) []Entry { wantRecovered(t, l, 2, nil); return nil },
	} {
		t.Run(name, func(t *testing.T) {
			l := start(t, t.TempDir(), 0)
			entries, sound := fill(t, l, 10), l.writer
			l.writer, l.sync = unsynced{sound}, func(*os.File) error { return syscall.EIO }
			_, err := l.Append(1, noise(0, 100))
			wantError(t, err, ErrUncertain)
			_, err = l.Append(1, noise(0, 100))
			if wantError(t, err, syscall.EIO); errors.Is(err, ErrUncertain) {
				t.Error("an entry that was never written is uncertain")
			}
			l.writer, l.sync = sound, (*os.File).Sync
			entries = append(entries, settle(t, l)...)
			kill(t, l)
			wantRecovered(t, open(t, l.dir, 0), 1, entries)
		})
	}
}

func TestAppendNeedsNoSpareDescriptor(t *testing.T) {
	l := start(t, t.TempDir(), 100)
	entries := fill(t, l, 10)
	must(t, limited(t, syscall.RLIMIT_NOFILE, 128, func() error {
		for {
			hog, err := os.Open(os.DevNull)
			if err != nil {
				wantError(t, err, syscall.EMFILE)
				break
			}
			defer hog.Close() //nolint:errcheck // only read
		}
		entries = append(entries, fill(t, l, 100, 10, 100, 10)...)
		return nil
	}))
	wantRecovered(t, l, 1, entries)
}

func TestAppendingNothingOrTooHighATermChangesNothing(t *testing.T) {
	l := start(t, t.TempDir(), 0)
	entries := fill(t, l, 10)
	if n, err := l.AppendSome(nil); n != 0 || err != nil {
		t.Errorf("no entries gave %d, %v", n, err)
	}
	if _, err := l.AppendSome([]Entry{{Term: 1}, {Term: MaxTerm + 1}}); err == nil {
		t.Error("a term above MaxTerm was taken")
	}
	wantRecovered(t, l, entries[0].Index, append(entries, fill(t, l, 5)...))
}
