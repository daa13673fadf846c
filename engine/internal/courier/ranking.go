package courier

import "container/heap"

// ranked is a value's place in a ranking, which it can enter and leave without allocating.
type ranked[T any] struct {
	value T
	rank  uint64
	// at is its index plus 1, or 0 while it is out.
	at int
}

// ranking gives the value with the lowest rank.
type ranking[T any] []*ranked[T]

// first returns nil if the ranking is empty.
func (r ranking[T]) first() *ranked[T] {
	if len(r) == 0 {
		return nil
	}
	return r[0]
}

// put adds an item, or changes its rank.
func (r *ranking[T]) put(item *ranked[T], rank uint64) {
	if item.rank = rank; item.at == 0 {
		*r = append(*r, item)
		item.at = len(*r)
	}
	heap.Fix(r, item.at-1)
}

func (r *ranking[T]) remove(item *ranked[T]) {
	if item.at != 0 {
		heap.Remove(r, item.at-1)
	}
}

// The rest is for container/heap.

func (r ranking[T]) Len() int           { return len(r) }
func (r ranking[T]) Less(i, j int) bool { return r[i].rank < r[j].rank }
func (r *ranking[T]) Push(item any)     { r.put(item.(*ranked[T]), item.(*ranked[T]).rank) }

func (r ranking[T]) Swap(i, j int) {
	r[i], r[j] = r[j], r[i]
	r[i].at, r[j].at = i+1, j+1
}

func (r *ranking[T]) Pop() any {
	last := len(*r) - 1
	item := (*r)[last]
	item.at, (*r)[last], *r = 0, nil, (*r)[:last]
	return item
}
