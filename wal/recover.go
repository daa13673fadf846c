package wal

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"syscall"
)

// Recover verifies and visits the entries from an index on, cuts off a torn
// last entry, and readies the log for Append. Data is borrowed until visit
// returns. Segments that end before from are not read, and may be missing.
//
// Damage that a crash cannot explain is a *DamageError. Neither that nor an
// error from visit changes any file.
func (l *Log) Recover(from uint64, visit func(Entry) error) error {
	if !l.lock.Locked() {
		return errNotReady
	}
	l.closeWriter()
	// What a failed Append has left may be in the page cache only, and must not be read.
	if err := l.trim(); err != nil {
		return err
	}
	l.ready, from = false, max(from, 1)
	if err := l.findTail(); err != nil {
		return err
	}
	sealErr := l.readSeal()
	if l.Tail() == 0 && from == 1 && l.seal.next <= 1 {
		return l.Restart(1)
	}
	segments, err := l.segmentsFrom(from)
	if err != nil {
		return err
	}
	if len(segments) == 0 {
		return &DamageError{Path: l.Path(from), Cause: fmt.Sprintf("the segment that holds entry %d is missing", from)}
	}
	if sealErr != nil {
		return sealErr
	}

	c := cursor{salt: l.seal.salt}
	for i, segment := range segments {
		if i > 0 && segment != c.next {
			return c.damage("entry %d should follow, but the next segment starts with %d", c.next, segment)
		}
		if err := c.load(l.Path(segment), segment); err != nil {
			return err
		}
		if err := l.replay(&c, from, visit); err != nil {
			return err
		}
	}
	if known := max(from, l.seal.next); c.next < known {
		return c.damage("the log ends before entry %d, but has reached entry %d", c.next, known-1)
	}

	if c.next > l.seal.next {
		if err := c.rewriteLast(); err != nil {
			return err
		}
	}
	l.saveTorn(&c)
	// Even a whole tail is synced: a process that was killed may have left its
	// last entry in the page cache only.
	l.setEnd(c.segment, c.offset, c.next)
	l.overhang = true
	err = l.trim()
	l.ready = err == nil
	return err
}

// replay walks to the end of a segment, or to the start of a torn last entry.
func (l *Log) replay(c *cursor, from uint64, visit func(Entry) error) error {
	for c.more() {
		entry, damage := c.read()
		if damage != nil {
			// Whatever was written later shows that this entry had been synced.
			if c.next < max(from, l.seal.next) || c.segment != l.Tail() || c.laterBegun() {
				return damage
			}
			return nil
		}
		if entry.Index >= from {
			if err := visit(entry); err != nil {
				return err
			}
		}
	}
	return nil
}

// rewriteLast writes the last commit before the cursor over itself. If its fsync failed and
// the process died, the kernel shows it from pages that no later fsync would save.
func (c *cursor) rewriteLast() error {
	f, err := os.OpenFile(c.path, os.O_WRONLY, fileMode)
	if err != nil {
		return err
	}
	// A copy-on-write file system needs space for this, and a full disk must not stop the start.
	if _, err = f.WriteAt(c.file[c.last:c.offset], c.last); errors.Is(err, syscall.ENOSPC) {
		err = nil
	}
	return errors.Join(err, f.Close())
}

// saveTorn keeps the bytes after the cursor, because a flipped bit in a confirmed
// entry that was not yet sealed looks just like a torn write.
func (l *Log) saveTorn(c *cursor) {
	torn := c.file[c.offset:]
	if len(bytes.Trim(torn, "\x00")) == 0 { // nothing, or padding
		return
	}
	l.torn = c.next
	for h := range c.headsAhead {
		l.torn = max(l.torn, h.index)
	}
	logger := l.options.Logger.With("file", c.path, "offset", c.offset, "bytes", len(torn))
	f, err := os.CreateTemp(l.dir, fmt.Sprintf("torn-%d-", c.next))
	if err == nil {
		_, err = f.Write(torn)
		if err = errors.Join(err, f.Sync(), f.Close()); err == nil {
			logger.Warn("cutting an unfinished write off the log", "copy", f.Name())
			return
		}
		err = errors.Join(err, os.Remove(f.Name()))
	}
	logger.Warn("cutting an unfinished write off the log, without a copy", "error", err)
}
