package disk

import (
	"bytes"
	"cmp"
	"errors"
	"io"
	"iter"
	"maps"
	"os"
	"path"
	"slices"
	"sync"
	"syscall"
	"time"

	"github.com/gannetmq/gannet/wal"
)

const (
	// A snapshot gives up the files that it keeps when the disk has less than this free,
	// or one part in spareShare of a small one. It looks every spareEvery.
	spareBytes = 256 << 20
	spareShare = 8
	spareEvery = 100 * time.Millisecond
	// descriptorShare is the part of the process's descriptors that it may take: one in this many.
	descriptorShare = 4
)

var (
	errNeedsSpace       = errors.New("the disk is nearly full, and the store needs the space of files that were kept only for the backup")
	errNeedsDescriptors = errors.New("the store has removed more files meanwhile than the broker can keep open: raise its limit of open files")
)

// Part is a file of a copy of the data directory.
type Part struct {
	// Name is its path in there, with slashes.
	Name    string
	Bytes   int64
	Content io.Reader
}

// PartOf returns a part whose content is in memory.
func PartOf(name string, content []byte) Part {
	return Part{name, int64(len(content)), bytes.NewReader(content)}
}

// SealPart returns the seal of the log in a directory.
func SealPart(dir string, end wal.End) Part { return PartOf(path.Join(dir, wal.SealName), end.Seal) }

// Snapshot is a volume's files at one moment, for reading once.
//
// A file's bytes never change, so all that it needs is that none goes unread. It opens
// one that is about to be removed or replaced, and the kernel then keeps the content.
// Unlike hard links, that costs nothing for the files that stay, and outlasts no crash.
// The store comes first: if it needs that space or those descriptors, the snapshot fails.
type Snapshot struct {
	volume *directory
	end    wal.End
	sizes  map[File]int64
	// cachedFrom is the first segment that belongs in the page cache.
	cachedFrom uint64
	closed     chan struct{}

	// mu guards the rest.
	mu sync.Mutex
	// read has the files that are no longer needed, and open those that have a descriptor.
	read map[File]bool
	open map[File]*os.File
	// kept has those that are gone from the volume.
	kept     map[File]bool
	mostKept uint64
	space    func(dir string) (free, total int64, err error)
	failure  error
}

func (d *directory) Snapshot() (*Snapshot, error) {
	end, err := d.log.End()
	if err != nil {
		return nil, err
	}
	var descriptors syscall.Rlimit
	if err := syscall.Getrlimit(syscall.RLIMIT_NOFILE, &descriptors); err != nil {
		return nil, os.NewSyscallError("getrlimit", err)
	}
	s := &Snapshot{
		volume: d, end: end, sizes: d.allSizes(), cachedFrom: end.Tail, closed: make(chan struct{}),
		read: map[File]bool{}, open: map[File]*os.File{}, kept: map[File]bool{}, mostKept: descriptors.Cur / descriptorShare, space: space,
	}
	if s.sizes[File{Segment, end.Tail}] = end.TailBytes; len(d.cached) > 0 {
		s.cachedFrom = d.cached[0]
	}
	d.snapshot.Store(s)
	go s.watchSpace()
	return s, nil
}

// Only cuts each file to the size that is needed, and leaves out those with 0. It comes before any is read.
func (s *Snapshot) Only(needed func(f File, size int64) int64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for f, size := range s.sizes {
		if s.sizes[f] = needed(f, size); s.sizes[f] == 0 {
			delete(s.sizes, f)
		}
	}
}

// Files yields the volume's files. Those that are likely to be removed soonest come first.
func (s *Snapshot) Files() iter.Seq2[File, Part] {
	return func(yield func(File, Part) bool) {
		for _, f := range slices.SortedFunc(maps.Keys(s.sizes), func(a, b File) int {
			return cmp.Or(cmp.Compare(b.Kind, a.Kind), cmp.Compare(a.Number, b.Number))
		}) {
			if !yield(f, Part{f.String(), s.sizes[f], &snapshotReader{snapshot: s, file: f}}) {
				return
			}
		}
	}
}

// Parts returns those, after what else a data directory needs.
func (s *Snapshot) Parts() []Part {
	parts := []Part{PartOf(formatName, []byte(formatText)), SealPart(kindNames[Segment], s.end)}
	for _, part := range s.Files() {
		parts = append(parts, part)
	}
	return parts
}

// Close frees what the snapshot keeps.
func (s *Snapshot) Close() {
	s.volume.snapshot.CompareAndSwap(s, nil)
	close(s.closed)
	s.fail(os.ErrClosed)
}

// keep precedes the removal or replacement of a file. The snapshot may be nil.
func (s *Snapshot) keep(f File) {
	if s == nil {
		return
	}
	if err := s.tryToKeep(f); err != nil {
		s.fail(err)
	}
}

func (s *Snapshot) tryToKeep(f File) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case s.sizes[f] == 0 || s.read[f] || s.kept[f]:
		return nil
	case uint64(len(s.kept)) >= s.mostKept:
		return errNeedsDescriptors
	case s.lacksSpace():
		return errNeedsSpace
	}
	_, err := s.descriptor(f)
	s.kept[f] = true
	return err
}

// descriptor opens a file, unless it is open. The caller holds the lock.
func (s *Snapshot) descriptor(f File) (*os.File, error) {
	if file := s.open[f]; file != nil || s.failure != nil {
		return file, s.failure
	}
	file, err := os.Open(s.volume.Path(f))
	if err == nil {
		s.open[f] = file
	}
	return file, err
}

// lacksSpace is for a caller that holds the lock.
func (s *Snapshot) lacksSpace() bool { return isTight(s.space(s.volume.dir)) }

// IsNearlyFull reports whether the disk of a directory has no space to spare for a backup.
func IsNearlyFull(dir string) bool { return isTight(space(dir)) }

// isTight needs no error, as a disk that cannot tell has 0 of 0.
func isTight(free, total int64, _ error) bool { return free < min(spareBytes, total/spareShare) }

// watchSpace acts before the disk is full, so that no publisher is refused for a backup's sake.
func (s *Snapshot) watchSpace() {
	for ticks := time.Tick(spareEvery); ; {
		select {
		case <-ticks:
		case <-s.closed:
			return
		}
		s.mu.Lock()
		tight := len(s.kept) > 0 && s.lacksSpace()
		s.mu.Unlock()
		if tight {
			s.yield(errNeedsSpace)
		}
	}
}

// yield fails the snapshot, which may be nil, if that frees space.
func (s *Snapshot) yield(cause error) {
	if s == nil {
		return
	}
	s.mu.Lock()
	keeps := len(s.kept) > 0
	s.mu.Unlock()
	if keeps {
		s.fail(cause)
	}
}

// fail closes the files outside the lock, as freeing their blocks takes time.
func (s *Snapshot) fail(cause error) {
	s.mu.Lock()
	open := s.open
	s.failure, s.open, s.kept = cmp.Or(s.failure, cause), nil, map[File]bool{}
	s.mu.Unlock()
	for _, file := range open {
		_ = file.Close() // it was only read
	}
}

func (s *Snapshot) readAt(f File, p []byte, offset int64) error {
	s.mu.Lock()
	file, err := s.descriptor(f)
	s.mu.Unlock()
	if err != nil {
		return err
	}
	_, err = file.ReadAt(p, offset)
	if errors.Is(err, io.EOF) {
		return tooShort(s.volume.Path(f), offset, len(p))
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	return cmp.Or(s.failure, err)
}

// finish follows the last read of a file.
func (s *Snapshot) finish(f File) {
	s.mu.Lock()
	file := s.open[f]
	s.read[f] = true
	delete(s.open, f)
	delete(s.kept, f)
	s.mu.Unlock()
	_ = file.Close() // it was only read, and is nil after a failure
	if f.Kind != Segment || f.Number < s.cachedFrom {
		uncache(s.volume.Path(f))
	}
}

type snapshotReader struct {
	snapshot *Snapshot
	file     File
	offset   int64
}

func (r *snapshotReader) Read(p []byte) (int, error) {
	s := r.snapshot
	left := s.sizes[r.file] - r.offset
	if left == 0 {
		return 0, io.EOF
	}
	p = p[:min(int64(len(p)), left)]
	if err := s.readAt(r.file, p, r.offset); err != nil {
		return 0, err
	}
	if r.offset += int64(len(p)); r.offset == s.sizes[r.file] {
		s.finish(r.file)
	}
	return len(p), nil
}
