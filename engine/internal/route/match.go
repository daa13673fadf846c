package route

import (
	"bytes"
	"iter"

	"github.com/gannetmq/gannet/codec"
)

var dot = []byte{'.'}

// Finder asks a Table without a cache. It is for one goroutine at a time.
type Finder[S any] struct {
	Table   *Table[S]
	buckets []*Bucket[S]
}

// All yields the subscriptions that match an address, and keeps the table from changing meanwhile.
func (f *Finder[S]) All(name Name, address codec.Address) iter.Seq[S] {
	return f.Some(name, address, func(S) bool { return true })
}

// Count returns how many All would yield.
func (f *Finder[S]) Count(name Name, address codec.Address) (n int) {
	f.Table.mu.RLock()
	defer f.Table.mu.RUnlock()
	if ns := f.Table.namespaces[name]; ns != nil {
		f.buckets = ns.match(f.buckets[:0], address)
		for _, b := range f.buckets {
			n += len(b.Members)
		}
	}
	return n
}

// Some is All, but passes over each bucket whose first subscription is not wanted.
func (f *Finder[S]) Some(name Name, address codec.Address, wanted func(S) bool) iter.Seq[S] {
	return func(yield func(S) bool) {
		f.Table.mu.RLock()
		defer f.Table.mu.RUnlock()
		ns := f.Table.namespaces[name]
		if ns == nil {
			return
		}
		f.buckets = ns.match(f.buckets[:0], address)
		for _, b := range f.buckets {
			if !wanted(b.Members[0].Subscription) {
				continue
			}
			for _, m := range b.Members {
				if !yield(m.Subscription) {
					return
				}
			}
		}
	}
}

// match appends the buckets of the subscriptions that match a valid address. The caller
// holds the table's lock.
func (ns *Namespace[S]) match(dst []*Bucket[S], address codec.Address) []*Bucket[S] {
	if !address.IsChannel() {
		return ns.matchGuarded(ns.subjects.match(dst, address.Subject()), address)
	}
	if n := ns.channels.literals[string(address)]; n != nil {
		dst = append(dst, n.buckets...)
	}
	return dst
}

// match appends the narrowest first.
func (n *node[S]) match(dst []*Bucket[S], subject []byte) []*Bucket[S] {
	level, below, more := bytes.Cut(subject, dot)
	for _, child := range [...]*node[S]{n.literals[string(level)], n.one} {
		switch {
		case child == nil:
		case more:
			dst = child.match(dst, below)
		default:
			dst = append(dst, child.buckets...)
		}
	}
	if n.rest != nil {
		dst = append(dst, n.rest.buckets...)
	}
	return dst
}
