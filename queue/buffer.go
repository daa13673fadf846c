package queue

import (
	"math/bits"
	"sync"
	"sync/atomic"
)

// Buffer is pooled memory that several owners, on any goroutines, can share.
// Buffers link into a chain, which holds a large body without a large allocation.
type Buffer struct {
	B []byte
	// Next is the rest of the chain. The buffer owns one reference to it.
	Next *Buffer

	memory []byte
	refs   atomic.Int32
}

// Retain adds an owner, and returns b.
func (b *Buffer) Retain() *Buffer {
	b.refs.Add(1)
	return b
}

// Take is Meter.Take for memory that is bounded by other means.
func Take(n int) *Buffer { return new(Meter).Take(n) }

// Copy is Meter.Copy for the same.
func Copy(data []byte) *Buffer { return new(Meter).Copy(data) }

// Release is Meter.Release for the same.
func (b *Buffer) Release() { new(Meter).Release(b) }

// View returns a chain whose bytes are part, which b holds. It takes its own reference to b.
func (b *Buffer) View(part []byte) *Buffer {
	view := Take(0)
	view.B, view.Next = part, b.Retain() // released with the chain, and never read as a link of it
	return view
}

// Shared reports whether b has an owner besides the caller.
func (b *Buffer) Shared() bool { return b.refs.Load() > 1 }

// Len returns the length of B, or 0 if b is nil.
func (b *Buffer) Len() int {
	if b == nil {
		return 0
	}
	return len(b.B)
}

// Room returns how many more bytes B can take.
func (b *Buffer) Room() int { return cap(b.B) - len(b.B) }

const (
	smallestBufferBytes = 64
	bufferOverheadBytes = 64 // the Buffer itself
)

// Sizes come in four steps to each doubling, so a buffer wastes at most a fifth
// of itself. The garbage collector empties the pools when a jam has passed.
var pools [4 * 32]sync.Pool

// sizeClass returns the pool and the capacity of the smallest buffer that holds n bytes.
func sizeClass(n int) (pool *sync.Pool, capacity int) {
	last := max(n, smallestBufferBytes) - 1
	shift := bits.Len(uint(last)) - 3
	steps := last >> shift // 4 to 7
	return &pools[4*shift+steps-4], (steps + 1) << shift
}

// Meter counts the bytes of memory that its owner took less those it gave back.
// It is for one goroutine at a time. A buffer may be given back through another
// meter than it came from; their sum is what is pinned.
type Meter int64

// Take returns an empty buffer with room for n bytes, and one owner.
func (m *Meter) Take(n int) *Buffer {
	pool, capacity := sizeClass(n)
	b, ok := pool.Get().(*Buffer)
	if !ok {
		b = &Buffer{memory: make([]byte, 0, capacity)}
	}
	b.B = b.memory
	b.refs.Store(1)
	*m += Meter(capacity + bufferOverheadBytes)
	return b
}

// Copy returns a buffer that holds a copy of data.
func (m *Meter) Copy(data []byte) *Buffer {
	b := m.Take(len(data))
	b.B = append(b.B, data...)
	return b
}

// Grow returns b, or a replacement with the same bytes and a capacity of at
// least n. B must be nil, or have one owner and no chain.
func (m *Meter) Grow(b *Buffer, n int) *Buffer {
	if b != nil && cap(b.B) >= n {
		return b
	}
	larger := m.Take(n)
	if b != nil {
		larger.B = append(larger.B, b.B...)
		m.Release(b)
	}
	return larger
}

// Release gives up one reference to b, which may be nil. The last one returns
// it to the pool, and releases its chain.
func (m *Meter) Release(b *Buffer) {
	for b != nil && b.refs.Add(-1) == 0 {
		next := b.Next
		b.B, b.Next = nil, nil // B may have been pointed at borrowed memory
		pool, capacity := sizeClass(cap(b.memory))
		*m -= Meter(capacity + bufferOverheadBytes)
		pool.Put(b)
		b = next
	}
}
