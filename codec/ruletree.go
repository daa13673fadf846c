package codec

import (
	"bytes"
	"strings"
)

// ruleTree is a radix tree of patterns. It goes by bytes and not by levels, so a
// subject is never cut up or hashed, and most leave it within a few comparisons.
type ruleTree struct {
	// text is what a subject must go on with to get here.
	text string
	// ends is the rules that end here, and rest those that go on with ">".
	ends, rest verdict
	// firsts has the first byte of each child's text.
	firsts   []byte
	children []*ruleTree
	one      *ruleTree // what follows a "*"
}

// add adds what remains of a valid pattern.
func (t *ruleTree) add(pattern string, kind verdict) {
	switch {
	case pattern == "":
		t.ends |= kind
	case pattern == ">":
		t.rest |= kind
	case pattern[0] == '*':
		if t.one == nil {
			t.one = new(ruleTree)
		}
		t.one.add(pattern[1:], kind)
	default:
		literal := pattern
		if wildcard := strings.IndexAny(pattern, "*>"); wildcard >= 0 {
			literal = pattern[:wildcard]
		}
		child := t.child(literal)
		child.add(pattern[len(child.text):], kind)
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
		t.children[i] = &ruleTree{text: old.text[:shared], firsts: []byte{old.text[shared]}, children: []*ruleTree{old}}
		old.text = old.text[shared:]
	}
	return t.children[i]
}

// match returns the kinds of rule that match what remains of a subject.
func (t *ruleTree) match(subject []byte) (found verdict) {
	for len(subject) > 0 {
		if found |= t.rest; t.one != nil {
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
	return found | t.ends
}
