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
	"github.com/gannetmq/gannet/fuzz/rig"
)

var (
	firstSeed = flag.Uint64("seed", 1, "the seed of the first random history")
	histories = flag.Uint64("histories", 3, "how many random histories there are")
	steps     = flag.Int("steps", 300, "how many steps a random history has")
)

// tightBudget is for two large messages.
const tightBudget = 640 << 10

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
	// roomy says that the store never has to clean up, and expires that some messages have a short TTL.
	roomy, expires bool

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
	h := &history{ctx: rig.Context(t), random: rand.New(rand.NewPCG(seed, 0)), roomy: seed%3 == 0, expires: seed%4 == 1}
	h.t, h.handled, h.fresh = t, map[debt][]*member{}, map[debt]bool{}
	config := engine.Config{
		Store:       engine.StoreConfig{LimitBytes: 6 << 20, AckTimeout: pick(h, 50*time.Millisecond, 300*time.Millisecond, time.Hour)},
		OutboxBytes: 64 << 10, MaxPayloadBytes: 320 << 10, BudgetBytes: pick(h, tightBudget, 64<<20), StallLimit: 20 * time.Millisecond,
	}
	if h.roomy {
		config.Store.LimitBytes = 1 << 30
	}
	if h.buries = seed%2 == 0; h.buries {
		config.Store.MaxDeliveries = pick(h, 1, 2)
	}
	h.site = rig.NewSite(t, config)
	h.network = rig.NewProxy(t, h.site.Addr())
	h.publishers = []*client.Conn{rig.Connect(t, h.network.Addr()), rig.Connect(t, h.network.Addr())}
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

func (h *history) step() {
	r, failures := pick(h, h.receivers...), pick(h, 0, 0, 0.05, 0.5)
	switch n := h.random.IntN(100); {
	case n < 40:
		h.publish()
	case n < 48:
		h.awaitOutcomes()
	case n < 50:
		r.ready()
		rig.Check(h.t, errorOf(r.Resend(h.ctx, ">")))
	case n < 60:
		r.join(pick(h, historyDurables...), failures)
	case n < 68:
		r.join(role{pattern: pick(h, "*.*", "a.*", "*.x", "b.y"), replay: n < 63}, failures)
	case n < 98:
		pick(h, r.pause, r.pause, r.recover, r.silence, r.cut, r.drain, r.drain, r.unsubscribe, r.replace)()
	case n < 99:
		h.network.Cut()
		h.network.Mend()
		h.noteResends()
	default:
		h.site.Restart()
		h.noteResends()
		for _, r := range h.receivers {
			r.noteBreak()
		}
	}
}

func (h *history) noteResends() {
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, p := range h.postings[h.known:] {
		p.retried = !h.roomy || h.site.Config.BudgetBytes == tightBudget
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
		if p.fleeting = h.expires && h.random.IntN(4) == 0; p.fleeting {
			options = append(options, client.TTL(pick(h, 5*time.Millisecond, 100*time.Millisecond)))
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
		if !errors.Is(err, client.ErrBusy) && !errors.Is(err, client.ErrExpired) && (h.roomy || !errors.Is(err, client.ErrStoreFull)) {
			rig.Check(h.t, err)
		}
	}
}
