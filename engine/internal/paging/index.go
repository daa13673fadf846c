package paging

import (
	"iter"
	"slices"
	"sort"
)

// blockItems is the most that a block has, and so that a change moves.
const blockItems = 256

// Index keeps distinct items in order, so that a page costs no more than its own. The zero value is empty.
type Index[T interface{ Compare(T) int }] struct {
	// None of the blocks is empty.
	blocks [][]T
}

// search returns the place of the first item that is reached, or the end of the last block.
// All that follow such an item must be reached too. There is a block.
func (x *Index[T]) search(reached func(T) bool) (block, at int) {
	block = sort.Search(len(x.blocks)-1, func(i int) bool { return reached(x.blocks[i][len(x.blocks[i])-1]) })
	items := x.blocks[block]
	return block, sort.Search(len(items), func(i int) bool { return reached(items[i]) })
}

func (x *Index[T]) placeOf(item T) (block, at int) {
	return x.search(func(other T) bool { return other.Compare(item) >= 0 })
}

// Add takes an item that it does not have.
func (x *Index[T]) Add(item T) {
	if len(x.blocks) == 0 {
		x.blocks = append(x.blocks, []T{item})
		return
	}
	block, at := x.placeOf(item)
	items := slices.Insert(x.blocks[block], at, item)
	if x.blocks[block] = items; len(items) == blockItems {
		x.blocks = slices.Replace(x.blocks, block, block+1, slices.Clone(items[:blockItems/2]), slices.Clone(items[blockItems/2:]))
	}
}

// Remove takes out an item that it has.
func (x *Index[T]) Remove(item T) {
	block, at := x.placeOf(item)
	switch items := slices.Delete(x.blocks[block], at, at+1); {
	case len(items) == 0:
		x.blocks = slices.Delete(x.blocks, block, block+1)
	case len(items) < cap(items)/4:
		x.blocks[block] = slices.Clone(items)
	default:
		x.blocks[block] = items
	}
}

// From yields the items from the first that is reached on. The index must not change meanwhile.
func (x *Index[T]) From(reached func(T) bool) iter.Seq[T] {
	return func(yield func(T) bool) {
		if len(x.blocks) == 0 {
			return
		}
		for block, at := x.search(reached); block < len(x.blocks); block, at = block+1, 0 {
			for _, item := range x.blocks[block][at:] {
				if !yield(item) {
					return
				}
			}
		}
	}
}
