package wal

import "fmt"

// maxCycles bounds tidwall's list of segments, which only reopening clears of those that were removed.
const maxCycles = 1024

// Append adds an entry with one write and one fsync, and does not keep data.
// After an error the entry is not in the log, unless the error matches
// ErrUncertain, and Append may simply be called again.
func (l *Log) Append(term uint64, data []byte) (Entry, error) {
	if err := l.prepare(); err != nil {
		return Entry{}, err
	}
	l.head = appendHead(l.head[:0], l.tailBytes, l.next, term, l.seal.salt, data)
	entry := Entry{Index: l.next, Term: term, Segment: l.Tail(), Offset: l.tailBytes + int64(len(l.head)), Data: data}
	if err := l.writer.write(l.next, l.head, data); err != nil {
		return Entry{}, l.rollBack(err)
	}
	end := entry.Offset + int64(len(data))
	if end < int64(l.options.SegmentBytes) {
		l.pad(end, len(data))
		if err := l.writer.sync(); err != nil {
			return Entry{}, l.rollBack(err)
		}
		l.setEnd(l.Tail(), end, l.next+1)
		return entry, nil
	}
	// tidwall has synced the full segment and begun the next, whose name must
	// last before older ones may be removed.
	if err := l.sync(l.names); err != nil {
		return Entry{}, l.rollBack(err)
	}
	l.cycles, l.paddedTo = l.cycles+1, 0
	l.setEnd(l.next+1, 0, l.next+1)
	return entry, nil
}

// prepare sees to it that the writer is open, at the end of a tail that has room.
func (l *Log) prepare() error {
	if !l.ready {
		return errNotReady
	}
	if l.writing && l.cycles < maxCycles {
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
	if err := l.writer.open(l.dir); err != nil {
		return fmt.Errorf("opening %s: %w", l.Path(l.Tail()), err)
	}
	l.writing, l.cycles = true, 0
	return nil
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

func (l *Log) closeWriter() {
	l.writer.close()
	l.writing = false
}
