package store_test

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"pgregory.net/rapid"

	"github.com/gannetmq/gannet/codec"
	"github.com/gannetmq/gannet/engine/internal/disk"
	"github.com/gannetmq/gannet/engine/internal/store"
)

// history does the same random things to a store and to its model.
type history struct {
	t      failer
	random func(below int) int
	now    int64
	state  *store.State
	model  *model
	fx     store.Effects

	log        []placed
	tail       uint64
	files      map[disk.File]*file
	compaction *compaction
	checkpoint []byte
}

func newHistory(t failer, random func(below int) int) *history {
	h := &history{t: t, random: random, now: start, state: store.New(), model: newModel(), files: map[disk.File]*file{}}
	h.roll()
	return h
}

func seeded(t failer, seed uint64) *history {
	return newHistory(t, rand.New(rand.NewPCG(seed, 0)).IntN)
}

func pick[T any](h *history, choices ...T) T { return choices[h.random(len(choices))] }

func (h *history) oneIn(n int) bool { return h.random(n) == n-1 }

func (h *history) step() {
	h.now += pick[int64](h, 0, 0, 1, 5, 30)
	pick(h, h.publish, h.publish, h.publish, h.publish, h.publish, h.putDurable, h.putDurable, h.removeDurable, h.markDurable, h.markDurable, h.setRules,
		h.ack, h.ack, h.withhold, h.fail, h.bury, h.bury, h.revive, h.lease, h.remove, h.remove, h.expire, h.match,
		h.putDurable, h.setFilter, h.setFilter, h.setFilter, h.setExchange, h.setWill, h.matchRetained,
		h.roll, h.roll, h.forget, h.compact, h.compact, h.compact, h.takeCheckpoint, h.takeCheckpoint, h.restart, h.restart)()
	h.check()
}

func (h *history) check() {
	factsOf(h.state).mustBe(h.t, h.model.facts())
	h.checkFiles()
}

// commit logs and applies a record that the model has had.
func (h *history) commit(record []byte) {
	f := h.files[segment(h.tail)]
	entry := f.add(h.t, segment(h.tail), record)
	h.log = append(h.log, entry)
	// The state must keep nothing of a record, whose memory is used again.
	borrowed := append([]byte(nil), record...)
	must(h.t, apply(h.state, borrowed, entry.Place, &h.fx))
	clear(borrowed)
	factsOfEffects(&h.fx).mustBe(h.t, h.model.effects)
	h.fx.Reset()
	clear(h.model.effects)
}

func TestAgainstModel(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		// Draws lean to small values, and the product spreads them over all choices.
		h := newHistory(t, func(below int) int { return int(rapid.Uint32().Draw(t, "") * 2654435761 >> 8 % uint32(below)) })
		for range rapid.IntRange(40, 120).Draw(t, "steps") {
			h.step()
		}
	})
}

func TestAgainstModelAcrossPages(t *testing.T) {
	for seed := range uint64(2) {
		h := seeded(t, seed)
		h.putDurable()
		for range 3 {
			h.publishSome(2200, codec.Instance{})
		}
		for range 30 {
			h.step()
		}
		h.compactAndRestart()
	}
}

func TestAgainstModelWithMoreDurablesThanAByteCounts(t *testing.T) {
	h := seeded(t, 1)
	for i := range 260 {
		h.put(spaces[0], codec.Durable{Name: fmt.Sprint("d", i), Filters: []string{">"}})
	}
	for h.state.Backlog(&h.state.Durable(spaces[0], []byte("d9")).Ledger).Owed < 5 {
		h.publish()
	}
	h.compactAndRestart()
	for range 40 {
		h.step()
	}
}

func (h *history) compactAndRestart() {
	h.roll()
	for _, step := range []func(){h.compact, h.compact, h.takeCheckpoint, h.restore} {
		step()
		h.check()
	}
}
