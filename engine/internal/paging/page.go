// Package paging finds a page of a list.
//
//	page.go   among items that come in any order
//	memo.go   the same, without a look at all of them for each page
//	index.go  among those that are kept in order
package paging

import (
	"cmp"
	"slices"
	"strings"

	"github.com/gannetmq/gannet/codec"
)

// Page gathers the items whose names come first after one. Several may have the same name. It sorts no more than it must.
type Page[T any] struct {
	after string
	limit int
	// cutoff is the first name that is known not to fit, or "".
	cutoff string
	items  []named[T]
	// kept is how many items the last trim left.
	kept int
}

type named[T any] struct {
	name  string
	value T
}

// Size returns how many names a page has for a request's limit, which is 0 for the most.
func Size(limit int) int { return min(cmp.Or(limit, codec.MaxPageItems), codec.MaxPageItems) }

// New returns a Page for a request's limit.
func New[T any](after string, limit int) *Page[T] { return &Page[T]{after: after, limit: Size(limit)} }

// Wants reports whether an item of some name could be on the page.
func (p *Page[T]) Wants(name []byte) bool {
	return string(name) > p.after && (p.cutoff == "" || string(name) < p.cutoff)
}

// Add takes an item, if it is wanted.
func (p *Page[T]) Add(name string, value T) {
	if !p.Wants([]byte(name)) {
		return
	}
	if p.items = append(p.items, named[T]{name, value}); len(p.items) >= 2*max(p.kept, p.limit) {
		p.trim()
	}
}

func (p *Page[T]) trim() {
	slices.SortFunc(p.items, func(a, b named[T]) int { return strings.Compare(a.name, b.name) })
	for i, names := 1, 1; i < len(p.items); i++ {
		if p.items[i].name != p.items[i-1].name {
			if names++; names > p.limit {
				p.cutoff, p.items = p.items[i].name, p.items[:i]
			}
		}
	}
	p.kept = len(p.items)
}

// Items returns them by name.
func (p *Page[T]) Items() (values []T) {
	p.trim()
	for _, item := range p.items {
		values = append(values, item.value)
	}
	return values
}
