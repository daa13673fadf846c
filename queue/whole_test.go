package queue_test

import (
	"slices"
	"strconv"
	"testing"

	"pgregory.net/rapid"

	"github.com/gannetmq/gannet/codec"
	"github.com/gannetmq/gannet/queue"
)

func TestAnOutboxThatSendsWholeMessagesAgreesWithAList(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		h := newHistory(t)
		send := func(t *rapid.T) {
			h.sendWhole(t, rapid.Bool().Draw(t, "persistent too"), rapid.IntRange(1, 200).Draw(t, "room"))
		}
		h.wander(t, map[string]func(*rapid.T){"send": send, "send again": send, "send once more": send})
		for len(h.model.messages) > 0 {
			h.sendWhole(t, true, 1000)
		}
		h.wantNothingLeft(t)
	})
}

// front returns the message whose turn it is, or nil, after those before it have met their fate.
func (m *model) front(persistentToo bool, now queue.Time) *waiting {
	for {
		ready := m.where(func(w *waiting) bool { return persistentToo || !persistent(w) })
		if len(ready) == 0 {
			return nil
		}
		w := slices.MaxFunc(ready, func(a, b *waiting) int { return a.class.Priority() - b.class.Priority() })
		if persistentToo {
			w = m.next(now)
		}
		if w.fate(now) == queue.Sent {
			return w
		}
		m.send(w, 1, 0, now)
	}
}

// sendWhole finishes the message that has begun, or else begins one or passes some.
func (h *history) sendWhole(t *rapid.T, persistentToo bool, room int) {
	o, m := &h.outbox, &h.model
	sending := m.where(begun)
	if o.Begun() != (len(sending) > 0) {
		t.Fatalf("Begun is %t", o.Begun())
	}
	if o.Begun() {
		o.Finish()
		m.leave(sending[0], queue.Sent)
		return
	}
	e, w := o.Front(persistentToo, h.now), m.front(persistentToo, h.now)
	switch {
	case e == nil && w == nil:
	case e == nil || w == nil || codec.First(e.Frames).Address().String() != strconv.Itoa(w.id):
		t.Fatalf("the front is %+v, want %+v", e, w)
	case e.SplitBytes > 0:
		o.Begin(e)
		w.begun, w.deadline = true, 0
	default:
		frames, count := e.Prefix(room)
		o.Pass(e, frames, count)
		m.send(w, room, 0, h.now)
	}
}
