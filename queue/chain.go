package queue

const (
	smallestLinkBytes = 1 << 10
	largestLinkBytes  = 64 << 10
)

// Chain builds a chain of buffers from pieces. Its zero value is empty.
type Chain struct {
	First *Buffer
	last  *Buffer
	size  int
}

// Append adds data to a chain that will hold finalBytes in the end. Memory is
// taken in step with what has arrived, not with what is announced.
func (c *Chain) Append(m *Meter, data []byte, finalBytes int) {
	for len(data) > 0 {
		if c.last == nil || c.last.Room() == 0 {
			size := min(max(4*(c.size+len(data)), smallestLinkBytes), largestLinkBytes, finalBytes-c.size)
			c.link(m.Take(size))
		}
		n := min(len(data), c.last.Room())
		c.last.B = append(c.last.B, data[:n]...)
		c.size, data = c.size+n, data[n:]
	}
}

func (c *Chain) link(b *Buffer) {
	if c.last == nil {
		c.First = b
	} else {
		c.last.Next = b
	}
	c.last = b
}

// Cursor reads a chain from the front without changing it.
type Cursor struct {
	link   *Buffer
	offset int
}

// NewCursor returns a Cursor at the start of chain.
func NewCursor(chain *Buffer) Cursor { return Cursor{link: chain} }

// Append appends the next n bytes, which the chain must have, to dst.
func (c *Cursor) Append(dst []byte, n int) []byte {
	for n > 0 {
		for c.offset == len(c.link.B) {
			c.link, c.offset = c.link.Next, 0
		}
		piece := c.link.B[c.offset:min(c.offset+n, len(c.link.B))]
		dst = append(dst, piece...)
		c.offset, n = c.offset+len(piece), n-len(piece)
	}
	return dst
}

// Skip takes n bytes off the front of a chain that has one owner.
func (b *Buffer) Skip(n int) {
	for ; n > 0; b = b.Next {
		skipped := min(n, len(b.B))
		b.B, n = b.B[skipped:], n-skipped
	}
}
