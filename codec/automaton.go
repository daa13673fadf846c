package codec

import (
	"bytes"
	"fmt"
	"sync"
	"sync/atomic"
)

// maxStates bounds an automaton's table to some 200 KiB, or 1 MiB if rules use every byte.
const maxStates = 1024

// automaton answers for a ruleTree with one table lookup for each byte of a subject,
// and no branch. A tree has to try each wildcard, which takes several times as long.
// Its states are made when a subject first reaches them. Any goroutine may use it.
//
// The table has a row for each state: its verdict, and then for each class of byte
// where the next state's row starts. Row 0 stands for all that is not known yet,
// and leads only to itself. Row 1 is the start.
type automaton struct {
	tree *ruleTree
	// columns has one for each byte that is in a rule. The others share two: plain or not.
	columns [256]uint8
	width   uint32
	table   atomic.Pointer[[]atomic.Uint32]
	full    atomic.Bool

	// mu is held to learn.
	mu     sync.Mutex
	states []state
	rows   map[string]uint32
}

// state is all places in the tree that the start of a subject leads to.
type state struct {
	places []place
	// found is the rules that match whatever follows.
	found verdict
	form  form
}

// form says whether the start of a subject is levels of plain bytes alone.
type form uint8

const (
	beforeLevel form = iota
	inPlainLevel
	unusual
)

// wellFormed is set beside a row's verdict if the subjects that end there need no other check.
const wellFormed = 1 << 7

func (f form) after(b byte) form {
	switch {
	case f != unusual && plain[b]:
		return inPlainLevel
	case f == inPlainLevel && b == '.':
		return beforeLevel
	}
	return unusual
}

type place struct {
	node *ruleTree
	// matched is how much of its text has been passed. After a "*" there is none, and it stays until the level ends.
	matched int
}

func (a *automaton) init(tree *ruleTree, patterns []string) {
	const otherUnusual, otherPlain = 1, 2
	a.tree, a.width = tree, otherPlain+1
	for b := range a.columns {
		if a.columns[b] = otherUnusual; plain[b] {
			a.columns[b] = otherPlain
		}
	}
	for _, pattern := range append(patterns, ".") {
		for _, b := range []byte(pattern) {
			if a.columns[b] <= otherPlain { // valid patterns have under 200 different ones
				a.columns[b], a.width = uint8(a.width), a.width+1
			}
		}
	}
	a.table.Store(new(make([]atomic.Uint32, 2*a.width)))
}

// follow returns the row that some bytes lead to from another.
func follow[T Text](a *automaton, table []atomic.Uint32, row uint32, text T) uint32 {
	for i := range len(text) {
		row = table[row+uint32(a.columns[text[i]])].Load()
	}
	return row
}

// knowsToAllow reports whether a subject is well-formed and allowed, as far as that is known.
func (a *automaton) knowsToAllow(subject string) bool {
	table := *a.table.Load()
	return table[follow(a, table, a.width, subject)].Load() == wellFormed|uint32(allow)
}

// allowsEach asks about the subjects of message frames that all have the same start.
func (a *automaton) allowsEach(frames []byte, start string) bool {
	table := *a.table.Load()
	for row := follow(a, table, a.width, start); len(frames) > 0; {
		frame := First(frames)
		subject := frame.Address().Subject()
		if table[follow(a, table, row, subject[len(start):])].Load()&^wellFormed != uint32(allow) && a.match(subject) != allow {
			return false
		}
		frames = frames[len(frame):]
	}
	return true
}

// match is that of the tree, as far as it matters whether the result is allow.
func (a *automaton) match(subject []byte) verdict {
	table := *a.table.Load()
	if row := follow(a, table, a.width, subject); row != 0 {
		return verdict(table[row].Load() &^ wellFormed)
	}
	if !a.full.Load() {
		a.learn(subject)
	}
	return a.tree.match(subject)
}

func (a *automaton) learn(subject []byte) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.states == nil {
		a.states, a.rows = []state{{}, {places: []place{{node: a.tree}}}}, map[string]uint32{}
	}
	for row := a.width; len(subject) > 0 && row != 0; subject = subject[1:] {
		cell := row + uint32(a.columns[subject[0]])
		next := (*a.table.Load())[cell].Load()
		if next == 0 {
			next = a.rowOf(a.after(a.states[row/a.width], subject[0]))
			(*a.table.Load())[cell].Store(next)
		}
		row = next
	}
}

// rowOf adds a state if it is new. It returns 0 if there is no room.
func (a *automaton) rowOf(s state) uint32 {
	key := fmt.Sprint(s)
	if row, known := a.rows[key]; known {
		return row
	}
	if len(a.states) == maxStates {
		a.full.Store(true)
		return 0
	}
	table, row := *a.table.Load(), uint32(len(a.states))*a.width
	if int(row) == len(table) { // readers keep the old one, which leads nowhere beyond its end
		larger := make([]atomic.Uint32, 2*len(table))
		for i := range table {
			larger[i].Store(table[i].Load())
		}
		table = larger
		a.table.Store(&larger)
	}
	found := s.found
	for _, p := range s.places {
		if p.matched == len(p.node.text) {
			found |= p.node.ends.kinds
		}
	}
	if s.form == inPlainLevel {
		found |= wellFormed
	}
	table[row].Store(uint32(found))
	a.states, a.rows[key] = append(a.states, s), row
	return row
}

// after returns the state that one more byte leads to.
func (a *automaton) after(s state, b byte) (next state) {
	var places []place
	for _, p := range s.places {
		switch t := p.node; {
		case t.text == "" && t != a.tree && b != '.':
			places = append(places, p)
		case p.matched < len(t.text):
			if t.text[p.matched] == b {
				places = append(places, place{t, p.matched + 1})
			}
		default:
			if s.found |= t.rest.kinds; t.one != nil {
				places = append(places, place{t.one, 0})
			}
			if i := bytes.IndexByte(t.firsts, b); i >= 0 {
				places = append(places, place{t.children[i], 1})
			}
		}
	}
	for _, p := range places {
		if s.found&deny == 0 && p.node.within&^s.found != 0 { // or else it cannot change the answer
			next.places = append(next.places, p)
		}
	}
	next.found, next.form = s.found, s.form.after(b)
	return next
}
