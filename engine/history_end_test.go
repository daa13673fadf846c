package engine_test

import (
	"errors"
	"fmt"

	"github.com/gannetmq/gannet/engine/internal/courier"
	"github.com/gannetmq/gannet/fuzz/rig"
)

// finish has all that is owed handled, and then has all clients leave.
func (h *history) finish() {
	t, last := h.t, h.receivers[0]
	h.awaitOutcomes()
	for _, r := range h.receivers {
		r.ready()
	}
	var state string
	defer func() {
		if t.Failed() {
			t.Logf("still owed: %s", state)
		}
	}()
	rig.Until(t, "nothing is owed", func() bool {
		durables, err := last.Durables(h.ctx)
		queues, other := last.Queues(h.ctx)
		rig.Check(t, errors.Join(err, other, errorOf(last.Resend(h.ctx, ">"))))
		state = fmt.Sprintf("%+v %+v", durables, queues)
		owed := len(queues)
		for _, d := range durables {
			if owed += d.Owed; d.Members == 0 {
				last.join(find(historyDurables, func(r role) bool { return r.durable == d.Name }), 0)
			}
		}
		return owed == 0
	})
	missing := map[string][]int{theQueues: h.missing(theQueues, 0, h.known, func(p *posting) bool { return p.queued })}
	for _, d := range historyDurables {
		missing[d.durable] = h.missing(d.durable, 0, h.known, func(p *posting) bool { return !p.queued && p.matches(d.pattern) })
	}
	for creditor, numbers := range missing {
		wantEqual(t, "missing from "+creditor, numbers, nil)
	}
	for _, r := range h.receivers {
		for len(r.members) > 0 {
			r.drain()
		}
		rig.Check(t, r.Close())
	}
	h.wantOnlyStored()
	h.wantStoredInOrder()
	rig.Settled(t, h.site.Broker)
	if rig.Nodes(t) == 1 {
		rig.Until(t, "the courier keeps nothing", func() bool { return h.site.CourierGauges() == courier.Gauges{} })
	}
}
