package wal

import "fmt"

// cursor walks through the entries of a segment.
type cursor struct {
	path    string
	segment uint64
	file    []byte
	offset  int64
	last    int64  // the offset of the entries that share an fsync with the one that was read last
	next    uint64 // the index that is due at offset
	salt    uint32 // 0 while unknown
}

// load moves to the start of a segment, and reuses the memory of the last one.
func (c *cursor) load(path string, segment uint64) (err error) {
	c.path, c.segment, c.offset, c.last, c.next = path, segment, 0, 0, segment
	c.file, err = readFile(path, c.file)
	return err
}

func (c *cursor) more() bool { return c.offset < int64(len(c.file)) }

// read returns the next entry, or stays where it is and returns the damage.
func (c *cursor) read() (Entry, *DamageError) {
	h, ok := parseHead(c.file, c.offset)
	if !ok {
		return Entry{}, c.damage("entry %d has no valid head", c.next)
	}
	if h.index != c.next {
		return Entry{}, c.damage("entry %d is where %d belongs", h.index, c.next)
	}
	c.salt = h.salt
	if fault := h.fault(c.file); fault != "" {
		return Entry{}, c.damage("entry %d %s", c.next, fault)
	}
	if !h.joined {
		c.last = c.offset
	}
	c.offset, c.next = h.end, c.next+1
	return Entry{Index: h.index, Term: h.term, Marked: h.marked, Segment: c.segment, Offset: h.data, Data: c.file[h.data:h.end:h.end]}, nil
}

// laterBegun reports whether a head lies ahead that was written after the next entry's fsync.
func (c *cursor) laterBegun() bool {
	for h := range c.headsAhead {
		if h.index > c.next && !h.joined {
			return true
		}
	}
	return false
}

func (c *cursor) headsAhead(yield func(head) bool) {
	ahead := *c
	for h, ok := ahead.findHead(); ok && yield(h); h, ok = ahead.findHead() {
		ahead.offset = h.end
	}
}

// findHead moves to the next head of this log. It passes over those of older
// entries, which a crash can uncover in the reused blocks of a removed segment.
func (c *cursor) findHead() (head, bool) {
	for ; c.more(); c.offset++ {
		if h, ok := parseHead(c.file, c.offset); ok && h.index >= c.next && (c.salt == 0 || h.salt == c.salt) {
			return h, true
		}
	}
	return head{}, false
}

func (c *cursor) damage(format string, args ...any) *DamageError {
	return &DamageError{Path: c.path, Offset: c.offset, Cause: fmt.Sprintf(format, args...)}
}
