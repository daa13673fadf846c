package wal

import (
	"errors"
	"fmt"

	tidwall "github.com/tidwall/wal"
)

const (
	// keptBufferBytes is the largest entry whose buffers are kept for the next.
	keptBufferBytes = 4 << 20
	// maxCycles bounds tidwall's list of segments, which only reopening clears
	// of those that were removed.
	maxCycles = 1024
)

// writer is the part of tidwall's log that is used.
type writer interface {
	WriteBatch(*tidwall.Batch) error
	Sync() error
	ClearCache() error
	Close() error
}

// openTidwall leaves the fsync to the caller, or the entry that ends a segment would get two.
func openTidwall(dir string, segmentBytes int) (writer, error) {
	return tidwall.Open(dir, &tidwall.Options{
		NoSync: true, AllowEmpty: true, SegmentSize: segmentBytes, DirPerms: dirMode, FilePerms: fileMode,
	})
}

// Append adds an entry with one write and one fsync, and does not keep data.
// After an error the entry is not in the log, unless the error matches
// ErrUncertain, and Append may simply be called again.
func (l *Log) Append(term uint64, data []byte) (Entry, error) {
	if err := l.prepare(); err != nil {
		return Entry{}, err
	}
	l.scratch = appendHead(l.scratch[:0], l.tailBytes, l.next, term, l.seal.salt, data)
	entry := Entry{Index: l.next, Term: term, Segment: l.Tail(), Offset: l.tailBytes + int64(len(l.scratch)), Data: data}
	sizeBytes := len(l.scratch) - headBytes // tidwall writes these itself
	l.scratch = append(l.scratch, data...)
	l.batch.Clear()
	l.batch.Write(l.next, l.scratch[sizeBytes:])

	end := entry.Offset + int64(len(data))
	full := end >= int64(l.options.SegmentBytes)
	err := l.commit(full)
	if len(data) > keptBufferBytes {
		l.scratch, l.batch = nil, tidwall.Batch{}
	}
	switch {
	case err != nil:
		return Entry{}, l.rollBack(err)
	case full:
		l.setEnd(l.next+1, 0, l.next+1)
	default:
		l.setEnd(l.Tail(), end, l.next+1)
	}
	return entry, nil
}

// prepare sees to it that the writer is open, at the end of a tail that has room.
func (l *Log) prepare() error {
	if !l.ready {
		return errNotReady
	}
	if l.writer != nil && l.cycles < maxCycles {
		return nil
	}
	l.closeWriter()
	err := l.trim()
	if err == nil && l.tailBytes >= int64(l.options.SegmentBytes) {
		err = l.Roll()
	}
	if err != nil {
		return err
	}
	w, err := l.openWriter(l.dir, l.options.SegmentBytes)
	if err != nil {
		return fmt.Errorf("opening %s: %w", l.Path(l.Tail()), err)
	}
	l.writer, l.cycles = w, 0
	return nil
}

// commit makes the batch durable. If it fills the segment, tidwall syncs that
// and begins the next, whose name must last before older ones may be removed.
func (l *Log) commit(full bool) error {
	if err := l.writer.WriteBatch(&l.batch); err != nil {
		return err
	}
	if !full {
		return l.writer.Sync()
	}
	l.cycles++
	return errors.Join(l.writer.ClearCache(), l.sync(l.dir))
}

// rollBack removes what a failed commit left. The page cache may show bytes that
// the disk never got, and tidwall counts them as written, so neither is trusted.
func (l *Log) rollBack(cause error) error {
	l.overhang = true
	if err := l.trim(); err != nil {
		return fmt.Errorf("%w; %w: %w", cause, ErrUncertain, err)
	}
	return cause
}

// closeWriter has no error to report: each entry was synced or is rolled back.
func (l *Log) closeWriter() {
	// tidwall keeps its descriptor if the fsync in Close fails. The kernel reports
	// a lost write once, so a second try mostly works; if not, the collector closes it.
	if l.writer != nil && l.writer.Close() != nil {
		_ = l.writer.Close()
	}
	l.writer = nil
}
