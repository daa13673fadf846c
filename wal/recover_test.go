package wal

import (
	"bytes"
	"errors"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func TestAnUnconfirmedTailHealsAtEveryOffset(t *testing.T) {
	for name, tear := range map[string]func(file []byte, start, at int64) []byte{
		"truncated":       func(file []byte, _, at int64) []byte { return file[:at] },
		"zeroed from":     func(file []byte, _, at int64) []byte { clear(file[at:]); return file },
		"zeroed up to":    func(file []byte, start, at int64) []byte { clear(file[start : at+1]); return file },
		"zeroed and long": func(file []byte, _, at int64) []byte { return append(file[:at], make([]byte, 4096)...) },
	} {
		for place, sizes := range map[string][]int{"after others": {20, 30, 110}, "first in its segment": {300, 110}} {
			t.Run(name+", "+place, func(t *testing.T) {
				l := start(t, t.TempDir(), 300)
				entries := fill(t, l, sizes...)
				confirmed, last := entries[:len(entries)-1], entries[len(entries)-1]
				whole, path := readFiles(t, l.dir), l.Path(last.Segment)
				from, to := bounds(last)
				for at := from; at < to; at++ {
					whole.restore(t, l.dir)
					overwrite(t, path, tear(read(t, path), from, at))
					wantRecovered(t, l, 1, confirmed)
					wantRecovered(t, l, 1, slices.Concat(confirmed, fill(t, l, 5)))
				}
			})
		}
	}
}

func TestATornEntryIsSavedAndLogged(t *testing.T) {
	var logged bytes.Buffer
	l := start(t, t.TempDir(), 0)
	l.options.Logger = slog.New(slog.NewTextHandler(&logged, nil))
	entries := fill(t, l, 10, 50)
	flip(t, l.Path(1), entries[1].Offset, 0)
	from, _ := bounds(entries[1])
	torn := read(t, l.Path(1))[from:]
	wantRecovered(t, l, 1, entries[:1])

	copies, err := filepath.Glob(filepath.Join(l.dir, "torn-2-*"))
	if err != nil || len(copies) != 1 || !bytes.Equal(read(t, copies[0]), torn) {
		t.Fatalf("there is not one true copy in %v: %v", copies, err)
	}
	for _, want := range []string{"WARN", l.Path(1), "offset=39", copies[0]} {
		if !strings.Contains(logged.String(), want) {
			t.Errorf("%q is not in the log: %s", want, &logged)
		}
	}
}

// wantRefusal checks that Recover finds damage, and changes no file.
func wantRefusal(t *testing.T, l *Log, from uint64, path string, offset int64) {
	t.Helper()
	before := readFiles(t, l.dir)
	_, err := recoverFrom(l, from)
	wantDamage(t, err, path, offset)
	if _, err = l.Append(1, nil); !errors.Is(err, errNotReady) || !readFiles(t, l.dir).equal(before) {
		t.Fatalf("a damaged log was changed; Append said %v", err)
	}
}

func TestEveryFlippedBitInSealedDataIsDamage(t *testing.T) {
	l := start(t, t.TempDir(), 150)
	entries := fill(t, l, 0, 101, 9, 12)
	must(t, l.Seal())
	for _, e := range entries {
		from, to := bounds(e)
		for at := from; at < to; at++ {
			for bit := range 8 {
				flip(t, l.Path(e.Segment), at, bit)
				wantRefusal(t, l, 1, l.Path(e.Segment), from)
				flip(t, l.Path(e.Segment), at, bit)
			}
		}
	}
	wantRecovered(t, l, 1, entries)
}

func TestSealedDataCannotBeCutShort(t *testing.T) {
	dir := t.TempDir()
	l := start(t, dir, 0)
	entries := fill(t, l, 10, 20)
	must(t, l.Close())
	l = open(t, dir, 0)
	for _, e := range slices.Backward(entries) {
		from, to := bounds(e)
		for at := to - 1; at >= from; at-- {
			must(t, os.Truncate(l.Path(1), at))
			wantRefusal(t, l, 1, l.Path(1), from)
		}
	}
	before := readFiles(t, dir)
	if must(t, l.Close()); !readFiles(t, dir).equal(before) {
		t.Error("Close changed a damaged log")
	}
}

func TestWhatCameLaterShowsThatAnUnsealedEntryWasConfirmed(t *testing.T) {
	for name, later := range map[string]func(*testing.T, *Log) (from uint64){
		"a whole entry": func(t *testing.T, l *Log) uint64 { fill(t, l, 10); return 1 },
		"a segment":     func(t *testing.T, l *Log) uint64 { must(t, l.Roll()); return 1 },
		"a checkpoint":  func(_ *testing.T, l *Log) uint64 { return l.Next() },
		"a torn entry": func(t *testing.T, l *Log) uint64 {
			must(t, os.Truncate(l.Path(1), fill(t, l, 10)[0].Offset+5))
			return 1
		},
	} {
		t.Run(name, func(t *testing.T) {
			l := start(t, t.TempDir(), 0)
			start, end := bounds(fill(t, l, 10, 20)[1])
			from := later(t, l)
			for at := start; at < end; at++ {
				flip(t, l.Path(1), at, int(at%8))
				wantRefusal(t, l, from, l.Path(1), start)
				flip(t, l.Path(1), at, int(at%8))
			}
		})
	}
}

func TestAFalseEntryInATornOneIsNotTakenForALaterOne(t *testing.T) {
	const at = 100
	for name, forge := range map[string]func(salt uint32) []byte{
		"a payload that guesses the salt": func(salt uint32) []byte { return appendHead(nil, at, 3, 1, salt+1, nil) },
		"a copy from another offset":      func(salt uint32) []byte { return appendHead(nil, 0, 3, 1, salt, nil) },
		"a block of an old segment":       func(salt uint32) []byte { return appendHead(nil, at, 1, 1, salt, nil) },
	} {
		t.Run(name, func(t *testing.T) {
			l := start(t, t.TempDir(), 0)
			entries := fill(t, l, 10)
			overwrite(t, l.Path(1), slices.Concat(read(t, l.Path(1)), make([]byte, at-l.tailBytes), forge(l.seal.salt)))
			wantRecovered(t, l, 1, entries)
		})
	}
}

func TestAMissingSegmentIsDamage(t *testing.T) {
	l := start(t, t.TempDir(), 100)
	entries := fill(t, l, 100, 100, 10)
	must(t, l.Seal())
	whole := readFiles(t, l.dir)
	_, size := bounds(entries[0])
	for segment, want := range map[uint64]DamageError{1: {Path: l.Path(1)}, 2: {Path: l.Path(1), Offset: size}, 3: {Path: l.Path(2), Offset: size}} {
		must(t, os.Remove(l.Path(segment)))
		wantRefusal(t, l, 1, want.Path, want.Offset)
		whole.restore(t, l.dir)
	}
	files{SealName: whole[SealName]}.restore(t, l.dir)
	wantRefusal(t, l, 1, l.Path(1), 0)
}

func TestOneSlotOfTheSealIsEnough(t *testing.T) {
	l := start(t, t.TempDir(), 0)
	entries := fill(t, l, 10)
	must(t, l.Seal())
	for slot := range int64(2) {
		for at := range int64(slotBytes) {
			flip(t, l.sealPath(), slot*slotSpacing+at, 3)
			wantRecovered(t, l, 1, entries)
			flip(t, l.sealPath(), slot*slotSpacing+at, 3)
		}
	}
	flip(t, l.sealPath(), 0, 0)
	flip(t, l.sealPath(), slotSpacing, 0)
	wantRefusal(t, l, 1, l.sealPath(), 0)
	must(t, os.Remove(l.sealPath()))
	wantRefusal(t, l, 1, l.sealPath(), 0)
}

func TestAnErrorFromVisitChangesNothing(t *testing.T) {
	l := start(t, t.TempDir(), 0)
	must(t, os.Truncate(l.Path(1), fill(t, l, 10, 10)[1].Offset))
	before := readFiles(t, l.dir)
	wantError(t, l.Recover(1, func(Entry) error { return os.ErrInvalid }), os.ErrInvalid)
	if !readFiles(t, l.dir).equal(before) {
		t.Error("the files were changed")
	}
}

func TestRecoverSavesALastEntryThatOnlyThePageCacheHad(t *testing.T) {
	l := start(t, t.TempDir(), 0)
	entries := fill(t, l, 10, 20)
	// Once Recover has read the segment, the file becomes what the disk holds.
	must(t, l.Recover(2, func(e Entry) error {
		from, to := bounds(e)
		overwrite(t, l.Path(1), append(read(t, l.Path(1))[:from], make([]byte, to-from)...))
		return nil
	}))
	wantRecovered(t, l, 1, entries)
}

func TestEntriesThatShareAnFsyncAreTornTogether(t *testing.T) {
	l := start(t, t.TempDir(), 0)
	before := fill(t, l, 10)
	batch := []Entry{{Data: noise(1, 10)}, {Data: noise(2, 10)}, {Data: noise(3, 10)}}
	_, err := l.AppendSome(batch)
	must(t, err)
	flip(t, l.Path(1), batch[0].Offset, 0)
	if wantRecovered(t, l, 1, before); l.Torn() != batch[2].Index {
		t.Fatalf("it has cut off entries up to %d, not %d", l.Torn(), batch[2].Index)
	}
}
