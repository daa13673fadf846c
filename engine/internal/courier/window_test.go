package courier

import (
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/gannetmq/gannet/codec"
	"github.com/gannetmq/gannet/queue"
)

const windowNumbers = 40

// sending is one message's time on the wire.
type sending struct {
	number, position uint64
	since            queue.Time
	begun, over      bool
}

// naiveWindow keeps each message apart.
type naiveWindow struct {
	unsent [windowNumbers]bool
	wire   []sending
}

func (m *naiveWindow) isSent(number uint64) bool {
	return slices.ContainsFunc(m.wire, func(s sending) bool { return s.number == number && !s.over })
}

func (m *naiveWindow) len() (n int) {
	for number, unsent := range m.unsent {
		if unsent || m.isSent(uint64(number)) {
			n++
		}
	}
	return n
}

// end returns the numbers of a span that were sent, in order.
func (m *naiveWindow) end(span codec.Span) (ended []uint64) {
	for i := range m.wire {
		if s := &m.wire[i]; !s.over && span.From <= s.number && s.number < span.To {
			s.over, ended = true, append(ended, s.number)
		}
	}
	slices.Sort(ended)
	return ended
}

func (m *naiveWindow) prune(now queue.Time) {
	for i := range m.wire {
		if s := &m.wire[i]; !s.begun && slices.ContainsFunc(m.wire[i+1:], func(later sending) bool { return later.over && !later.begun }) {
			s.begun, s.since = true, now
		}
	}
	m.dropEnded()
}

func (m *naiveWindow) dropEnded() {
	m.wire = slices.DeleteFunc(m.wire, func(s sending) bool { return s.over })
}

func wireOf(w *window) (wire []sending) {
	for _, f := range w.flights {
		for number := f.From; number < f.To; number++ {
			wire = append(wire, sending{number: number, position: f.position, since: f.since, begun: f.begun})
		}
	}
	return wire
}

func drawSpan(t *rapid.T) codec.Span {
	from := rapid.Uint64Range(0, windowNumbers-1).Draw(t, "from")
	return codec.Span{From: from, To: rapid.Uint64Range(from+1, windowNumbers).Draw(t, "to")}
}

func TestWindowAgreesWithANaiveOne(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var (
			w   window
			m   naiveWindow
			now queue.Time
		)
		wantWire := func(t *rapid.T) {
			if got := wireOf(&w); !slices.Equal(got, m.wire) {
				t.Fatalf("the flights are\n%+v, want\n%+v", got, m.wire)
			}
		}
		t.Repeat(map[string]func(*rapid.T){
			"hand": func(t *rapid.T) {
				for span := drawSpan(t); !span.Empty(); span.From++ {
					if !m.isSent(span.From) {
						w.hand(codec.Span{From: span.From, To: span.From + 1}, now)
						m.unsent[span.From] = true
					}
				}
			},
			"send": func(t *rapid.T) {
				span, position := drawSpan(t), uint64(now)
				for w.send(span, codec.MinPriority, position, now); !span.Empty(); span.From++ {
					if m.unsent[span.From] {
						m.unsent[span.From], m.wire = false, append(m.wire, sending{number: span.From, position: position, since: now})
					}
				}
			},
			"remove": func(t *rapid.T) {
				span := drawSpan(t)
				if got, want := w.remove(span), len(m.end(span)); got != want {
					t.Fatalf("removed %d, want %d", got, want)
				}
			},
			"extend": func(t *rapid.T) {
				span := drawSpan(t)
				w.extend(span, now)
				for _, number := range m.end(span) {
					m.wire = append(m.wire, sending{number: number, since: now, begun: true})
				}
			},
			"prune": func(t *rapid.T) {
				w.prune(now)
				m.prune(now)
				wantWire(t)
			},
			"forget": func(t *rapid.T) {
				var removed queue.Set
				before := m.len()
				m.prune(now)
				for _, span := range [...]codec.Span{drawSpan(t), drawSpan(t)} {
					removed.Add(span)
					m.end(span)
					clear(m.unsent[span.From:span.To])
				}
				m.dropEnded()
				if got, want := w.forget(&removed, now), m.len() < before; got != want {
					t.Fatalf("forget says %v, want %v", got, want)
				}
				wantWire(t)
			},
			"": func(t *rapid.T) {
				if now++; w.len() != m.len() {
					t.Fatalf("it has %d, want %d", w.len(), m.len())
				}
				for number := range uint64(windowNumbers) {
					if want := m.unsent[number] || m.isSent(number); w.has(number) != want {
						t.Fatalf("has(%d) is not %v", number, want)
					}
				}
			},
		})
	})
}

func TestWindowDoesNotGrowWithItsPast(t *testing.T) {
	var w window
	held := codec.Span{From: 1, To: 2}
	w.hand(held, 0)
	w.send(held, codec.MinPriority, 0, 0)
	for number := uint64(2); number < 20_000; number++ {
		span := codec.Span{From: number, To: number + 1}
		w.hand(span, 0)
		w.send(span, codec.MinPriority, 0, 0)
		w.remove(span)
		if w.extend(held, 0); len(w.flights) > 2000 {
			t.Fatalf("one message has %d flights", len(w.flights))
		}
	}
}
