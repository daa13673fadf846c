package wal

import (
	"errors"
	"fmt"
	"os"
	"slices"
)

// Roll makes the next entry start a new segment, unless it does already.
func (l *Log) Roll() error {
	if !l.ready {
		return errNotReady
	}
	if l.tailBytes == 0 {
		return nil
	}
	return l.begin(l.next)
}

// Restart gives the next entry a higher index, in a new segment. The older
// segments stay as they are, so Recover must from now on start at this index or later.
// After an error, call it again. After a crash meanwhile, the new segment is there or not,
// and a power cut may still take it until Recover has returned.
//
// It may take the place of Recover, to leave a damaged log behind. The index
// must then be above the tail's first one, or equal to it if the tail is empty.
func (l *Log) Restart(index uint64) error {
	lowest := l.next
	if !l.ready {
		if !l.lock.Locked() {
			return errNotReady
		}
		if err := l.findTail(); err != nil {
			return err
		}
		lowest = l.Tail() + 1
		if info, err := os.Stat(l.Path(l.Tail())); err == nil && info.Size() == 0 {
			lowest--
		}
	}
	if index < lowest {
		return fmt.Errorf("cannot restart the log in %s at entry %d: the lowest free index is %d", l.dir, index, lowest)
	}
	if !l.ready {
		// A segment without a seal is damage, so the seal comes first. If it
		// cannot be read, only its salt is lost, and a new one will do.
		_ = l.readSeal()
		if err := l.resetSeal(index); err != nil {
			return err
		}
		if err := l.sync(l.names); err != nil {
			return err
		}
	}
	if err := l.begin(index); err != nil {
		return err
	}
	l.ready = true
	return nil
}

// begin makes an empty segment the tail.
func (l *Log) begin(segment uint64) error {
	l.closeWriter()
	if err := l.trim(); err != nil {
		return err
	}
	f, err := os.OpenFile(l.Path(segment), os.O_WRONLY|os.O_CREATE, fileMode)
	if err != nil {
		return err
	}
	if err := errors.Join(f.Close(), l.sync(l.names)); err != nil {
		l.overhang = l.ready
		return err
	}
	l.setEnd(segment, 0, segment)
	l.paddedTo = 0
	return nil
}

// CutTail drops the entries from an index on. A crash meanwhile may leave the
// first of them, but never a gap. After an error, call it again.
func (l *Log) CutTail(index uint64) error {
	if !l.ready {
		return errNotReady
	}
	if index >= l.next {
		return l.trim()
	}
	segments, err := l.segmentsFrom(index)
	if err != nil {
		return err
	}
	var c cursor
	if len(segments) > 0 {
		if err := c.load(l.Path(segments[0]), segments[0]); err != nil {
			return err
		}
	}
	for c.more() && c.next < index {
		if _, damage := c.read(); damage != nil {
			return damage
		}
	}
	if len(segments) == 0 || c.next != index {
		return fmt.Errorf("cannot cut the log in %s at entry %d: no segment holds it", l.dir, index)
	}
	// A seal that failed may have reached the disk, so what is in memory does not say whether this is needed.
	if err := l.resetSeal(index); err != nil {
		return err
	}
	l.setEnd(c.segment, c.offset, index)
	l.overhang = true
	return l.trim()
}

// trim durably removes any overhang and padding. It works from the back, so that a crash
// leaves no gap, and needs no free space, which tidwall's truncation would.
func (l *Log) trim() error {
	if !l.overhang && l.paddedTo <= l.tailBytes {
		return nil
	}
	l.closeWriter()
	segments, err := l.Segments()
	if err != nil {
		return err
	}
	for _, segment := range slices.Backward(segments) {
		if err := l.sync(l.names); err != nil {
			return err
		}
		if segment <= l.Tail() {
			break
		}
		if err := os.Remove(l.Path(segment)); err != nil {
			return err
		}
	}
	tail, err := os.OpenFile(l.Path(l.Tail()), os.O_WRONLY, fileMode)
	if err != nil {
		return err
	}
	if err := errors.Join(tail.Truncate(l.tailBytes), l.sync(tail), tail.Close()); err != nil {
		return err
	}
	l.overhang, l.paddedTo = false, 0
	return nil
}
