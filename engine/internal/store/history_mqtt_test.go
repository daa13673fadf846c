package store_test

import (
	"math"
	"slices"

	"github.com/gannetmq/gannet/codec"
	"github.com/gannetmq/gannet/engine/internal/store"
)

// session returns a key, and the model's session. At times that is nil: there is no such durable, or it is no session.
func (h *history) session() (*store.SessionKey, *durable) {
	k := &store.SessionKey{Space: h.space(), Name: pick(h, sessionNames[0], sessionNames[0], sessionNames[1], h.durableName())}
	of := named(string(k.Space), k.Name)
	if slices.Contains(sessionNames, k.Name) && !h.oneIn(4) {
		h.put(k.Space, codec.Durable{Name: k.Name})
	}
	return k, h.model.session(of)
}

func (h *history) setFilter() {
	k, d := h.session()
	filter := pick(h, "f", "g", "h")
	if h.oneIn(4) {
		if d != nil {
			delete(d.filters, filter)
		}
		h.commit(k.AppendFilter(nil, filter, nil, false))
		return
	}
	f, replay := store.Filter{Options: pick[uint64](h, 0, 2, math.MaxUint32<<4), Patterns: h.some(patterns)}, !h.oneIn(3)
	if h.oneIn(4) {
		f.Patterns, f.Share = nil, shareName
	}
	if d != nil {
		if d.filters[filter] = f; replay {
			h.model.replayValues(named(string(k.Space), k.Name), f.Patterns)
		}
	}
	h.commit(k.AppendFilter(nil, filter, &f, replay))
}

func (h *history) setExchange() {
	k, d := h.session()
	for range 3 {
		x, over := store.Exchange{ID: pick[uint16](h, 1, math.MaxUint16), Stage: store.Stage(h.random(4)), Number: uint64(h.random(1000))}, h.oneIn(3)
		if key := (exchangeKey{x.ID, x.Stage == store.AwaitsPubrel}); d != nil && over {
			delete(d.exchanges, key)
		} else if d != nil {
			d.exchanges[key] = x
		}
		h.commit(k.AppendExchange(nil, x, over))
	}
}

func (h *history) setWill() {
	k, d := h.session()
	for range 2 {
		will := store.Will{ID: pick[uint64](h, 1, 2), Message: []byte(pick(h, "", "", "gone", "lost"))}
		if d != nil && len(will.Message) > 0 {
			d.will = will
		} else if d != nil && d.will.ID == will.ID {
			d.will = store.Will{}
		}
		h.commit(k.AppendWill(nil, will))
	}
}

func (h *history) matchRetained() {
	space, guarded := h.space(), h.oneIn(2)
	for _, pattern := range patterns {
		var got []uint64
		for _, r := range h.state.Retained(h.state.Space(space), address(pattern), guarded) {
			got = append(got, r.Number())
		}
		if want := h.model.values(string(space), pattern, guarded); !slices.Equal(got, want) {
			h.t.Fatalf("the values of %s, guarded %t: %v, want %v", pattern, guarded, got, want)
		}
	}
}
