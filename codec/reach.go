package codec

import (
	"bytes"
	"slices"
)

// Reach says how much of what a pattern matches a Filter allows.
type Reach uint8

// Nothing and Everything are sure. Some is also said where only several rules
// together would show that it is one of those.
const (
	Nothing Reach = iota
	Some
	Everything
)

// Reach compares a valid pattern with the rules. It allocates nothing, unless the
// pattern is one of dead letters.
func (f *Filter) Reach(pattern Address) Reach {
	switch {
	case f.open:
		return Everything
	case !pattern.IsChannel() && IsDead(pattern.Subject()):
		return f.reachOfDead(pattern)
	case !pattern.IsChannel() && bytes.ContainsAny(pattern.Subject(), "*>"):
		return f.reach(pattern)
	case f.Allows(pattern):
		return Everything
	}
	return Nothing
}

func (f *Filter) reach(pattern Address) (reach Reach) {
	var room [2 * MaxAddressBytes]byte
	for _, rule := range f.allowed {
		common := intersect(room[:0], pattern, rule)
		switch {
		case common == nil || f.deniesAll(common):
		case bytes.Equal(common, pattern.Subject()):
			if slices.ContainsFunc(f.denied, func(rule Address) bool { return intersect(room[:0], pattern, rule) != nil }) {
				return Some
			}
			return Everything
		default:
			reach = Some
		}
	}
	return reach
}

func (f *Filter) reachOfDead(pattern Address) Reach {
	subjects := AppendSubject(nil, string(pattern.Subject()[len(DeadPrefix):]))
	if f.deniesAll(pattern.Subject()) || max(f.reach(pattern), f.reach(subjects)) == Nothing {
		return Nothing
	}
	return Some
}

// deniesAll reports whether one rule denies all that a pattern matches.
func (f *Filter) deniesAll(pattern []byte) bool {
	return slices.ContainsFunc(f.denied, func(rule Address) bool { return covers(rule.Subject(), pattern) })
}

var dot = []byte(".")

func covers(wide, narrow []byte) bool {
	for len(wide) > 0 && len(narrow) > 0 {
		var w, n []byte
		w, wide, _ = bytes.Cut(wide, dot)
		n, narrow, _ = bytes.Cut(narrow, dot)
		if string(w) == ">" {
			return true
		}
		if string(n) == ">" || string(w) != "*" && !bytes.Equal(w, n) {
			return false
		}
	}
	return len(wide) == 0 && len(narrow) == 0
}

// intersect appends the pattern of the subjects that match both of two, or returns nil if there are none.
func intersect(dst []byte, first, second Address) []byte {
	for a, b := first.Subject(), second.Subject(); len(a) > 0 && len(b) > 0; dst = append(dst, '.') {
		if a[0] == '>' {
			return append(dst, b...)
		} else if b[0] == '>' {
			return append(dst, a...)
		}
		var x, y []byte
		x, a, _ = bytes.Cut(a, dot)
		y, b, _ = bytes.Cut(b, dot)
		if string(x) == "*" {
			x = y
		} else if string(y) != "*" && !bytes.Equal(x, y) {
			return nil
		}
		if dst = append(dst, x...); len(a)+len(b) == 0 {
			return dst
		}
	}
	return nil
}
