package store

import (
	"iter"
	"slices"
	"sort"

	"github.com/gannetmq/gannet/codec"
	"github.com/gannetmq/gannet/engine/internal/disk"
)

// index finds a stored message by its number.
type index struct {
	// Both lists are by rising number.
	files []*File
	pages []*page
	// recent is where in pages the last search ended.
	recent int
}

// Files returns the files that hold messages, oldest first.
func (x *index) Files() []*File { return x.files }

// search returns the first page that has a number at or above this one.
func (x *index) search(number uint64) int {
	if at := x.recent; at < len(x.pages) && x.pages[at].number(0) <= number && number < x.pages[at].end() {
		return at
	}
	x.recent = sort.Search(len(x.pages), func(at int) bool { return x.pages[at].end() > number })
	return x.recent
}

// Rows yields the stored messages within a span, in order.
func (x *index) Rows(span codec.Span) iter.Seq[Row] { return x.rows(span, 1) }

func (x *index) rows(span codec.Span, leastClaims uint32) iter.Seq[Row] {
	return func(yield func(Row) bool) {
		for _, p := range x.pages[x.search(span.From):] {
			end := p.search(span.To)
			for i := p.search(span.From); i < end; i++ {
				if row := (Row{p, i}); row.claims() >= leastClaims && !yield(row) {
					return
				}
			}
			if end < p.rows || p.end() == span.To {
				return
			}
		}
	}
}

// numberOf returns a number that the messages from an ID on are at or above, and earlier ones below.
func (x *index) numberOf(id uint64, otherwise uint64) uint64 {
	at := sort.Search(len(x.pages), func(at int) bool { return Row{x.pages[at], x.pages[at].rows - 1}.ID() >= id })
	if at == len(x.pages) {
		return otherwise
	}
	p := x.pages[at]
	return p.number(sort.Search(p.rows-1, func(i int) bool { return Row{p, i}.ID() >= id }))
}

// tail returns the file that new rows go to.
func (x *index) tail(name disk.File, key disk.KeyID) *File {
	if n := len(x.files); n > 0 {
		if last := x.files[n-1]; last.Name == name {
			return last
		}
		x.files[n-1].close()
	}
	f := &File{Name: name, Key: key}
	x.files = append(x.files, f)
	return f
}

// add adds a row to the last file.
func (x *index) add(f *File, values *[fields]uint64) Row {
	row := f.add(values)
	if row.i == 0 {
		x.pages = append(x.pages, row.page)
	}
	return row
}

// Forget drops the files that have no message left and for which done says yes.
func (x *index) Forget(done func(*File) bool) {
	before := len(x.files)
	if x.files = slices.DeleteFunc(x.files, func(f *File) bool { return f.Live == 0 && done(f) }); len(x.files) < before {
		x.listPages()
	}
}

func (x *index) listPages() {
	clear(x.pages)
	x.pages = x.pages[:0]
	for _, f := range x.files {
		x.pages = append(x.pages, f.pages...)
	}
}

// Move says that the record at an offset of a side file starts with a number.
type Move struct {
	Number uint64
	Offset int64
}

// Replace puts a side file of some size in the place of neighbouring files. The
// moves, in order, must cover all of their messages. Some or all of the files may
// have been forgotten since the side file was begun.
func (x *index) Replace(old []*File, side *File, bytes int64, moves []Move) {
	for _, f := range old {
		for row := range x.Rows(f.Span()) {
			var values [fields]uint64
			for field := range values {
				values[field] = row.field(field)
			}
			for len(moves) > 1 && moves[1].Number <= row.Number() {
				moves = moves[1:]
			}
			values[numberField], values[offsetField] = row.Number(), uint64(moves[0].Offset)
			moved := side.add(&values)
			moved.setClaims(row.claims())
			moved.page.due = min(moved.page.due, row.page.due)
		}
		side.Live, side.liveSize, side.owedSize = side.Live+f.Live, side.liveSize+f.liveSize, side.owedSize+f.owedSize
	}
	side.recordBytes, side.totalSize = bytes, side.liveSize
	side.close()
	old = slices.Clone(old) // it may be a part of x.files
	isOld := func(f *File) bool { return slices.Contains(old, f) }
	at := max(slices.IndexFunc(x.files, isOld), 0)
	x.files = slices.Insert(slices.DeleteFunc(x.files, isOld), at, side)
	x.listPages()
}
