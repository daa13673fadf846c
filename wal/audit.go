package wal

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
)

// Audit is a dry run of Recover that goes on after damage. It changes nothing.
type Audit struct {
	log     *Log
	from    uint64
	badSeal *DamageError
	ends    map[uint64]segmentEnd
}

// segmentEnd is where a segment stops.
type segmentEnd struct {
	offset int64
	next   uint64
	// hidden is the damaged bytes there, which may have held any entries.
	hidden int64
}

// Stretch is an entry of a segment, or damage up to the next valid head.
type Stretch struct {
	// Data is where the head ends. It equals Offset if there is no valid head.
	Offset, Data, End int64
	// Damage is nil for a good entry, and for a torn one.
	Damage *DamageError
	// Torn is an unfinished write, which Recover would cut off.
	Torn bool
	// Foreign bytes start with the head of an entry that does not belong here.
	Foreign bool
	// Marked is that of its entry, if the head is valid.
	Marked bool
}

// The sizes of all that precedes an entry's data.
const (
	MinHeadBytes = headBytes + 1
	MaxHeadBytes = headBytes + 5
)

// Audit starts an audit of a log that has not been recovered. The log must be
// unbroken from a segment on.
func (l *Log) Audit(from uint64) (*Audit, error) {
	err := l.readSeal()
	badSeal, damaged := errors.AsType[*DamageError](err)
	if err != nil && !damaged {
		return nil, err
	}
	return &Audit{log: l, from: max(from, 1), badSeal: badSeal, ends: map[uint64]segmentEnd{}}, nil
}

// IsNew reports whether the log may be one whose first segment has no entry yet.
func (a *Audit) IsNew() bool {
	return a.log.seal.next <= 1 && (a.log.Tail() == 0 || a.log.Tail() == 1 && a.badSeal == nil)
}

// Split divides the content of a segment, which may be older than the unbroken part.
func (a *Audit) Split(segment uint64, content []byte) (stretches []Stretch) {
	c := cursor{path: a.log.Path(segment), segment: segment, file: content, next: segment, salt: a.log.seal.salt}
	var hidden int64
	for c.more() {
		s := Stretch{Offset: c.offset, Data: c.offset}
		entry, damage := c.read()
		switch h, hasHead := parseHead(content, s.Offset); {
		case damage == nil:
			s.Data, s.Marked, hidden = entry.Offset, entry.Marked, 0
		case a.badSeal == nil && c.next >= max(a.from, a.log.seal.next) && segment == a.log.Tail() && !c.laterBegun():
			s.Torn, c.offset = true, int64(len(content))
		case hasHead && h.index == c.next:
			s.Damage, s.Data, c.offset, c.next = damage, h.data, min(h.end, int64(len(content))), c.next+1
			s.Marked, hidden = h.marked, h.end-c.offset
		default:
			s.Damage, s.Foreign = damage, hasHead
			if h, found := c.findHead(); found {
				c.next = h.index
			}
			hidden = c.offset - s.Offset
		}
		s.End = c.offset
		stretches = append(stretches, s)
	}
	a.ends[segment] = segmentEnd{c.offset, c.next, hidden}
	return stretches
}

// Finish follows Split of each segment of the unbroken part. It returns what is
// missing between and after them, and an index above any that they can have had.
func (a *Audit) Finish() (missing []*DamageError, free uint64) {
	l := a.log
	free = max(a.from, l.seal.next, l.Tail())
	if a.badSeal != nil {
		missing = append(missing, a.badSeal)
	}
	var last uint64
	end := segmentEnd{next: a.from}
	expect := func(next uint64) {
		switch {
		case end.next == next || end.next < next && end.hidden > 0:
		case end.next > next:
			missing = append(missing, &DamageError{Path: l.Path(next), Cause: fmt.Sprintf("the segment before it reaches entry %d", end.next-1)})
		case last == 0:
			missing = append(missing, &DamageError{Path: l.Path(a.from), Cause: "the file is missing"})
		default:
			missing = append(missing, &DamageError{Path: l.Path(last), Offset: end.offset,
				Cause: fmt.Sprintf("entries %d to %d should follow, here or in a segment that is missing", end.next, next-1)})
		}
	}
	for _, segment := range slices.Sorted(maps.Keys(a.ends)) {
		if segment >= a.from {
			expect(segment)
			last, end = segment, a.ends[segment]
			free = max(free, end.next+uint64(end.hidden/MinHeadBytes))
		}
	}
	if last == 0 {
		expect(a.from + 1)
	} else {
		expect(max(end.next, l.seal.next))
	}
	return missing, free + 1
}

// Damage returns all that there is, from the start of the unbroken part on. It takes the place of Split and Finish.
func (a *Audit) Damage() (damage []*DamageError, err error) {
	segments, err := a.log.segmentsFrom(a.from)
	if err != nil && !errors.Is(err, os.ErrNotExist) {
		return nil, err
	}
	for _, segment := range segments {
		content, err := os.ReadFile(a.log.Path(segment))
		if err != nil {
			return nil, err
		}
		for _, stretch := range a.Split(segment, content) {
			if stretch.Damage != nil {
				damage = append(damage, stretch.Damage)
			}
		}
	}
	missing, _ := a.Finish()
	return append(damage, missing...), nil
}

// AuditAbsent returns an audit of a log whose directory is missing.
func AuditAbsent(dir string, from uint64) (*Audit, error) { return (&Log{dir: dir}).Audit(from) }
