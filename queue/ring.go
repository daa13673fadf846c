// Package queue holds what waits between a sender and a receiver: lock-free
// rings, shared buffers, the outbox that orders and drops messages, and the
// credit window that decides how many may leave. It does no I/O and reads no
// clock; time comes in as an argument.
package queue

import (
	"iter"
	"reflect"
	"sync"
	"sync/atomic"
)

const lapSlots = 16

// Ring is a lock-free first-in, first-out queue for one producer and one
// consumer, which may be different goroutines. It goes round a small array. When
// that is full it links in another from a pool, and gives each back once it has
// been read. So Push never fails, and memory follows what is queued.
type Ring[T any] struct {
	producing *lap[T] // the producer's alone
	consuming *lap[T] // the consumer's alone
	laps      *sync.Pool
}

// lap is a ring of fixed size. The slots from head up to tail belong to the
// consumer, and all others to the producer.
type lap[T any] struct {
	head  atomic.Uint64
	slots [lapSlots]T // also keeps head and tail out of one cache line
	tail  atomic.Uint64
	// next is set after the last push to this lap.
	next atomic.Pointer[lap[T]]
}

// lapPools has a *sync.Pool for each type of item.
var lapPools sync.Map

// NewRing returns an empty Ring.
func NewRing[T any]() *Ring[T] {
	laps, _ := lapPools.LoadOrStore(reflect.TypeFor[T](), &sync.Pool{New: func() any { return new(lap[T]) }})
	first := new(lap[T])
	return &Ring[T]{first, first, laps.(*sync.Pool)}
}

func (l *lap[T]) slot(position uint64) *T { return &l.slots[position%lapSlots] }

// Push adds a copy of *item. It is for the producer.
func (r *Ring[T]) Push(item *T) {
	l := r.producing
	tail := l.tail.Load()
	if tail-l.head.Load() == lapSlots {
		r.producing = r.laps.Get().(*lap[T])
		l.next.Store(r.producing) // hands all of the old lap to the consumer
		l, tail = r.producing, r.producing.tail.Load()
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
		l.next.Store(nil)
		r.laps.Put(l)
	}
}

// All yields the items, oldest first. It is for a consumer that is the producer too.
func (r *Ring[T]) All() iter.Seq[*T] {
	return func(yield func(*T) bool) {
		for l := r.consuming; l != nil; l = l.next.Load() {
			for position := l.head.Load(); position != l.tail.Load(); position++ {
				if !yield(l.slot(position)) {
					return
				}
			}
		}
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
