// Package wal is a checksummed write-ahead log on top of github.com/tidwall/wal.
// An entry that Append has returned survives a power cut. An entry that was
// torn by one is cut off by Recover, and any other damage is an error.
//
// A log is a directory of segments, each named by the index of its first entry,
// and a seal. Old segments may be read as plain files, and removed in any order.
package wal

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"sync/atomic"

	"github.com/gofrs/flock"
)

// DefaultSegmentBytes is the size at which a segment ends, unless Options has another.
const DefaultSegmentBytes = 8 << 20

// MaxTerm is the highest that an entry can have.
const MaxTerm = joinedBit - 1

// Options are the settings of a log. They may differ from one Open to the next.
type Options struct {
	// SegmentBytes ends a segment with the entry that reaches this size.
	SegmentBytes int
	// Logger is told what Recover heals. Nil is silent.
	Logger *slog.Logger
}

// Entry is one unit of the log: it is there whole, or not at all.
type Entry struct {
	Index, Term uint64
	Segment     uint64 // the first index of its file
	Offset      int64  // of Data in that file
	Data        []byte
	// Marked is a bit that the log keeps for its user.
	Marked bool
}

// Log is an open log. It is for one goroutine at a time, except that any
// goroutine may call Tail, Path and Remove.
type Log struct {
	dir     string
	options Options
	lock    *flock.Flock
	names   *os.File // dir, kept open so that ending a segment needs no spare descriptor
	seal    seal

	ready     bool // the end of the log is known
	tail      atomic.Uint64
	tailBytes int64
	next      uint64
	overhang  bool  // the files may hold something beyond that end
	paddedTo  int64 // how far the tail may have zeros beyond it
	streak    int   // of small entries
	torn      uint64

	writing bool // the writer is open, as it is once an Append has needed it
	cycles  int  // segments that it has begun since
	head    []byte

	// Tests replace these to make the disk fail.
	writer writer
	sync   func(*os.File) error
}

// Open makes dir if need be and locks it, and changes nothing else. Recover or
// Restart must come before the first Append.
func Open(dir string, o Options) (*Log, error) {
	o.SegmentBytes = cmp.Or(max(o.SegmentBytes, 0), DefaultSegmentBytes)
	o.Logger = cmp.Or(o.Logger, slog.New(slog.DiscardHandler))
	if err := MakeDir(dir); err != nil {
		return nil, err
	}
	// A lock on the directory itself needs no space, and leaves no file that looks stale.
	lock := flock.New(dir, flock.SetFlag(os.O_RDONLY))
	if locked, err := lock.TryLock(); err != nil {
		return nil, fmt.Errorf("locking %s: %w", dir, err)
	} else if !locked {
		return nil, fmt.Errorf("%s is %w: stop that one, or use another directory", dir, ErrLocked)
	}
	l := &Log{dir: dir, options: o, lock: lock, writer: &tidwallWriter{segmentBytes: o.SegmentBytes}, sync: (*os.File).Sync}
	err := l.findTail()
	if err == nil {
		l.names, err = os.Open(dir)
	}
	if err != nil {
		return nil, errors.Join(err, lock.Close())
	}
	return l, nil
}

// findTail takes the last segment for the tail, while the end of the log is not known.
func (l *Log) findTail() error {
	segments, err := l.Segments()
	if err == nil && len(segments) > 0 {
		l.tail.Store(segments[len(segments)-1])
	}
	return err
}

// Tail returns the segment that the next entry goes to.
func (l *Log) Tail() uint64 { return l.tail.Load() }

// Next returns the index of the next entry.
func (l *Log) Next() uint64 { return l.next }

// Torn returns the index of the last entry that Recover has cut off as unfinished, or 0.
func (l *Log) Torn() uint64 { return l.torn }

// Path returns the file of a segment.
func (l *Log) Path(segment uint64) string { return filepath.Join(l.dir, segmentName(segment)) }

// Remove deletes a segment other than the tail, if it is there. It needs no
// free space. The segment may be back after a power cut.
func (l *Log) Remove(segment uint64) error {
	if segment >= l.Tail() {
		return fmt.Errorf("cannot remove %s: it is not before the tail of the log", l.Path(segment))
	}
	if err := os.Remove(l.Path(segment)); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

// Close seals the log and unlocks it.
func (l *Log) Close() error {
	if !l.lock.Locked() {
		return nil
	}
	var err error
	if l.ready {
		err = errors.Join(l.trim(), l.Seal())
	}
	l.closeWriter()
	l.ready = false
	return errors.Join(err, l.names.Close(), l.lock.Close())
}

// setEnd notes where the log ends, and so where the next entry goes.
func (l *Log) setEnd(segment uint64, bytes int64, next uint64) {
	l.tail.Store(segment)
	l.tailBytes, l.next = bytes, next
}
