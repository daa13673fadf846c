package store

import (
	"math"
	"sort"

	"github.com/gannetmq/gannet/codec"
)

const pageRows = 4096

// The fields of a row. None ever changes.
const (
	numberField = iota // less the row's place, which leaves a constant while there is no gap
	idField
	offsetField // of its record
	sizeField
	subjectField
	classField // the priority, plus anyBit and lastsBit
	ttlField
	notifyField // a subject, or 0
	userField
	aliasField // that of its record if it has a notifyField, or 0
	fields

	anyBit   = 1 << 4
	lastsBit = 1 << 5
)

// never is the deadline of what does not expire.
const never = math.MaxInt64

// page is some rows of the index, by rising number. A row is a message on one of its subjects.
type page struct {
	file    *File
	rows    int
	columns [fields]column
	// claims has for each row 0 if it is removed, else 1 plus the ledgers that are
	// owed it. Once one needs more than a byte, wide takes its place.
	claims []uint8
	wide   []uint32
	// due is at or before the deadline of each row.
	due int64
}

func (p *page) number(i int) uint64 { return p.columns[numberField].at(i) + uint64(i) }

func (p *page) end() uint64 { return p.number(p.rows-1) + 1 }

// search returns the first row at or above a number.
func (p *page) search(number uint64) int {
	if first := p.number(0); number <= first {
		return 0
	} else if p.columns[numberField].width == 0 {
		return int(min(number-first, uint64(p.rows)))
	}
	return sort.Search(p.rows, func(i int) bool { return p.number(i) >= number })
}

// add adds a row that counts as removed.
func (p *page) add(values *[fields]uint64) Row {
	i := p.rows
	p.columns[numberField].add(i, values[numberField]-uint64(i))
	for f := idField; f < fields; f++ {
		p.columns[f].add(i, values[f])
	}
	p.rows++
	return Row{p, i}
}

// Row is a stored message on one of its subjects. It is good until the State changes.
type Row struct {
	page *page
	i    int
}

func (r Row) field(f int) uint64 { return r.page.columns[f].at(r.i) }

// Number returns what the row is known by.
func (r Row) Number() uint64 { return r.page.number(r.i) }

// Span returns the span of that number alone.
func (r Row) Span() codec.Span {
	n := r.Number()
	return codec.Span{From: n, To: n + 1}
}

// ID returns the message's ID.
func (r Row) ID() uint64 { return r.field(idField) }

// File returns the file that has the message's record.
func (r Row) File() *File { return r.page.file }

// Offset returns where in it the record starts.
func (r Row) Offset() int64 { return int64(r.field(offsetField)) }

// Size returns the message's size as it is sent.
func (r Row) Size() int { return int(r.field(sizeField)) }

// Priority returns the message's priority.
func (r Row) Priority() int { return int(r.field(classField) & codec.MaxPriority) }

// Owed reports whether a durable subscription or a queue waits for its acknowledgement, or it is retained.
func (r Row) Owed() bool { return r.claims() > 1 }

// ToAny reports whether the message was published to any one subscriber.
func (r Row) ToAny() bool { return r.field(classField)&anyBit != 0 }

// lasts reports whether the message has no deadline while it is Owed.
func (r Row) lasts() bool { return r.field(classField)&lastsBit != 0 }

func (r Row) firstDeadline() int64 { return timeOf(r.ID()) + int64(r.field(ttlField)) }

func (r Row) claims() uint32 {
	if r.page.wide != nil {
		return r.page.wide[r.i]
	}
	return uint32(r.page.claims[r.i])
}

func (r Row) setClaims(n uint32) {
	p := r.page
	if p.wide == nil && n > math.MaxUint8 {
		p.wide = make([]uint32, len(p.claims))
		for i, narrow := range p.claims {
			p.wide[i] = uint32(narrow)
		}
		p.claims = nil
	}
	if p.wide != nil {
		p.wide[r.i] = n
	} else {
		p.claims[r.i] = uint8(n)
	}
}

// timeOf returns the Unix millisecond of an ID.
func timeOf(id uint64) int64 { return codec.IDEpoch + int64(id>>codec.IDTimeShift) }
