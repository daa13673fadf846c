package store

import (
	"iter"

	"github.com/gannetmq/gannet/codec"
	"github.com/gannetmq/gannet/queue"
)

// Extend appends a span to a list, or lengthens the last one if they touch.
func Extend(spans []codec.Span, s codec.Span) []codec.Span {
	if n := len(spans); n > 0 && spans[n-1].To == s.From {
		spans[n-1].To = s.To
		return spans
	}
	return append(spans, s)
}

// Common yields the numbers that two sets share. Both may change meanwhile.
func Common(a, b *queue.Set) iter.Seq[codec.Span] {
	return func(yield func(codec.Span) bool) {
		for rest := queue.Everything; ; {
			inA := a.First(rest)
			if rest.From = inA.From; inA.Empty() {
				return
			}
			inB := b.First(rest)
			if rest.From = inB.From; inB.Empty() {
				return
			}
			if both := inA.Within(inB); !both.Empty() {
				if rest.From = both.To; !yield(both) {
					return
				}
			}
		}
	}
}

// Parts yields the numbers of a set within bounds. The set may change meanwhile.
func Parts(s *queue.Set, bounds codec.Span) iter.Seq[codec.Span] {
	return func(yield func(codec.Span) bool) {
		for !bounds.Empty() {
			part := s.First(bounds)
			if part.Empty() || !yield(part) {
				return
			}
			bounds.From = part.To
		}
	}
}
