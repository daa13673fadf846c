package queue_test

import (
	"bytes"
	"maps"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/gannetmq/gannet/codec"
	"github.com/gannetmq/gannet/queue"
)

func one(n uint64) codec.Span { return codec.Span{From: n, To: n + 1} }

// setHistory takes a Set and a map through the same random steps.
type setHistory struct {
	set   queue.Set
	model map[uint64]bool
}

// drawSpan draws near 0, near places where the high bits change, and near the largest number.
func drawSpan(t *rapid.T) codec.Span {
	from := rapid.SampledFrom([]uint64{0, 0, 1<<31 - 1000, 5<<31 - 3, 1<<63 - 20_000}).Draw(t, "region") + rapid.Uint64Range(0, 2000).Draw(t, "from")
	return codec.Span{From: from, To: from + rapid.OneOf(rapid.Uint64Range(0, 4), rapid.Uint64Range(0, 3000)).Draw(t, "length")}
}

// drawComb draws enough short spans to fill several chunks, in either order.
func drawComb(t *rapid.T) (teeth []codec.Span) {
	from, width, gap := drawSpan(t).From, rapid.Uint64Range(1, 3).Draw(t, "width"), rapid.Uint64Range(0, 3).Draw(t, "gap")
	for range rapid.SampledFrom([]int{5, 127, 128, 255, 256, 257, 900}).Draw(t, "teeth") {
		teeth, from = append(teeth, codec.Span{From: from, To: from + width}), from+width+gap
	}
	if rapid.Bool().Draw(t, "backwards") {
		slices.Reverse(teeth)
	}
	return teeth
}

func (h *setHistory) add(spans ...codec.Span) {
	for _, span := range spans {
		h.set.Add(span)
		for n := span.From; n < span.To; n++ {
			h.model[n] = true
		}
	}
}

func (h *setHistory) remove(t *rapid.T, spans ...codec.Span) {
	for _, span := range spans {
		before := len(h.model)
		if span.Len() > before || span == queue.Everything {
			maps.DeleteFunc(h.model, func(n uint64, _ bool) bool { return span.From <= n && n < span.To })
		} else {
			for n := span.From; n < span.To; n++ {
				delete(h.model, n)
			}
		}
		if got, want := h.set.Remove(span), before-len(h.model); got != want {
			t.Fatalf("removing %v took %d numbers, want %d", span, got, want)
		}
	}
}

func (h *setHistory) reload(t *rapid.T) {
	set, rest, err := queue.ParseSet(append(h.set.Append([]byte("before")), "after"...)[len("before"):])
	if h.set = set; err != nil || string(rest) != "after" {
		t.Fatalf("ParseSet left %q, %v", rest, err)
	}
}

func (h *setHistory) compare(t *rapid.T) {
	all, some := slices.Sorted(maps.Keys(h.model)), drawSpan(t)
	if h.set.Len() != len(all) || h.set.Contains(some.From) != h.model[some.From] {
		t.Fatalf("Len is %d, want %d; Contains(%d) is %v", h.set.Len(), len(all), some.From, h.set.Contains(some.From))
	}
	for _, bounds := range []codec.Span{queue.Everything, some} {
		want := slices.DeleteFunc(slices.Clone(all), func(n uint64) bool { return n < bounds.From || n >= bounds.To })
		spans := slices.Collect(h.set.Spans(bounds))
		var got []uint64
		for _, span := range spans {
			for n := span.From; n < span.To; n++ {
				got = append(got, n)
			}
		}
		if !slices.Equal(got, want) || slices.ContainsFunc(spans, codec.Span.Empty) {
			t.Fatalf("within %v: got %v\nwant %v", bounds, spans, want)
		}
		if first := h.set.First(bounds); first != append(spans, codec.Span{})[0] {
			t.Fatalf("within %v the first of %v is %v", bounds, spans, first)
		}
	}
}

func TestSetAgreesWithAMap(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		h := &setHistory{model: map[uint64]bool{}}
		t.Repeat(map[string]func(*rapid.T){
			"add":           func(t *rapid.T) { h.add(drawSpan(t)) },
			"add a comb":    func(t *rapid.T) { h.add(drawComb(t)...) },
			"remove":        func(t *rapid.T) { h.remove(t, drawSpan(t)) },
			"remove a comb": func(t *rapid.T) { h.remove(t, drawComb(t)...) },
			"remove widely": func(t *rapid.T) {
				a, b := drawSpan(t).From, drawSpan(t).From
				h.remove(t, codec.Span{From: min(a, b), To: max(a, b)})
			},
			"reload": h.reload, "": h.compare,
		})
		h.remove(t, queue.Everything)
		h.compare(t)
	})
}

// fragmented returns a set of spans of two numbers, with one missing between them.
func fragmented(spans uint64) (s queue.Set) {
	for n := range spans {
		s.Add(codec.Span{From: 3 * n, To: 3*n + 2})
	}
	return s
}

func TestALongBacklogLeavesInOrder(t *testing.T) {
	const spans = 100_000 // in far more chunks than the model test makes
	for _, old := range []uint64{0, 1000} {
		s, want := fragmented(spans), fragmented(old)
		for n := old; n < spans; n++ {
			next := codec.Span{From: 3 * n, To: 3*n + 2}
			if first := s.First(codec.Span{From: 3 * old, To: 3 * spans}); first != next || s.Remove(first) != 2 {
				t.Fatalf("the first span is %v, want %v", first, next)
			}
		}
		if s.Len() != want.Len() || !bytes.Equal(s.Append(nil), want.Append(nil)) {
			t.Errorf("behind %d old spans, %v is left", old, slices.Collect(s.Spans(queue.Everything)))
		}
	}
}

func TestNeighboursTakeTheRoomOfOneSpan(t *testing.T) {
	var singly, atOnce queue.Set
	for n := range uint64(10_000) {
		singly.Add(one(n))
	}
	atOnce.Add(codec.Span{To: 10_000})
	if got, want := singly.Append(nil), atOnce.Append(nil); !bytes.Equal(got, want) || len(got) != 4+10+8 {
		t.Errorf("got % X, want % X", got, want)
	}
}

func BenchmarkAMillionFragments(b *testing.B) {
	const spans = 1_000_000
	for name, empty := range map[string]func(*queue.Set){
		"from the front": func(s *queue.Set) {
			for s.Remove(s.First(queue.Everything)) > 0 { //nolint:revive // the condition does the work
			}
		},
		"behind old ones": func(s *queue.Set) {
			for s.Remove(s.First(codec.Span{From: 3000, To: 3 * spans})) > 0 { //nolint:revive // as above
			}
		},
		"the middle at once": func(s *queue.Set) { s.Remove(codec.Span{From: 3000, To: 2 * spans}) },
	} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				s := fragmented(spans)
				empty(&s)
			}
		})
	}
}
