package route

import (
	"bytes"

	"github.com/gannetmq/gannet/codec"
)

var dot = []byte{'.'}

// match appends the buckets whose pattern matches a valid address. The caller
// holds the table's lock.
func (ns *Namespace[S]) match(dst []*Bucket[S], address codec.Address) []*Bucket[S] {
	if !address.IsChannel() {
		return ns.subjects.match(dst, address.Subject())
	}
	if n := ns.channels.literals[string(address)]; n != nil {
		dst = append(dst, n.buckets...)
	}
	return dst
}

func (n *node[S]) match(dst []*Bucket[S], subject []byte) []*Bucket[S] {
	if n.rest != nil {
		dst = append(dst, n.rest.buckets...)
	}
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
	return dst
}
