package disk

import (
	"bytes"
	"errors"
	"io/fs"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"

	"github.com/gannetmq/gannet/wal"
)

func TestEntriesAreWhereAppendSays(t *testing.T) {
	onBoth(t, func(t *testing.T, v Volume, reopen func() Volume) {
		var entries []wal.Entry
		for i, size := range []int{0, 1, pageBytes, testSegmentBytes, 7, 3 * testSegmentBytes, 9} {
			entries = append(entries, add(t, v, noise(byte(i), size)))
		}
		must(t, v.Seal())
		for range 2 {
			expectFiles(t, v, File{Segment, 1}, File{Segment, 5}, File{Segment, 7})
			for i, e := range entries {
				data := make([]byte, len(e.Data))
				if must(t, v.ReadAt(File{Segment, e.Segment}, data, e.Offset)); e.Index != uint64(i+1) || !bytes.Equal(data, e.Data) {
					t.Errorf("entry %d has index %d, or other data", i+1, e.Index)
				}
			}
			v = reopen()
			for _, from := range []uint64{1, 3, 5, 8} {
				if !slices.EqualFunc(recovered(t, v, from), entries[from-1:], sameEntry) {
					t.Errorf("the entries from %d on differ", from)
				}
			}
		}
		stop := errors.New("stop")
		if err := v.Recover(1, func(wal.Entry) error { return stop }); !errors.Is(err, stop) {
			t.Errorf("the visitor's error became %v", err)
		}
	})
}

func TestRollAndRestart(t *testing.T) {
	onBoth(t, func(t *testing.T, v Volume, reopen func() Volume) {
		must(t, v.Roll())
		expectFiles(t, v, File{Segment, 1})
		add(t, v, []byte("a"))
		must(t, v.Roll())
		must(t, v.Roll())
		expectFiles(t, v, File{Segment, 1}, File{Segment, 2})
		add(t, v, []byte("b"))
		if v.Restart(2) == nil {
			t.Error("the log restarted at an index that is taken")
		}
		must(t, v.Restart(50))
		last := add(t, v, []byte("c"))
		must(t, v.Remove(File{Segment, 1}))
		v = reopen()
		if got := recovered(t, v, 50); v.Tail() != 50 || last.Index != 50 || !slices.EqualFunc(got, []wal.Entry{last}, sameEntry) {
			t.Errorf("tail %d, entries %v", v.Tail(), got)
		}
		expectFiles(t, v, File{Segment, 2}, File{Segment, 50})
	})
}

func TestFilesAreWrittenReplacedAndRemoved(t *testing.T) {
	onBoth(t, func(t *testing.T, v Volume, reopen func() Volume) {
		files := []File{{Segment, 1}, {Side, 2}, {Side, 10}, {Index, 1}, {Checkpoint, 0}}
		for round, size := range []int{3 * pageBytes, 0, 5} {
			for _, f := range slices.Backward(files[1:]) {
				data, got := noise(byte(round), size), make([]byte, size)
				must(t, v.Write(f, data))
				clear(data)
				if must(t, v.ReadAt(f, got, 0)); !bytes.Equal(got, noise(byte(round), size)) {
					t.Errorf("%v does not have what was written last", f)
				}
			}
			expectFiles(t, v, files...)
		}
		must(t, v.Remove(files[1]))
		must(t, v.Remove(files[1]))
		if _, err := v.Read(files[1]); !errors.Is(err, fs.ErrNotExist) || v.Size(files[1]) != 0 {
			t.Errorf("a removed file: %v, and size %d", err, v.Size(files[1]))
		}
		v = reopen()
		recovered(t, v, 1)
		expectFiles(t, v, slices.Delete(files, 1, 2)...)
	})
}

func TestOnlyTheLogChangesItsTail(t *testing.T) {
	onBoth(t, func(t *testing.T, v Volume, _ func() Volume) {
		add(t, v, []byte("a"))
		for _, f := range []File{{Segment, 1}, {Segment, 2}} {
			if v.Write(f, nil) == nil || v.Remove(f) == nil {
				t.Errorf("%v was written or removed", f)
			}
		}
		expectFiles(t, v, File{Segment, 1})
	})
}

func TestReadingWhatIsNotThereIsDamage(t *testing.T) {
	onBoth(t, func(t *testing.T, v Volume, _ func() Volume) {
		f := File{Side, 1}
		expectDamage := func(offset int64) {
			t.Helper()
			damage, ok := errors.AsType[*wal.DamageError](v.ReadAt(f, make([]byte, 4), offset))
			if !ok || damage.Path != v.Path(f) || damage.Offset != offset {
				t.Errorf("at %d: %v", offset, damage)
			}
		}
		expectDamage(0)
		must(t, v.Write(f, make([]byte, 10)))
		for _, offset := range []int64{-1, 7, 10, 1 << 40} {
			expectDamage(offset)
		}
		must(t, v.Remove(f))
		expectDamage(0)
	})
}

func TestReadersRunBesideTheWriter(t *testing.T) {
	onBoth(t, func(t *testing.T, v Volume, _ func() Volume) {
		const files = maxReaders + 8
		for i := range uint64(files) {
			must(t, v.Write(File{Side, i}, []byte{byte(i)}))
		}
		first := add(t, v, []byte{0})
		var readers sync.WaitGroup
		for seed := range uint64(3) {
			readers.Go(func() {
				random, got := rand.New(rand.NewPCG(seed, 0)), make([]byte, 2)
				for range 2000 {
					i := random.Uint64N(files)
					err := errors.Join(v.ReadAt(File{Side, i}, got[:1], 0), v.ReadAt(File{Segment, 1}, got[1:], first.Offset))
					if err != nil || got[0] != byte(i) || got[1] != 0 {
						t.Errorf("file %d: %v, %v", i, got, err)
						return
					}
				}
			})
		}
		defer readers.Wait()
		for i := range uint64(20) {
			add(t, v, noise(1, 10_000))
			must(t, v.Write(File{Side, i}, []byte{byte(i)}))
		}
	})
}
