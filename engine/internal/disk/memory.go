package disk

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"sync"

	"github.com/gannetmq/gannet/wal"
)

const (
	pageBytes = 64 << 10
	sizeBytes = 4 // an entry in memory is its size and its data
)

// paged is a file in memory. It grows without moving, and only beyond the size
// that older copies of the value know, so these can be read without a lock.
type paged struct {
	pages [][]byte
	size  int64
}

func (p *paged) append(data []byte) {
	for len(data) > 0 {
		if p.size%pageBytes == 0 {
			p.pages = append(p.pages, make([]byte, pageBytes))
		}
		n := copy(p.pages[len(p.pages)-1][p.size%pageBytes:], data)
		data, p.size = data[n:], p.size+int64(n)
	}
}

func (p *paged) read(dst []byte, offset int64) {
	for len(dst) > 0 {
		n := copy(dst, p.pages[offset/pageBytes][offset%pageBytes:])
		dst, offset = dst[n:], offset+int64(n)
	}
}

// memory is a volume that touches no disk.
type memory struct {
	ledger
	segmentBytes int64
	next         uint64

	filesMu sync.RWMutex
	files   map[File]paged
}

// Memory returns a volume that lasts as long as the value does, even after Close.
func Memory(segmentBytes int) Volume {
	m := &memory{segmentBytes: int64(cmp.Or(max(segmentBytes, 0), wal.DefaultSegmentBytes)), files: map[File]paged{}}
	m.begin(1)
	return m
}

func (m *memory) get(f File) (paged, bool) {
	m.filesMu.RLock()
	defer m.filesMu.RUnlock()
	file, ok := m.files[f]
	return file, ok
}

func (m *memory) put(f File, file paged) {
	m.filesMu.Lock()
	defer m.filesMu.Unlock()
	m.files[f] = file
	m.note(f, file.size)
}

func (m *memory) begin(segment uint64) {
	m.put(File{Segment, segment}, paged{})
	m.noteTail(segment)
	m.next = segment
}

func (m *memory) Recover(from uint64, visit func(wal.Entry) error) error {
	var size [sizeBytes]byte
	var data []byte
	for _, f := range m.Files() {
		file, _ := m.get(f)
		for index, offset := f.Number, int64(0); f.Kind == Segment && offset < file.size; index++ {
			file.read(size[:], offset)
			start, n := offset+sizeBytes, int(binary.LittleEndian.Uint32(size[:]))
			if offset = start + int64(n); index < from {
				continue
			}
			data = slices.Grow(data[:0], n)[:n]
			file.read(data, start)
			if err := visit(wal.Entry{Index: index, Term: term, Segment: f.Number, Offset: start, Data: data}); err != nil {
				return err
			}
		}
	}
	return nil
}

func (m *memory) Append(data []byte) (wal.Entry, error) {
	tail := File{Segment, m.Tail()}
	file, _ := m.get(tail)
	entry := wal.Entry{Index: m.next, Term: term, Segment: tail.Number, Offset: file.size + sizeBytes, Data: data}
	file.append(binary.LittleEndian.AppendUint32(make([]byte, 0, sizeBytes), uint32(len(data))))
	file.append(data)
	m.put(tail, file)
	if m.next++; file.size >= m.segmentBytes {
		m.begin(m.next)
	}
	return entry, nil
}

func (m *memory) Roll() error { return m.Restart(m.next) }

func (m *memory) Restart(index uint64) error {
	if index < m.next {
		return fmt.Errorf("cannot restart the log at entry %d: the lowest free index is %d", index, m.next)
	}
	m.begin(index)
	return nil
}

func (m *memory) ReadAt(f File, p []byte, offset int64) error {
	file, ok := m.get(f)
	if !ok {
		return missing(m.Path(f), offset)
	}
	if offset < 0 || int64(len(p)) > max(file.size-offset, 0) {
		return tooShort(m.Path(f), offset, len(p))
	}
	file.read(p, offset)
	return nil
}

func (m *memory) Read(f File) ([]byte, error) {
	file, ok := m.get(f)
	if !ok {
		return nil, &fs.PathError{Op: "read", Path: m.Path(f), Err: fs.ErrNotExist}
	}
	data := make([]byte, file.size)
	file.read(data, 0)
	return data, nil
}

func (m *memory) Write(f File, data []byte) error {
	if err := m.spareTail(f); err != nil {
		return err
	}
	m.put(f, paged{pages: slices.Collect(slices.Chunk(bytes.Clone(data), pageBytes)), size: int64(len(data))})
	return nil
}

func (m *memory) Remove(f File) error {
	if err := m.spareTail(f); err != nil {
		return err
	}
	m.filesMu.Lock()
	defer m.filesMu.Unlock()
	delete(m.files, f)
	m.forget(f)
	return nil
}

func (*memory) Snapshot() (*Snapshot, error) { return nil, errors.ErrUnsupported }

func (*memory) Path(f File) string { return "memory:" + f.String() }
func (*memory) Seal() error        { return nil }
func (*memory) Reserve() error     { return nil }
func (*memory) Release()           {}
func (*memory) Close() error       { return nil }
