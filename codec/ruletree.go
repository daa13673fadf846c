package codec

import (
	"bytes"
	"strings"
)

// ruleTree is a radix tree of patterns. It goes by bytes and not by levels, so a
// subject is never cut up or hashed.
type ruleTree struct {
	// text is what a subject must go on with to get here.
	text string
	// ends is the rule that ends here, and rest the one that goes on with ">".
	ends, rest leaf
	// within is the kinds of all rules from here on.
	within verdict
	// firsts has the first byte of each child's text.
	firsts   []byte
	children []*ruleTree
	one      *ruleTree // what follows a "*"
}

type leaf struct {
	rule  []byte
	kinds verdict
}

// add adds a valid rule, of which pattern is what remains.
func (t *ruleTree) add(rule, pattern string, kind verdict) {
	switch t.within |= kind; {
	case pattern == "":
		t.ends = leaf{[]byte(rule), t.ends.kinds | kind}
	case pattern == ">":
		t.rest = leaf{[]byte(rule), t.rest.kinds | kind}
	case pattern[0] == '*':
		if t.one == nil {
			t.one = new(ruleTree)
		}
		t.one.add(rule, pattern[1:], kind)
	default:
		literal := pattern
		if wildcard := strings.IndexAny(pattern, "*>"); wildcard >= 0 {
			literal = pattern[:wildcard]
		}
		child := t.child(literal)
		child.add(rule, pattern[len(child.text):], kind)
	}
}

// child returns the child whose text is a start of literal, and makes it if need be.
func (t *ruleTree) child(literal string) *ruleTree {
	i := bytes.IndexByte(t.firsts, literal[0])
	if i < 0 {
		t.firsts, t.children = append(t.firsts, literal[0]), append(t.children, &ruleTree{text: literal})
		return t.children[len(t.children)-1]
	}
	old, shared := t.children[i], 0
	for shared < min(len(old.text), len(literal)) && old.text[shared] == literal[shared] {
		shared++
	}
	if shared < len(old.text) {
		t.children[i] = &ruleTree{text: old.text[:shared], within: old.within, firsts: []byte{old.text[shared]}, children: []*ruleTree{old}}
		old.text = old.text[shared:]
	}
	return t.children[i]
}

// match returns the kinds of rule that match what remains of a subject. For a
// pattern, those are the ones that match all that it does.
func (t *ruleTree) match(subject []byte) (found verdict) {
	for len(subject) > 0 {
		if found |= t.rest.kinds; t.one != nil && subject[0] != '>' {
			level := bytes.IndexByte(subject, '.')
			if level < 0 {
				level = len(subject)
			}
			found |= t.one.match(subject[level:])
		}
		i := 0
		for i < len(t.firsts) && t.firsts[i] != subject[0] {
			i++
		}
		if i == len(t.firsts) {
			return found
		}
		if t = t.children[i]; len(subject) < len(t.text) || len(t.text) > 1 && string(subject[:len(t.text)]) != t.text {
			return found
		}
		subject = subject[len(t.text):]
	}
	return found | t.ends.kinds
}

// some reports whether a rule of a kind passes a test. It tries at least those
// that can match a subject with this start, which is whole levels or a whole subject.
func (t *ruleTree) some(start []byte, kind verdict, test func(rule []byte) bool) bool {
	if t == nil || t.within&kind == 0 {
		return false
	}
	if t.rest.kinds&kind != 0 && test(t.rest.rule) || t.ends.kinds&kind != 0 && test(t.ends.rule) {
		return true
	}
	for _, child := range t.children {
		if n := min(len(start), len(child.text)); string(start[:n]) == child.text[:n] && child.some(start[n:], kind, test) {
			return true
		}
	}
	level, _, _ := bytes.Cut(start, dot)
	return t.one.some(start[len(level):], kind, test)
}
