// Package queue holds what waits between a sender and a receiver: lock-free
// rings, shared buffers, the outbox that orders and drops messages, and the
// credit window that decides how many may leave. It does no I/O and reads no
// clock; time comes in as an argument.
package queue

import "sync/atomic"

const firstLapSlots = 16

// Ring is a lock-free first-in, first-out queue for one producer and one
// consumer, which may be different goroutines. When it is full it moves on to an
// array of twice the size, so Push never fails and a steady flow never allocates.
type Ring[T any] struct {
	producing *lap[T] // the producer's alone
	consuming *lap[T] // the consumer's alone
}

// lap is a ring of fixed size. The slots from head up to tail belong to the
// consumer, and all others to the producer.
type lap[T any] struct {
	slots []T
	// next is set once, after the last push to this lap.
	next atomic.Pointer[lap[T]]
	head atomic.Uint64
	_    [64]byte // keeps the two ends out of one cache line
	tail atomic.Uint64
}

// NewRing returns an empty Ring.
func NewRing[T any]() *Ring[T] {
	first := &lap[T]{slots: make([]T, firstLapSlots)}
	return &Ring[T]{first, first}
}

func (l *lap[T]) slot(position uint64) *T { return &l.slots[position&uint64(len(l.slots)-1)] }

// Push adds a copy of *item. It is for the producer.
func (r *Ring[T]) Push(item *T) {
	l := r.producing
	tail := l.tail.Load()
	if tail-l.head.Load() == uint64(len(l.slots)) {
		r.producing = &lap[T]{slots: make([]T, 2*len(l.slots))}
		l.next.Store(r.producing)
		l, tail = r.producing, 0
	}
	*l.slot(tail) = *item
	l.tail.Store(tail + 1) // hands the slot to the consumer
}

// Front returns the oldest item, or nil if there is none. It is for the
// consumer, who owns the item until Pop.
func (r *Ring[T]) Front() *T {
	for {
		l := r.consuming
		// Next is read before tail: if it is set, that tail is final.
		next := l.next.Load()
		if head := l.head.Load(); head != l.tail.Load() {
			return l.slot(head)
		}
		if next == nil {
			return nil
		}
		r.consuming = next
	}
}

// Pop removes the item that Front returned.
func (r *Ring[T]) Pop() {
	l := r.consuming
	head := l.head.Load()
	var zero T
	*l.slot(head) = zero
	l.head.Store(head + 1) // hands the slot back to the producer
}
