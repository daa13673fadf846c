package engine_test

import (
	"testing"

	"github.com/gannetmq/gannet/client"
	"github.com/gannetmq/gannet/engine"
	"github.com/gannetmq/gannet/fuzz/rig"
)

// gap is more messages than the broker searches at a time.
const gap = 70_000

func TestLongHistoryIsReplayedAndPurgedWhole(t *testing.T) {
	s := newSite(t, engine.StoreConfig{Transient: true})
	s.store("a", 0, 1, 8)
	for n := 1; n < 3; n++ {
		s.store("b", 0, gap, 8)
		s.store("a", n, n+1, 8)
	}
	wantMessages(t, "a replay that drains at once", s.history("a"), rig.Span(0, 3))

	in := rig.Subscribe(t, s.c, "a", client.FromStart())
	s.store("a", 3, 4, 8)
	wantAll(t, in, rig.Span(0, 4))

	count, err := s.c.Purge(s.ctx, "b")
	rig.Check(t, err)
	wantEqual(t, "the purged", count, 2*gap)
	wantMessages(t, "the rest", s.history("*"), rig.Span(0, 4))
}
