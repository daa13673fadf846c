package store

import (
	"errors"
	"slices"

	"github.com/gannetmq/gannet/codec"
	"github.com/gannetmq/gannet/engine/internal/disk"
)

// File is a segment or a side file that holds messages. Files are this broker's
// own business: no record speaks of them.
type File struct {
	Name disk.File
	// Key encrypts all of its messages.
	Key disk.KeyID
	// Index is the number of its index file, or 0 while it has none.
	Index uint64
	// Live counts the rows that are not removed.
	Live int

	pages []*page
	// recordBytes is the stored size of its publish records. The others are sums
	// of the sizes of its rows, and tell which share of that is still needed.
	recordBytes                   int64
	totalSize, liveSize, owedSize int64
}

// Span returns the numbers that the file covers.
func (f *File) Span() codec.Span {
	if len(f.pages) == 0 {
		return codec.Span{}
	}
	return codec.Span{From: f.pages[0].number(0), To: f.pages[len(f.pages)-1].end()}
}

// LiveBytes estimates what its messages would take in a file of their own.
func (f *File) LiveBytes() int64 { return f.share(f.liveSize) }

// OwedBytes is the same for those that are owed.
func (f *File) OwedBytes() int64 { return f.share(f.owedSize) }

func (f *File) share(size int64) int64 {
	return int64(float64(f.recordBytes) * float64(size) / float64(max(f.totalSize, 1)))
}

// add adds a row that counts as removed.
func (f *File) add(values *[fields]uint64) Row {
	if n := len(f.pages); n == 0 || f.pages[n-1].rows == pageRows {
		f.pages = append(f.pages, &page{file: f, claims: make([]uint8, pageRows), due: never})
	}
	return f.pages[len(f.pages)-1].add(values)
}

// close gives up the room for more rows.
func (f *File) close() {
	if len(f.pages) == 0 {
		return
	}
	p := f.pages[len(f.pages)-1]
	for i := range p.columns {
		p.columns[i].clip(p.rows)
	}
	if len(p.claims) > p.rows {
		p.claims = slices.Clone(p.claims[:p.rows])
	}
}

// AppendIndex appends the content of the file's index file. Once a checkpoint
// names the file, this may run beside anything.
//
//	| kind | number | pages | for each page: rows, for each field: base, width, values |
//
// Few pages have an alias. Only those have that field, and add pageRows to their rows.
func (f *File) AppendIndex(dst []byte) []byte {
	w := writer(dst).file(f.Name).count(len(f.pages))
	for _, p := range f.pages {
		rows, columns := p.rows, aliasField
		if aliases := &p.columns[aliasField]; aliases.width > 0 || aliases.at(0) != 0 {
			rows, columns = rows+pageRows, fields
		}
		w = w.count(rows)
		for i := range columns {
			w = w.column(&p.columns[i], p.rows)
		}
	}
	return w
}

var errForeignIndex = errors.New("it is the index of another file")

// ParseIndex reads what AppendIndex wrote.
func (f *File) ParseIndex(data []byte) error {
	r := reader{rest: data}
	if r.file() != f.Name {
		return errForeignIndex
	}
	var pages []*page
	for left := r.count(); left > 0 && !r.bad; left-- {
		p, columns := &page{file: f, rows: int(r.atMost(2 * pageRows)), due: never}, aliasField
		if p.rows > pageRows {
			p.rows, columns = p.rows-pageRows, fields
		}
		for i := range columns {
			p.columns[i] = r.column(p.rows)
		}
		p.claims = make([]uint8, p.rows)
		r.require(!r.bad && p.rows > 0 && p.rises() && (len(pages) == 0 || pages[len(pages)-1].end() <= p.number(0)))
		pages = append(pages, p)
	}
	if err := r.done(); err != nil {
		return err
	}
	f.pages = pages
	return nil
}

func (p *page) rises() bool {
	numbers := &p.columns[numberField]
	for i := 1; i < p.rows && numbers.width > 0; i++ {
		if numbers.at(i) < numbers.at(i-1) {
			return false
		}
	}
	return numbers.at(p.rows-1) < codec.MaxPersistentID-pageRows
}

func (w writer) file(f disk.File) writer { return w.number(uint64(f.Kind)).number(f.Number) }

func (r *reader) file() disk.File {
	return disk.File{Kind: disk.Kind(r.atMost(uint64(disk.Side))), Number: r.number()}
}
