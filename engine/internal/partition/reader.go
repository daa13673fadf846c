package partition

import (
	"errors"
	"slices"

	"github.com/gannetmq/gannet/engine/internal/disk"
	"github.com/gannetmq/gannet/engine/internal/replica"
	"github.com/gannetmq/gannet/engine/internal/store"
	"github.com/gannetmq/gannet/queue"
	"github.com/gannetmq/gannet/wal"
)

const (
	// A read takes a record's usual size, or more if it follows the last one.
	shortReadBytes = RecordBytes + 4<<10
	longReadBytes  = 256 << 10

	cacheBits = 8
	// largeBytes is the size above which only the last record is kept.
	largeBytes = 64 << 10
)

// Location is where a record starts.
type Location struct {
	File   disk.File
	Offset int64
}

// Locate returns the location of a message's record.
func Locate(row store.Row) Location { return Location{row.File().Name, row.Offset()} }

// Record is a verified, unpacked record, with a place among its messages.
type Record struct {
	Location
	Head store.Publish
	// Buffer holds the messages. Whoever keeps a part of them retains it.
	Buffer *queue.Buffer

	// Message is the one that Seek found. It has the numbers from Number up to End.
	store.Message
	Number, End, ID uint64

	rest []byte
	// packed holds the head, if Buffer does not.
	packed *queue.Buffer
}

// Seek moves to the message that has a number, and reports whether there is one.
func (r *Record) Seek(number uint64) bool {
	if number < r.Number {
		r.rewind()
	}
	for number >= r.End {
		var err error
		if r.rest, err = r.Parse(r.rest); err != nil {
			r.rewind()
			return false
		}
		r.Number, r.End, r.ID = r.End, r.End+1, r.ID+1
		if r.AlsoBytes > 0 {
			r.End = r.Number + uint64(r.Subjects())
		}
	}
	return number >= r.Number
}

func (r *Record) rewind() {
	r.Number, r.End, r.ID, r.rest = r.Head.Number, r.Head.Number, r.Head.ID-1, r.Head.Messages
}

func (r *Record) release() {
	r.Buffer.Release()
	r.packed.Release()
	*r = Record{}
}

// Reader reads records, and keeps the last ones. It is for one goroutine at a time.
type Reader struct {
	volume disk.Volume
	packer *disk.Packer
	// log, unless nil, is told of damage.
	log *replica.Log

	window   []byte
	windowAt Location
	small    [1 << cacheBits]Record
	large    Record
}

// NewReader returns a Reader.
func (p *Partition) NewReader() *Reader {
	return &Reader{volume: p.volume, packer: p.packer, log: p.log}
}

// Find returns a record at its message with a number. The record is good until
// the next Find. A fault in the stored bytes is a *wal.DamageError.
func (r *Reader) Find(at Location, number uint64) (*Record, error) {
	record, err := r.find(at, number)
	if err != nil && r.log != nil {
		if _, damaged := errors.AsType[*wal.DamageError](err); damaged {
			r.log.Condemn(err) // before the caller can log the loss of what other copies have
		}
	}
	return record, err
}

func (r *Reader) find(at Location, number uint64) (*Record, error) {
	record := &r.small[(at.File.Number<<32+uint64(at.Offset))*0x9E3779B97F4A7C15>>(64-cacheBits)]
	if r.large.Location == at {
		record = &r.large
	}
	if record.Location != at {
		var next Record
		if err := r.read(at, &next); err != nil {
			next.release()
			return nil, err
		}
		if len(next.Head.Messages) > largeBytes {
			record = &r.large
		}
		record.release()
		*record = next
	}
	if !record.Seek(number) {
		return nil, r.damage(at, errors.New("the record here lacks a message that the index gives it"))
	}
	return record, nil
}

// Rest gives up the memory of a large record.
func (r *Reader) Rest() { r.large.release() }

func (r *Reader) read(at Location, record *Record) error {
	start, err := r.peek(at, store.RecordHeadBytes)
	if err != nil {
		return err
	}
	size := store.RecordBytes(start)
	if int64(size) > r.volume.Size(at.File)-at.Offset {
		return r.damage(at, errors.New("a record's length reaches beyond the file"))
	}
	record.Location, record.Buffer = at, queue.Take(size)
	data := record.Buffer.B[:size]
	if size > largeBytes {
		err = r.volume.ReadAt(at.File, data, at.Offset)
	} else if start, err = r.peek(at, size); err == nil {
		copy(data, start)
	}
	if err != nil {
		return err
	}
	verified, err := store.NextRecord(data)
	if err != nil {
		r.window = r.window[:0]
		return r.damage(at, err)
	}
	unpacked, err := unpack(r.packer, verified, &record.Head)
	if err != nil {
		return r.damage(at, err)
	}
	if unpacked != nil {
		record.Buffer, record.packed = unpacked, record.Buffer
	}
	record.rewind()
	return nil
}

// peek returns at least n bytes from a location on.
func (r *Reader) peek(at Location, n int) ([]byte, error) {
	skip, size := at.Offset-r.windowAt.Offset, shortReadBytes
	if at.File == r.windowAt.File && skip >= 0 {
		if skip+int64(n) <= int64(len(r.window)) {
			return r.window[skip:], nil
		} else if skip <= int64(len(r.window))+RecordBytes {
			size = longReadBytes
		}
	}
	size = max(n, int(min(int64(size), r.volume.Size(at.File)-at.Offset)))
	r.window, r.windowAt = slices.Grow(r.window[:0], longReadBytes)[:size], at
	if err := r.volume.ReadAt(at.File, r.window, at.Offset); err != nil {
		r.window = r.window[:0]
		return nil, err
	}
	return r.window, nil
}

func (r *Reader) damage(at Location, cause error) error {
	return &wal.DamageError{Path: r.volume.Path(at.File), Offset: at.Offset, Cause: cause.Error()}
}

// unpack parses a publish record with its messages. These borrow from the
// record, or else from a buffer that the caller releases.
func unpack(packer *disk.Packer, record store.Record, p *store.Publish) (*queue.Buffer, error) {
	packed, err := p.Parse(record)
	if err != nil {
		return nil, err
	}
	var (
		unmetered queue.Meter
		buffer    *queue.Buffer
	)
	p.Messages, buffer, err = packer.Unpack(&unmetered, packed)
	return buffer, err
}
