package wal

import (
	"reflect"

	tidwall "github.com/tidwall/wal"
)

// keptBytes is how far beyond a segment's size its memory may grow and still be kept for the next.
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
// tidwall copies an entry into a batch, and from there into an image of the
// segment that it grows from nothing. That makes five bytes of garbage for each
// one written, and no option changes it. So both slices are lent memory in which
// the entry is in place already, and tidwall's copies have nothing to move. Only
// their capacity changes: a tidwall without these fields writes the same bytes.
type tidwallWriter struct {
	segmentBytes int
	log          *tidwall.Log
	batch        tidwall.Batch
	image, datas *[]byte // tidwall's two slices
	memory       []byte  // outlives segments and logs
}

func (w *tidwallWriter) open(dir string) (err error) {
	// Without NoSync, the entry that ends a segment would get two fsyncs.
	w.log, err = tidwall.Open(dir, &tidwall.Options{
		NoSync: true, AllowEmpty: true, SegmentSize: w.segmentBytes, DirPerms: dirMode, FilePerms: fileMode,
	})
	if err == nil {
		w.lend()
	}
	return err
}

// lend moves the image of the tail into w.memory.
func (w *tidwallWriter) lend() {
	var tail reflect.Value
	if segments := field(reflect.ValueOf(w.log), "segments"); segments.Kind() == reflect.Slice {
		tail = segments.Index(segments.Len() - 1)
	}
	w.image, w.datas = bytesField(tail, "ebuf"), bytesField(reflect.ValueOf(&w.batch), "datas")
	if cap(w.memory)-keptBytes > w.segmentBytes {
		w.memory, w.batch = nil, tidwall.Batch{}
	}
	*w.image = append(w.memory[:0], *w.image...)
}

func (w *tidwallWriter) write(index uint64, head, data []byte) error {
	before := len(*w.image)
	w.memory = append(append(w.withRoom(len(head)+len(data)), head...), data...)
	entry := w.memory[len(w.memory)-len(data)-headBytes:] // tidwall writes the size itself
	w.batch.Clear()
	*w.image, *w.datas = w.memory[:before], entry[:0]
	w.batch.Write(index, entry)
	if err := w.log.WriteBatch(&w.batch); err != nil || len(w.memory) < w.segmentBytes {
		return err
	}
	w.lend()
	return w.log.ClearCache() // which holds the image of the full segment
}

// withRoom returns the image, in larger memory if need be. The small steps of append would
// touch five times a segment's size on the way to it, for each of a node's many logs.
func (w *tidwallWriter) withRoom(bytes int) []byte {
	image := *w.image
	needed := len(image) + bytes
	if needed <= cap(image) {
		return image
	}
	return append(make([]byte, 0, max(needed, min(4*needed, w.segmentBytes))+min(needed/4, w.segmentBytes/4)), image...)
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

// bytesField returns the address of a private field, or of a stand-in if there is none.
func bytesField(pointer reflect.Value, name string) *[]byte {
	if f := field(pointer, name); f.IsValid() && f.Type() == reflect.TypeFor[[]byte]() {
		return (*[]byte)(f.Addr().UnsafePointer())
	}
	return new([]byte)
}
