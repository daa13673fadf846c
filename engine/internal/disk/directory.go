package disk

import (
	"bytes"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"sync/atomic"

	"github.com/gannetmq/gannet/wal"
)

// cachedSegments is how many full segments stay in the page cache, for receivers
// that are a little behind. A backlog would otherwise fill all memory, and writing
// into pages that were just freed is quicker than into new ones.
const cachedSegments = 8

// directory is a volume on a disk.
type directory struct {
	ledger
	dir     string
	log     *wal.Log
	readers *readers
	cached  []uint64 // oldest first
	// snapshot is the one that is open, if any.
	snapshot atomic.Pointer[Snapshot]
}

func (d *directory) Recover(from uint64, visit func(wal.Entry) error) error {
	if err := d.log.Recover(from, visit); err != nil {
		return err
	}
	d.noteTail(d.log.Tail())
	return errors.Join(d.measure(File{Segment, d.Tail()}), d.removeTemporaries())
}

func (d *directory) Append(data []byte) (wal.Entry, error) {
	entries := [1]wal.Entry{{Term: term, Data: data}}
	if _, err := d.AppendSome(entries[:]); err != nil {
		return wal.Entry{}, err
	}
	return entries[0], nil
}

func (d *directory) AppendSome(entries []wal.Entry) (int, error) {
	n, err := d.log.AppendSome(entries)
	if err != nil {
		d.noteTail(d.log.Tail())
		return 0, err
	}
	last := &entries[n-1]
	d.noteTail(last.Segment)
	d.note(File{Segment, last.Segment}, last.Offset+int64(len(last.Data)))
	if d.noteTail(d.log.Tail()); last.Segment != d.Tail() {
		if d.cached = append(d.cached, last.Segment); len(d.cached) > cachedSegments {
			uncache(d.Path(File{Segment, d.cached[0]}))
			d.cached = slices.Delete(d.cached, 0, 1)
		}
	}
	return n, nil
}

func (d *directory) CutTail(index uint64) error {
	err := d.log.CutTail(index)
	// Even after an error, the log may have its new end.
	end, closed := d.log.End()
	if closed != nil {
		return closed
	}
	for _, f := range d.Files() {
		if f.Kind == Segment && f.Number > end.Tail {
			d.readers.drop(f)
			d.forget(f)
		}
	}
	d.tail.Store(end.Tail)
	d.note(File{Segment, end.Tail}, end.TailBytes)
	return err
}

func (d *directory) Torn() uint64 { return d.log.Torn() }

func (d *directory) Rest() { d.log.Rest() }

func (d *directory) Seal() error { return d.log.Seal() }

func (d *directory) Roll() error {
	err := d.log.Roll()
	d.noteTail(d.log.Tail())
	return err
}

func (d *directory) Restart(index uint64) error {
	err := d.log.Restart(index)
	d.noteTail(d.log.Tail())
	return err
}

func (d *directory) Path(f File) string { return filepath.Join(d.dir, f.String()) }

func (d *directory) ReadAt(f File, p []byte, offset int64) error {
	for {
		file, err := d.readers.get(f, d.Path)
		if errors.Is(err, fs.ErrNotExist) {
			return missing(d.Path(f), offset)
		} else if err != nil {
			return err
		}
		if offset < 0 {
			return tooShort(d.Path(f), offset, len(p))
		}
		_, err = file.ReadAt(p, offset)
		if errors.Is(err, io.EOF) {
			return tooShort(d.Path(f), offset, len(p))
		}
		// The cache may have closed the file since it handed it out.
		if !errors.Is(err, fs.ErrClosed) {
			return err
		}
	}
}

func (d *directory) Read(f File) ([]byte, error) { return os.ReadFile(d.Path(f)) }

func (d *directory) Write(f File, data []byte) error {
	if err := d.spareTail(f); err != nil {
		return err
	}
	d.snapshot.Load().keep(f)
	path := d.Path(f)
	if err := replace(path, bytes.NewReader(data)); err != nil {
		return err
	}
	d.readers.drop(f)
	d.note(f, int64(len(data)))
	return wal.Sync(filepath.Dir(path))
}

func (d *directory) Remove(f File) error {
	if err := d.spareTail(f); err != nil {
		return err
	}
	d.snapshot.Load().keep(f)
	var err error
	if f.Kind == Segment {
		err = d.log.Remove(f.Number)
	} else {
		err = os.Remove(d.Path(f))
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	d.readers.drop(f)
	d.forget(f)
	return nil
}

func (d *directory) Close() error {
	d.readers.close()
	return d.log.Close()
}
