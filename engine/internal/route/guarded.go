package route

import (
	"bytes"

	"github.com/gannetmq/gannet/codec"
)

// A system subject starts with "$", which is spelled so.
var systemPrefix = []byte("%24")

func startsWild(pattern codec.Address) bool { return pattern[1] == '*' || pattern[1] == '>' }

func isSystem(address codec.Address) bool { return bytes.HasPrefix(address.Subject(), systemPrefix) }

// Hides reports whether a Guarded member with a pattern does without an address that the pattern matches.
func Hides(pattern, address codec.Address) bool { return startsWild(pattern) && isSystem(address) }

func (ns *Namespace[S]) matchGuarded(dst []*Bucket[S], address codec.Address) []*Bucket[S] {
	if ns.guarded.one == nil && ns.guarded.rest == nil || isSystem(address) {
		return dst
	}
	return ns.guarded.match(dst, address.Subject())
}
