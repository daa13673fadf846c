package store_test

import (
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/gannetmq/gannet/engine/internal/store"
	"github.com/gannetmq/gannet/queue"
)

// Each fact of the model must be in all partitions of a split or in exactly one, as its kind says.
func TestASplitAgainstModel(t *testing.T) {
	const partitions = 3
	for seed := range uint64(10) {
		h := seeded(t, seed)
		for range 100 {
			h.step()
		}
		h.compactAndRestart()
		whole, everywhere, once := h.model.facts(), facts{}, facts{}
		var lost, wantLost store.Losses
		for d := range h.state.Durables() {
			wantLost.Dropped, wantLost.Expired = wantLost.Dropped+d.Lost.Dropped, wantLost.Expired+d.Lost.Expired
		}
		notices, durables := len(h.state.Notices), h.state.DurableCount()

		for partition := range partitions {
			h.restore()
			s := h.state
			s.Narrow(partition, partitions)
			for fact, count := range factsOf(s) {
				once[fact], everywhere[fact] = once[fact]+count, everywhere[fact]+1
			}
			for row := range s.Rows(queue.Everything) {
				if subject := s.Subject(row).Address; store.Home(subject.Subject(), partitions) != partition {
					t.Fatalf("seed %d: partition %d has %s", seed, partition, subject)
				}
			}
			for d := range s.Durables() {
				lost.Dropped, lost.Expired = lost.Dropped+d.Lost.Dropped, lost.Expired+d.Lost.Expired
				if d.Session != nil && d.Session.Will.ID != 0 && !s.Owns([]byte(d.Name)) {
					t.Fatalf("seed %d: partition %d has the will of %s", seed, partition, d.Name)
				}
			}
			if notices -= len(s.Notices); s.DurableCount() != durables {
				t.Fatalf("seed %d: partition %d has %d durables, not %d", seed, partition, s.DurableCount(), durables)
			}
		}

		onlyOnce := []string{"row", "retained", "value", "owed", "exchange", "replayed", "will"}
		once.of(onlyOnce...).mustBe(t, whole.of(onlyOnce...))
		for fact := range whole.of("filter", "receipt") {
			if everywhere[fact] != partitions {
				t.Fatalf("seed %d: %q is in %d partitions", seed, fact, everywhere[fact])
			}
		}
		if lost != wantLost || notices != 0 {
			t.Fatalf("seed %d: the losses are %v, not %v, and %d notices are missing", seed, lost, wantLost, notices)
		}
	}
}

// of returns the facts of some kinds.
func (f facts) of(kinds ...string) facts {
	some := maps.Clone(f)
	maps.DeleteFunc(some, func(fact string, _ int) bool {
		kind, _, _ := strings.Cut(fact, " ")
		return !slices.Contains(kinds, kind)
	})
	return some
}
