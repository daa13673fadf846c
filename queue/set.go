package queue

import (
	"iter"
	"math"
	"slices"
	"sort"

	"github.com/gannetmq/gannet/codec"
)

// Set is an ordered set of message numbers. A number on its own takes four bytes
// and a span of any length eight, so a backlog is small whether its messages are
// neighbours or not. Adding at the end takes constant time, and finding a
// number logarithmic. A change that makes or empties a chunk also moves the list of
// chunks. The zero value is empty.
type Set struct {
	chunks []chunk
	len    int
	// spare is the memory of a chunk that became empty.
	spare []word
}

// chunk is a few hundred words whose numbers share their high bits.
type chunk struct {
	base  uint64
	words []word
}

// word is a number's low bits, and a flag that includes all since the word before.
//
//	 31                    1    0
//	+------------------------+------+
//	|        low bits        | ends |
//	+------------------------+------+
type word = uint32

const (
	ends       word = 1
	lowMask         = 1<<31 - 1
	chunkWords      = 256
)

// Everything is the span of all numbers.
var Everything = codec.Span{To: math.MaxUint64}

func wordOf(n uint64) word { return word(n&lowMask) << 1 }

func (c *chunk) at(i int) uint64 { return c.base | uint64(c.words[i]>>1) }

func (c *chunk) last() uint64 { return c.at(len(c.words) - 1) }

func (c *chunk) endsAt(i int) bool { return i < len(c.words) && c.words[i]&ends != 0 }

// search returns the first word at or above n.
func (c *chunk) search(n uint64) int {
	if n <= c.at(0) {
		return 0
	}
	if n > c.last() {
		return len(c.words)
	}
	i, _ := slices.BinarySearch(c.words, wordOf(n))
	return i
}

// search returns the first chunk that has a number at or above n.
func (s *Set) search(n uint64) int {
	if len(s.chunks) == 0 || s.chunks[0].last() >= n {
		return 0
	}
	return sort.Search(len(s.chunks), func(i int) bool { return s.chunks[i].last() >= n })
}

// Len returns how many numbers the set has.
func (s *Set) Len() int { return s.len }

// Contains reports whether n is in the set.
func (s *Set) Contains(n uint64) bool { return !s.First(codec.Span{From: n, To: n + 1}).Empty() }

// First returns the first span of the set within bounds, or an empty one.
func (s *Set) First(bounds codec.Span) codec.Span {
	for span := range s.Spans(bounds) {
		return span
	}
	return codec.Span{}
}

// Spans yields the numbers within bounds, in order. Two spans may touch. The set
// must not change meanwhile.
func (s *Set) Spans(bounds codec.Span) iter.Seq[codec.Span] {
	return func(yield func(codec.Span) bool) {
		for at := s.search(bounds.From); at < len(s.chunks); at++ {
			c := &s.chunks[at]
			for i := c.search(bounds.From); i < len(c.words); i++ {
				from := c.at(i)
				if c.endsAt(i) {
					from = bounds.From
				} else if c.endsAt(i + 1) {
					i++
				}
				if span := (codec.Span{From: from, To: c.at(i) + 1}).Within(bounds); span.Empty() || !yield(span) {
					return
				}
			}
		}
	}
}

// Add adds the numbers of a span.
func (s *Set) Add(span codec.Span) {
	for !span.Empty() {
		part := codec.Span{From: span.From, To: min(span.To-1, span.From|lowMask) + 1}
		if len(s.chunks) > 0 && part.From <= s.chunks[len(s.chunks)-1].last() {
			s.Remove(part)
			s.insert(s.search(part.From), part)
		} else {
			s.insert(len(s.chunks), part)
		}
		s.len += part.Len()
		span.From = part.To
	}
}

// insert adds a span that is absent and has one base. Chunk at is the first with a higher number.
func (s *Set) insert(at int, span codec.Span) {
	base, last := span.From&^lowMask, wordOf(span.To-1)
	switch {
	case at < len(s.chunks) && s.chunks[at].base == base:
	case at > 0 && s.chunks[at-1].base == base && len(s.chunks[at-1].words) < chunkWords-1:
		at--
	default:
		if s.spare == nil && len(s.chunks) > 0 {
			s.spare = make([]word, 0, chunkWords)
		}
		s.chunks, s.spare = slices.Insert(s.chunks, at, chunk{base, s.spare}), nil
	}
	c, i := &s.chunks[at], 0
	if len(c.words) > 0 {
		i = c.search(span.From)
	}
	switch touches := i > 0 && c.at(i-1)+1 == span.From; {
	case touches && c.endsAt(i-1):
		c.words[i-1] = last | ends
	case touches:
		s.replace(at, i, i, last|ends)
	case span.Len() == 1:
		s.replace(at, i, i, last)
	default:
		s.replace(at, i, i, wordOf(span.From), last|ends)
	}
}

// Remove removes the numbers of a span, and returns how many were there.
func (s *Set) Remove(span codec.Span) (removed int) {
	for !span.Empty() {
		at := s.search(span.From)
		if at == len(s.chunks) || s.chunks[at].at(0) >= span.To {
			break
		}
		part := codec.Span{From: span.From, To: min(span.To, s.chunks[at].last()+1)}
		for present := range s.Spans(part) {
			removed += present.Len()
		}
		s.cut(at, part)
		span.From = part.To
	}
	s.len -= removed
	return removed
}

// cut removes a span that ends within a chunk.
func (s *Set) cut(at int, span codec.Span) {
	c := &s.chunks[at]
	i, j := c.search(span.From), c.search(span.To)
	edges := make([]word, 0, 2)
	if c.endsAt(i) && c.at(i-1) < span.From-1 {
		edges = append(edges, wordOf(span.From-1)|ends)
	}
	if c.endsAt(j) {
		if c.at(j) == span.To {
			j++
		}
		edges = append(edges, wordOf(span.To))
	}
	s.replace(at, i, j, edges...)
}

// replace replaces words of a chunk, and keeps the chunk neither empty nor large.
func (s *Set) replace(at, i, j int, words ...word) {
	c := &s.chunks[at]
	if need := len(c.words) - (j - i) + len(words); need > cap(c.words) && need <= chunkWords {
		c.words = append(make([]word, 0, min(8*need, chunkWords)), c.words...) // few steps, so few allocations
	}
	c.words = slices.Replace(c.words, i, j, words...)
	switch half := len(c.words) / 2; {
	case len(c.words) > chunkWords:
		if c.endsAt(half) {
			half++
		}
		upper := chunk{c.base, append(make([]word, 0, chunkWords), c.words[half:]...)}
		c.words = c.words[:half]
		s.chunks = slices.Insert(s.chunks, at+1, upper)
	case len(c.words) > 0:
	case len(s.chunks) > 2*at+chunkWords: // the few old ones move, and not the long backlog behind them
		s.spare = c.words
		copy(s.chunks[1:], s.chunks[:at])
		s.chunks[0], s.chunks = chunk{}, s.chunks[1:]
	default:
		s.spare = c.words
		s.chunks = slices.Delete(s.chunks, at, at+1)
	}
}
