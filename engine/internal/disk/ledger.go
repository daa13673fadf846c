package disk

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
)

// ledger knows the files of a volume and their sizes. Its lock is never held during I/O.
type ledger struct {
	mu    sync.Mutex
	sizes map[File]int64
	bytes atomic.Int64
	tail  atomic.Uint64
}

func (l *ledger) Tail() uint64 { return l.tail.Load() }

func (l *ledger) Bytes() int64 { return l.bytes.Load() }

func (l *ledger) Size(f File) int64 {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.sizes[f]
}

func (l *ledger) Files() []File {
	l.mu.Lock()
	files := slices.Collect(maps.Keys(l.sizes))
	l.mu.Unlock()
	slices.SortFunc(files, func(a, b File) int {
		return cmp.Or(cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Number, b.Number))
	})
	return files
}

func (l *ledger) allSizes() map[File]int64 {
	l.mu.Lock()
	defer l.mu.Unlock()
	return maps.Clone(l.sizes)
}

func (l *ledger) note(f File, size int64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.sizes == nil {
		l.sizes = map[File]int64{}
	}
	l.bytes.Add(size - l.sizes[f])
	l.sizes[f] = size
}

func (l *ledger) forget(f File) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.bytes.Add(-l.sizes[f])
	delete(l.sizes, f)
}

// noteTail records the tail, which is empty if it is new.
func (l *ledger) noteTail(segment uint64) {
	if segment != l.Tail() {
		l.note(File{Segment, segment}, 0)
		l.tail.Store(segment)
	}
}

// spareTail refuses a file that only the log may change.
func (l *ledger) spareTail(f File) error {
	if f.Kind == Segment && f.Number >= l.Tail() {
		return fmt.Errorf("cannot replace or remove %s: it is not before the tail of the log", f)
	}
	return nil
}
