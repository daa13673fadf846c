package store

import (
	"bytes"
	"encoding/binary"
	"math/bits"
	"slices"
)

// column holds one field of a page's rows, each as its distance from a base, in
// as few bytes as the largest needs. A field that never varies takes none.
type column struct {
	base  uint64
	mask  uint64
	width int
	// data has slack at its end, so that any value can be read or written as 8 bytes.
	data []byte
}

const slackBytes = 7

func (c *column) at(i int) uint64 {
	if c.width == 0 {
		return c.base
	}
	return c.base + binary.LittleEndian.Uint64(c.data[i*c.width:])&c.mask
}

// find returns the first place from one up to another that has a value, or that other.
func (c *column) find(v uint64, from, to int) int {
	if v < c.base || v-c.base > c.mask {
		return to
	}
	for from < to && c.at(from) != v {
		// Its lowest byte is looked for among all bytes, which takes many at a time.
		next := bytes.IndexByte(c.data[from*c.width+1:to*c.width], byte(v-c.base))
		if next < 0 {
			return to
		}
		from += next/c.width + 1
	}
	return from
}

// add sets value i, which is the first without one.
func (c *column) add(i int, v uint64) {
	switch {
	case i == 0:
		c.base = v
	case v < c.base || v-c.base > c.mask:
		c.widen(i, v)
	}
	if c.width > 0 {
		binary.LittleEndian.PutUint64(c.data[i*c.width:], v-c.base)
	}
}

// widen makes room for v beside n values.
func (c *column) widen(n int, v uint64) {
	old, highest := *c, v
	for i := range n {
		highest = max(highest, old.at(i))
	}
	if v < c.base { // values that do not rise are small ones
		c.base = 0
	}
	c.setWidth((bits.Len64(highest-c.base) + 7) / 8)
	c.data = make([]byte, pageRows*c.width+slackBytes)
	for i := range n {
		binary.LittleEndian.PutUint64(c.data[i*c.width:], old.at(i)-c.base)
	}
}

func (c *column) setWidth(width int) { c.width, c.mask = width, 1<<(8*width)-1 }

// clip gives up the room beyond n values.
func (c *column) clip(n int) {
	if size := n*c.width + slackBytes; size < len(c.data) {
		c.data = slices.Clone(c.data[:size])
	}
}

func (w writer) column(c *column, n int) writer {
	return append(w.number(c.base).count(c.width), c.data[:n*c.width]...)
}

func (r *reader) column(n int) (c column) {
	c.base = r.number()
	if c.setWidth(int(r.atMost(8))); c.width > 0 {
		c.data = make([]byte, n*c.width+slackBytes)
		copy(c.data, r.take(n*c.width))
	}
	return c
}
