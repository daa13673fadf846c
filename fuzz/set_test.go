package fuzz

import (
	"bytes"
	"testing"

	"github.com/gannetmq/gannet/codec"
	"github.com/gannetmq/gannet/queue"
)

// FuzzSet parses any bytes as a set of message numbers. One that is accepted must
// encode back to the same, and behave as a set when a span is added and removed.
func FuzzSet(f *testing.F) {
	var seed queue.Set
	for _, span := range []codec.Span{{}, {From: 1, To: 2}, {From: 5, To: 90}, {From: 1<<31 - 2, To: 1<<31 + 2}, {From: 1 << 62, To: 1<<62 + 1}} {
		seed.Add(span)
		f.Add(seed.Append(nil), span.From+1, uint16(4))
	}
	f.Fuzz(func(t *testing.T, data []byte, from uint64, length uint16) {
		s, rest, err := queue.ParseSet(data)
		if err != nil {
			return
		}
		if again := append(s.Append(nil), rest...); !bytes.Equal(again, data) {
			t.Fatalf("it is encoded again as % X", again)
		}
		from %= 1<<63 - 1<<16
		span := codec.Span{From: from, To: from + uint64(length)}
		others := count(t, &s, queue.Everything) - count(t, &s, span)
		s.Add(span)
		if all := count(t, &s, queue.Everything); all != others+span.Len() || s.Remove(span) != span.Len() {
			t.Fatalf("with %v it has %d numbers, and %d others", span, all, others)
		}
		if s, _, err = queue.ParseSet(s.Append(nil)); err != nil || count(t, &s, queue.Everything) != others {
			t.Fatalf("without %v it has %d numbers, want %d; %v", span, s.Len(), others, err)
		}
	})
}

// count counts the numbers within bounds, and insists that they rise.
func count(t *testing.T, s *queue.Set, bounds codec.Span) (n int) {
	var next uint64
	for span := range s.Spans(bounds) {
		if span.From < next || span.Empty() {
			t.Fatalf("%v follows the numbers below %d", span, next)
		}
		n, next = n+span.Len(), span.To
	}
	if bounds == queue.Everything && n != s.Len() {
		t.Fatalf("Len is %d for %d numbers", s.Len(), n)
	}
	return n
}
