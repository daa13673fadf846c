package store

import (
	"bytes"
	"iter"

	"github.com/gannetmq/gannet/codec"
)

// indexedLevels is how many of a subject's levels help to find its queue.
const indexedLevels = 8

// level is a word at a depth, which counts from 1. All subjects have the zero level.
type level struct {
	depth int
	word  string
}

// levelsOf yields the levels of a subject or a pattern by depth, from the zero level on.
func levelsOf(address codec.Address) iter.Seq[level] {
	return func(yield func(level) bool) {
		for l, rest := (level{}), address.Subject(); yield(l) && len(rest) > 0 && l.depth < indexedLevels; {
			var word []byte
			word, rest, _ = bytes.Cut(rest, []byte("."))
			l = level{l.depth + 1, string(word)}
		}
	}
}

// queueIndex lists each subject that has a ledger under each of its levels.
type queueIndex map[level][]*Subject

func (x queueIndex) add(s *Subject) {
	for l := range levelsOf(s.Address) {
		s.places = append(s.places, uint32(len(x[l])))
		x[l] = append(x[l], s)
	}
}

func (x queueIndex) remove(s *Subject) {
	for l := range levelsOf(s.Address) {
		list, at := x[l], s.places[l.depth]
		last := len(list) - 1
		list[last].places[l.depth] = at
		list[at], list[last] = list[last], nil
		if x[l] = list[:last]; last == 0 {
			delete(x, l)
		}
	}
}

// candidates returns the shortest list that has all the subjects that match a pattern.
func (x queueIndex) candidates(pattern codec.Address) []*Subject {
	shortest := x[level{}]
	for l := range levelsOf(pattern) {
		if list := x[l]; l.word != "*" && l.word != ">" && len(list) < len(shortest) {
			shortest = list
		}
	}
	return shortest
}

// Queues yields the queues of a namespace, which may be nil, or their dead letters,
// whose subject matches a pattern.
func (space *Space) Queues(pattern codec.Address, dead bool) iter.Seq[*Ledger] {
	return func(yield func(*Ledger) bool) {
		each := func(subject *Subject) bool {
			return subject == nil || subject.Ledger(dead) == nil || !pattern.Matches(subject.Address) || yield(subject.Ledger(dead))
		}
		switch {
		case space == nil:
		case space.crossedQueues == 0 && !bytes.ContainsAny(pattern.Subject(), "*>"):
			each(space.subjects[string(pattern)])
		default:
			for _, subject := range space.queues.candidates(pattern) {
				if !each(subject) {
					return
				}
			}
		}
	}
}
