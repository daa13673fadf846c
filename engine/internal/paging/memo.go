package paging

import (
	"iter"
	"math"
	"slices"
	"sort"
	"sync"
	"time"
)

// An order is kept for so many times as long as it took to make, and at least for leastKept.
// However slowly a list is read, making its order again thus takes a small share of that time.
const (
	keptFactor = 20
	leastKept  = 2 * time.Second
)

// Memo is for lists whose items nobody keeps in order. It sorts one for its second page, and keeps
// that for a while, so that the others need no look at all items. The zero value is empty.
type Memo[K comparable, T any] struct {
	// mu is held while an order is made, so that those who ask together share one.
	mu   sync.Mutex
	kept map[K]*order[T]
}

type order[T any] struct {
	items   []named[T]
	takenAt time.Time
	expiry  *time.Timer
}

// After yields by name, and once for each, the items of a list that follow a name. They are those
// that gather has found at some time since a given one, so some may be gone. Any goroutine may call it.
func (m *Memo[K, T]) After(list K, after string, since time.Time, gather func(*Page[T])) iter.Seq2[string, T] {
	return func(yield func(string, T) bool) {
		last := after
		each := func(items []named[T]) bool {
			for _, item := range items {
				if last = item.name; !yield(item.name, item.value) {
					return false
				}
			}
			return true
		}
		if after == "" { // most who ask want no more than the first page
			page := New[T]("", 0)
			if gather(page); !each(page.distinct()) || page.cutoff == "" {
				return
			}
		}
		all := m.sorted(list, since, gather)
		each(all[sort.Search(len(all), func(i int) bool { return all[i].name > last }):])
	}
}

func (m *Memo[K, T]) sorted(list K, since time.Time, gather func(*Page[T])) []named[T] {
	m.mu.Lock()
	defer m.mu.Unlock()
	if old := m.kept[list]; old != nil && !old.takenAt.Before(since) {
		return old.items
	} else if old != nil {
		old.expiry.Stop()
	}
	o, whole := &order[T]{takenAt: time.Now()}, &Page[T]{limit: math.MaxInt / 2}
	gather(whole)
	o.items = whole.distinct()
	o.expiry = time.AfterFunc(max(keptFactor*time.Since(o.takenAt), leastKept), func() {
		m.mu.Lock()
		defer m.mu.Unlock()
		if m.kept[list] == o {
			delete(m.kept, list)
		}
	})
	if m.kept == nil {
		m.kept = map[K]*order[T]{}
	}
	m.kept[list] = o
	return o.items
}

// distinct is the last use of a page.
func (p *Page[T]) distinct() []named[T] {
	p.trim()
	return slices.CompactFunc(p.items, func(a, b named[T]) bool { return a.name == b.name })
}
