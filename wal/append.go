package wal

import "fmt"

// maxCycles bounds tidwall's list of segments, which only reopening clears of those that were removed.
const maxCycles = 1024

// Append adds an entry with one write and one fsync, and does not keep data.
// After an error the entry is not in the log, unless the error matches
// ErrUncertain, and Append may simply be called again.
func (l *Log) Append(term uint64, data []byte) (Entry, error) {
	entries := [1]Entry{{Term: term, Data: data}}
	if _, err := l.AppendSome(entries[:]); err != nil {
		return Entry{}, err
	}
	return entries[0], nil
}

// AppendSome is Append for as many entries as the tail takes, at least one of any, with
// one fsync for all. It returns how many, and fills in their Index, Segment and Offset.
func (l *Log) AppendSome(entries []Entry) (n int, err error) {
	if len(entries) == 0 {
		return 0, nil
	}
	if err := l.prepare(); err != nil {
		return 0, err
	}
	end := l.tailBytes
	for ; n < len(entries) && end < int64(l.options.SegmentBytes); n++ {
		e := &entries[n]
		if e.Term > MaxTerm {
			return 0, l.rollBack(fmt.Errorf("the term %d is above the highest, %d", e.Term, uint64(MaxTerm)))
		}
		e.Index, e.Segment = l.next+uint64(n), l.Tail()
		l.head = appendHead(l.head[:0], end, e.Index, e.termField(n > 0), l.seal.salt, e.Data)
		e.Offset = end + int64(len(l.head))
		if err := l.writer.write(e.Index, l.head, e.Data); err != nil {
			return 0, l.rollBack(err)
		}
		end = e.Offset + int64(len(e.Data))
	}
	next := l.next + uint64(n)
	if end < int64(l.options.SegmentBytes) {
		l.pad(end, int(end-entries[0].Offset))
		if err := l.writer.sync(); err != nil {
			return 0, l.rollBack(err)
		}
		l.setEnd(l.Tail(), end, next)
		return n, nil
	}
	// tidwall has synced the full segment and begun the next, whose name must
	// last before older ones may be removed.
	if err := l.sync(l.names); err != nil {
		return 0, l.rollBack(err)
	}
	l.cycles, l.paddedTo = l.cycles+1, 0
	l.setEnd(next, 0, next)
	return n, nil
}

// Rest gives up the memory that appending takes, which is that of its largest entry.
func (l *Log) Rest() {
	l.closeWriter()
	l.writer = &tidwallWriter{segmentBytes: l.options.SegmentBytes}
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
