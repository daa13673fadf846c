package engine_test

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/gannetmq/gannet/client"
	"github.com/gannetmq/gannet/engine"
	"github.com/gannetmq/gannet/engine/internal/courier"
	"github.com/gannetmq/gannet/fuzz/rig"
)

var (
	firstSeed = flag.Uint64("seed", 1, "the seed of the first random history")
	histories = flag.Uint64("histories", 3, "how many random histories there are")
	steps     = flag.Int("steps", 300, "how many steps a random history has")
)

var historyDurables = []role{
	{pattern: "a.*", durable: "one"},
	{pattern: "*.x", durable: "two"},
	{pattern: "*.*", durable: "team", shared: true},
}

// history takes random steps with a broker and its clients. The seed decides the
// steps, and the scheduler how they overlap.
type history struct {
	account
	site   *rig.Site
	ctx    context.Context
	random *rand.Rand
	// roomy says that the store never has to clean up.
	roomy bool

	publishers []*client.Conn
	// network is that of the publishers.
	network   *rig.Proxy
	receivers []*receiver
	// joined counts the members, and known the messages whose outcome has been awaited.
	joined, known int
}

func TestRandomHistories(t *testing.T) {
	for seed := *firstSeed; seed < *firstSeed+*histories; seed++ {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()
			h := newHistory(t, seed)
			for range *steps {
				h.ctx = rig.Context(t)
				h.step()
			}
			h.finish()
		})
	}
}

func pick[T any](h *history, among ...T) T { return among[h.random.IntN(len(among))] }

func newHistory(t *testing.T, seed uint64) *history {
	h := &history{ctx: rig.Context(t), random: rand.New(rand.NewPCG(seed, 0)), roomy: seed%3 == 0}
	h.t, h.handled, h.fresh = t, map[debt][]*member{}, map[debt]bool{}
	config := engine.Config{
		Store:       engine.StoreConfig{LimitBytes: 6 << 20, AckTimeout: pick(h, 50*time.Millisecond, 300*time.Millisecond, time.Hour)},
		OutboxBytes: 64 << 10, MaxPayloadBytes: 320 << 10, BudgetBytes: pick(h, 640<<10, 64<<20), StallLimit: 20 * time.Millisecond,
	}
	if h.roomy {
		config.Store.LimitBytes = 1 << 30
	}
	h.site = rig.NewSite(t, config)
	h.network = rig.NewProxy(t, h.site.Addr())
	h.publishers = []*client.Conn{h.connectTo(h.network.Addr()), h.connectTo(h.network.Addr())}
	for _, d := range historyDurables {
		rig.Check(t, h.publishers[0].PutDurable(h.ctx, client.DurableConfig{Name: d.durable, Filters: []string{d.pattern}, Shared: d.shared}))
	}
	for range 4 {
		r := &receiver{h: h, proxy: rig.NewProxy(t, h.site.Addr())}
		r.connect()
		t.Cleanup(r.recover)
		h.receivers = append(h.receivers, r)
	}
	return h
}

func (h *history) connectTo(address string, options ...client.ConnectOption) *client.Conn {
	return rig.Connect(h.t, address, options...)
}

func (h *history) step() {
	r, failures := pick(h, h.receivers...), pick(h, 0, 0, 0.05, 0.5)
	switch n := h.random.IntN(100); {
	case n < 40:
		h.publish()
	case n < 50:
		h.awaitOutcomes()
	case n < 60:
		r.join(pick(h, historyDurables...), failures)
	case n < 68:
		r.join(role{pattern: pick(h, "*.*", "a.*", "*.x", "b.y"), replay: n < 63}, failures)
	case n < 98:
		pick(h, r.pause, r.pause, r.recover, r.silence, r.cut, r.drain, r.drain, r.unsubscribe, r.replace)()
	case n < 99:
		h.network.Cut()
		h.network.Mend()
	default:
		h.site.Restart()
		for _, r := range h.receivers {
			r.noteBreak()
		}
	}
}

func (h *history) publish() {
	like := posting{publisher: h.random.IntN(len(h.publishers))}
	for i := range 1 + h.random.IntN(60) {
		if i == 0 || h.random.IntN(4) == 0 {
			like.subject, like.priority, like.queued = pick(h, "a.x", "a.y", "b.x", "b.y"), pick(h, 1, 1, 5, 15), h.random.IntN(3) == 0
		}
		p, options := like, []client.PublishOption{persistent, client.Priority(like.priority)}
		if p.size = 8 + h.random.IntN(pick(h, 20, 500, 8000)); h.random.IntN(70) == 0 {
			p.size = 8 + h.random.IntN(300<<10)
		}
		if p.queued {
			options = append(options, queued)
		}
		h.mu.Lock()
		h.postings = append(h.postings, &p)
		h.mu.Unlock()
		confirmation, err := h.publishers[p.publisher].PublishAsync(h.ctx, p.subject, rig.Numbered(len(h.postings)-1, p.size), options...)
		rig.Check(h.t, err)
		h.mu.Lock()
		p.confirmation = confirmation
		h.mu.Unlock()
	}
}

func (h *history) awaitOutcomes() {
	for ; h.known < len(h.postings); h.known++ {
		err := h.postings[h.known].confirmation.Wait(h.ctx)
		if !errors.Is(err, client.ErrBusy) && (h.roomy || !errors.Is(err, client.ErrStoreFull)) {
			rig.Check(h.t, err)
		}
	}
}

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
			t.Logf("still owed: %s; courier: %+v", state, h.site.CourierGauges())
		}
	}()
	rig.Until(t, "nothing is owed", func() bool {
		durables, err := last.Durables(h.ctx)
		queues, other := last.Queues(h.ctx)
		rig.Check(t, errors.Join(err, other))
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
	rig.Settled(t, h.site.Broker)
	rig.Until(t, "the courier keeps nothing", func() bool { return h.site.CourierGauges() == courier.Gauges{} })
}
