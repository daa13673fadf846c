package wal

import (
	"reflect"

	tidwall "github.com/tidwall/wal"
)

// keptBytes is the most memory that is kept from one segment to the next.
const keptBytes = 16 << 20

// writer puts entries at the end of the log, and begins a segment when one is full.
type writer interface {
	open(dir string) error
	// write leaves the fsync to sync, unless the entry fills the segment.
	write(index uint64, head, data []byte) error
	sync() error
	// close has no error to report: each entry was synced or is rolled back.
	close()
}

// tidwallWriter is the writer of every log outside tests.
//
// tidwall copies an entry into a batch, and from there into an image of the whole
// segment that it grows from nothing, and no option changes that. So both slices are
// lent memory in which the entry is in place already, and the copies have nothing to
// move. The image is only ever that entry, and tidwall's size of a segment is what is
// left of it. A tidwall without these fields writes the same bytes.
type tidwallWriter struct {
	segmentBytes int
	log          *tidwall.Log
	batch        tidwall.Batch
	image, datas *[]byte          // tidwall's two slices
	options      *tidwall.Options // and its own copy of these
	memory       []byte           // outlives segments and logs
}

func (w *tidwallWriter) open(dir string) (err error) {
	// Without NoSync, the entry that ends a segment would get two fsyncs.
	w.log, err = tidwall.Open(dir, &tidwall.Options{
		NoSync: true, AllowEmpty: true, SegmentSize: w.segmentBytes, DirPerms: dirMode, FilePerms: fileMode,
	})
	if err == nil {
		w.findTail()
	}
	return err
}

// findTail follows each change of tidwall's last segment.
func (w *tidwallWriter) findTail() {
	var tail reflect.Value
	log := reflect.ValueOf(w.log)
	options, found := private[tidwall.Options](log, "opts")
	if segments := field(log, "segments"); found && segments.Kind() == reflect.Slice {
		tail = segments.Index(segments.Len() - 1)
	}
	if cap(w.memory) > keptBytes {
		w.memory, w.batch = nil, tidwall.Batch{}
	}
	w.image, _ = private[[]byte](tail, "ebuf")
	w.datas, _ = private[[]byte](reflect.ValueOf(&w.batch), "datas")
	w.options, options.SegmentSize = options, w.segmentBytes
}

func (w *tidwallWriter) write(index uint64, head, data []byte) error {
	w.options.SegmentSize -= len(*w.image)
	w.memory = append(append(w.memory[:0], head...), data...)
	entry := w.memory[len(head)-headBytes:] // tidwall writes the size itself
	w.batch.Clear()
	*w.image, *w.datas = w.memory[:0], entry[:0]
	w.batch.Write(index, entry)
	if err := w.log.WriteBatch(&w.batch); err != nil || len(w.memory) < w.options.SegmentSize {
		return err
	}
	w.findTail()
	return w.log.ClearCache() // which holds the image of the full segment
}

func (w *tidwallWriter) sync() error { return w.log.Sync() }

func (w *tidwallWriter) close() {
	// tidwall keeps its descriptor if the fsync in Close fails. The kernel reports
	// a lost write once, so a second try mostly works; if not, the collector closes it.
	if w.log != nil && w.log.Close() != nil {
		_ = w.log.Close()
	}
	w.log = nil
}

// field returns a field of the struct that pointer points to, or the zero Value.
func field(pointer reflect.Value, name string) reflect.Value {
	if pointer.Kind() != reflect.Pointer {
		return reflect.Value{}
	}
	return pointer.Elem().FieldByName(name)
}

// private returns the address of a private field, or of a stand-in if there is none.
func private[T []byte | tidwall.Options](pointer reflect.Value, name string) (address *T, found bool) {
	if f := field(pointer, name); f.IsValid() && f.Type() == reflect.TypeFor[T]() {
		return (*T)(f.Addr().UnsafePointer()), true
	}
	return new(T), false
}
