package codec

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"
	"unique"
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

// Reach compares a valid pattern with the rules. It looks only at those that fit
// the pattern up to its first wildcard.
func (f *Filter) Reach(pattern Address) Reach {
	switch {
	case f.open:
		return Everything
	case !pattern.IsChannel() && IsDead(pattern.Subject()):
		return f.reachOfDead(pattern.Subject())
	case !pattern.IsChannel() && bytes.ContainsAny(pattern.Subject(), "*>"):
		return f.subjects.reach(pattern.Subject())
	case f.Allows(pattern):
		return Everything
	}
	return Nothing
}

// DeniesAll reports whether one deny rule covers all of a valid pattern.
func (f *Filter) DeniesAll(pattern Address) bool {
	return pattern.IsChannel() && f.Denies(pattern) || !pattern.IsChannel() && f.subjects.match(pattern.Subject())&deny != 0
}

// Screen stands for the rules that matter under a pattern. Two subscriptions with
// the same one may read the same of what they both match, whoever their users are.
type Screen unique.Handle[[sha256.Size]byte]

// Screen returns that of a valid pattern. Where one rule allows all of it, only the denials matter.
func (f *Filter) Screen(pattern Address) Screen {
	if !pattern.IsChannel() && f.subjects.match(pattern.Subject())&allow != 0 {
		return f.denials
	}
	return f.whole
}

// Denials returns the Screen of the deny rules alone.
func (f *Filter) Denials() Screen { return f.denials }

func screenOf(r Rules) Screen {
	text := fmt.Appendf(nil, "%q %q", slices.Sorted(slices.Values(r.Allow)), slices.Sorted(slices.Values(r.Deny)))
	return Screen(unique.Make(sha256.Sum256(text)))
}

func (f *Filter) reachOfDead(pattern []byte) Reach {
	subjects := pattern[len(DeadPrefix):]
	if (f.dead.match(pattern)|f.subjects.match(subjects))&deny != 0 || max(f.dead.reach(pattern), f.subjects.reach(subjects)) == Nothing {
		return Nothing
	}
	return Some
}

func (t *ruleTree) reach(pattern []byte) Reach {
	start, room := pattern, make([]byte, 0, 2*MaxAddressBytes)
	if wildcard := bytes.IndexAny(pattern, "*>"); wildcard >= 0 {
		start = pattern[:wildcard]
	}
	overlaps := func(rule []byte) bool { return intersect(room, pattern, rule) != nil }
	leavesSome := func(rule []byte) bool {
		common := intersect(room, pattern, rule)
		return common != nil && t.match(common)&deny == 0
	}
	switch covering := t.match(pattern); {
	case covering == allow && !t.some(start, deny, overlaps):
		return Everything
	case covering == allow || covering == 0 && t.some(start, allow, leavesSome):
		return Some
	}
	return Nothing
}

// Overlaps reports whether some subject matches both of two patterns.
func (a Address) Overlaps(b Address) bool {
	return !a.IsChannel() && !b.IsChannel() && intersect(make([]byte, 0, 2*MaxAddressBytes), a.Subject(), b.Subject()) != nil
}

// Within returns patterns for the parts of another that the filter's rules allow, whatever they deny.
func (f *Filter) Within(pattern Address) (parts []string) {
	if pattern.IsChannel() || f.Reach(pattern) == Everything {
		return []string{string(pattern)}
	}
	for _, rule := range f.rules.Allow {
		if part := intersect(nil, pattern.Subject(), []byte(rule)); part != nil && len(part) <= MaxSubjectBytes && !strings.HasPrefix(rule, ChannelPrefix) {
			parts = append(parts, string(AppendSubject(nil, string(part))))
		}
	}
	return parts
}

var dot = []byte(".")

// intersect appends the pattern of the subjects that match both of two, or returns nil if there are none.
func intersect(dst, a, b []byte) []byte {
	for ; len(a) > 0 && len(b) > 0; dst = append(dst, '.') {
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
