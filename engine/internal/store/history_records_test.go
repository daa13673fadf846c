package store_test

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/gannetmq/gannet/codec"
	"github.com/gannetmq/gannet/engine/internal/store"
	"github.com/gannetmq/gannet/queue"
)

var (
	subjects = []string{"a", "a.x", "a.y", "b", "b.x", "c.x.y", "%24s.x"}
	patterns = []string{">", "a.>", "*.x", "*", "a.x", "b", "c.*.y", "%24s.*"}
)

func (h *history) space() store.SpaceKey {
	return pick(h, spaces[0], spaces[0], spaces[0], spaces[0], spaces[1], linkSpace)
}

func (h *history) durableName() string {
	return pick(h, "d0", "d1", "d2", sessionNames[0], sessionNames[1], shareName)
}

func (h *history) some(choices []string) []string {
	list := []string{pick(h, choices...)}
	for len(list) < 3 && h.oneIn(4) {
		list = append(list, pick(h, choices...))
	}
	return list
}

// spans are in no order, and may overlap, be empty or reach beyond all numbers.
func (h *history) spans() (spans []codec.Span) {
	all := int(h.model.nextNumber)
	for range 1 + h.random(3) {
		from := uint64(h.random(all + 1))
		spans = append(spans, codec.Span{From: from, To: from + uint64(h.random(2+all/3))})
	}
	if all < 1000 && h.oneIn(8) {
		spans = append(spans, queue.Everything)
	}
	return spans
}

func (h *history) putDurable() {
	config := codec.Durable{
		Name: h.durableName(), Filters: h.some(patterns), Shared: h.oneIn(2), Expiry: pick(h, 0, time.Minute), From: h.id(),
		RetryCount: pick(h, nil, nil, nil, new(-1), new(0), new(200)),
	}
	if store.IsForMQTT(config.Name) {
		config.From, config.RetryCount = 0, nil
	}
	if slices.Contains(sessionNames, config.Name) {
		config.Filters = nil
	}
	h.put(h.space(), config)
}

func (h *history) setRules() {
	user, rules := pick(h, "u", "v"), codec.Rules{Allow: pick(h, []string{">"}, h.some(patterns)), Deny: pick(h, nil, h.some(patterns[1:]))}
	h.model.rules[user] = rules
	h.commit(store.AppendRules(nil, user, rules))
}

// id returns 0, or an ID among those of the stored messages.
func (h *history) id() uint64 {
	if r := h.model.rows[uint64(h.random(int(h.model.nextNumber)))]; r != nil {
		return r.id + uint64(h.random(2))
	}
	return pick(h, 0, 1, h.model.nextID)
}

func (h *history) put(space store.SpaceKey, config codec.Durable) {
	owner, onlyNew := pick(h, "u", "v"), h.oneIn(2)
	h.model.putDurable(string(space), config, owner, onlyNew, h.now)
	h.commit(store.AppendPutDurable(nil, space, &config, owner, onlyNew, h.now))
}

func (h *history) removeDurable() {
	if d := h.state.Durable(h.space(), []byte(h.durableName())); d != nil {
		remove, mark := store.AppendRemoveDurable(nil, d), store.AppendMarkDurable(nil, d, store.Mark{IdleSince: h.now, Told: d.Lost})
		h.model.removeDurable(durableName(d))
		h.commit(remove)
		h.commit(pick(h, remove, mark)) // too late
	}
}

func (h *history) markDurable() {
	if d := h.state.Durable(h.space(), []byte(h.durableName())); d != nil {
		told := store.Losses{Dropped: uint64(h.random(9)), Expired: uint64(h.random(9))}
		mark := store.Mark{IdleSince: pick(h, 0, h.now), Told: told, Failures: pick(h, 0, 3, math.MaxInt32)}
		h.model.markDurable(durableName(d), mark)
		h.commit(store.AppendMarkDurable(nil, d, mark))
	}
}

func (h *history) ack() {
	space, by, spans := h.space(), pick(h, "", h.durableName(), h.durableName()), h.spans()
	h.model.ack(named(string(space), by), spans)
	h.commit(store.AppendAck(nil, space, by, spans))
}

func (h *history) withhold() {
	if d, spans := h.state.Durable(h.space(), []byte(h.durableName())), h.spans(); d != nil {
		h.model.withhold(durableName(d), spans)
		h.commit(store.AppendWithhold(nil, d, spans))
	}
}

func (h *history) fail() {
	space, by, failures, spans := h.space(), pick(h, "", h.durableName()), pick[uint32](h, 0, 1, 1<<32-1), h.spans()
	h.model.fail(named(string(space), by), failures, spans)
	h.commit(store.AppendFail(nil, space, by, failures, spans))
}

func (h *history) bury() {
	space, spans := h.space(), h.spans()
	h.model.bury(string(space), spans)
	h.commit(store.AppendBury(nil, space, spans))
}

func (h *history) revive() {
	space, spans, now := h.space(), h.spans(), h.now-pick[int64](h, 0, 500) // a clock may be set back
	h.model.revive(string(space), now, spans)
	h.commit(store.AppendRevive(nil, space, now, spans))
}

func (h *history) lease() {
	var lanes []*store.Lane
	for _, l := range ledgersOf(h.state) {
		lanes = append(lanes, l.Lanes...)
	}
	if len(lanes) == 0 {
		return
	}
	slices.SortFunc(lanes, func(a, b *store.Lane) int { return cmp.Compare(fmt.Sprint(keyOf(a)), fmt.Sprint(keyOf(b))) })
	lane, lease := pick(h, lanes...), uint64(h.random(1000))
	k, record := keyOf(lane), store.AppendLease(nil, lane, lease)
	if h.oneIn(3) { // the lane may go meanwhile
		pick(h, h.remove, h.removeDurable)()
	}
	if l := h.model.lanes[k]; l != nil {
		l.lease = lease
	}
	h.commit(record)
}

func (h *history) remove() {
	h.removeFor(pick(h, store.Cleaned, store.Expired, store.Evicted, store.Purged, store.Damaged), h.spans())
}

func (h *history) removeFor(cause store.Cause, spans []codec.Span) {
	h.model.remove(cause, h.now, spans)
	h.commit(store.AppendRemove(nil, cause, h.now, spans))
}

func (h *history) expire() {
	want := slices.DeleteFunc(slices.Sorted(maps.Keys(h.model.rows)), func(number uint64) bool { return h.model.deadline(number) > h.now })
	spans, more := h.state.Expiring(h.now)
	if got := numbersOf(slices.Values(spans)); more || !slices.Equal(got, want) {
		h.t.Fatalf("expiring: %v (more: %t), want %v", got, more, want)
	}
	if h.oneIn(3) { // what has become a dead letter meanwhile stays
		h.bury()
	}
	h.removeFor(store.Expired, spans)
}

func (h *history) match() {
	space, filters, from := h.space(), h.some(patterns), h.id()
	var got []uint64
	for r := range h.state.Matching(h.state.Space(space), filters, h.state.Since(from)) {
		got = append(got, r.Number())
	}
	if want := h.model.matching(string(space), filters, from); !slices.Equal(got, want) {
		h.t.Fatalf("matching %v from %d: %v, want %v", filters, from, got, want)
	}
	queues, want := facts{}, facts{}
	for l := range h.state.Space(space).Queues(address(filters[0]), false) {
		queues.add(nameOf(l.Subject))
	}
	for k := range h.model.lanes {
		if k.kind == "queue" && k.of.space == string(space) && matches(filters[:1], k.of.text) {
			want.once(k.of)
		}
	}
	queues.mustBe(h.t, want)
}
