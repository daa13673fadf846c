package engine_test

import (
	"slices"
	"testing"
	"time"

	"github.com/gannetmq/gannet/client"
	"github.com/gannetmq/gannet/engine"
	"github.com/gannetmq/gannet/fuzz/rig"
)

func TestAResendMakesNoSecondCopy(t *testing.T) {
	t.Parallel()
	for name, between := range map[string]func(*site){"reconnect": func(*site) {}, "restart": (*site).restart} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t, engine.StoreConfig{})
			s.addLink(client.Link{From: "a", To: "b"})
			proxy, watcher := rig.NewProxy(t, s.Addr()), s.subscribe("a", client.FromStart())
			p := rig.Connect(t, proxy.Addr())
			rig.Check(t, p.Flush(s.ctx)) // so that it has its credit
			proxy.Deafen()
			confirmations := slices.Concat(storeAsync(t, p, "a", 0, 10, 8), storeAsync(t, p, "a", 10, 11, 8, client.Key("k")), storeAsync(t, p, "a", 11, 12, 3100))
			ids := each(watcher.Await(12), (*client.Message).ID)
			proxy.Cut()
			between(s)
			proxy.Mend()
			for n, r := range confirmations {
				if err := r.Wait(s.ctx); err != nil || r.ID() != ids[n] {
					t.Errorf("message %d, stored as %d: ID %d, error %v", n, ids[n], r.ID(), err)
				}
			}
			wantMessages(t, "the copies", s.history("b"), rig.Span(0, 12))
		})
	}
}

func TestCopiesOutliveTheirOriginalsAndTheirLink(t *testing.T) {
	inEachForm(t, engine.Config{Store: engine.StoreConfig{LimitBytes: smallStore / 2}}, func(s *site) {
		l := client.Link{From: "from.*", To: "to.*"}
		s.addLink(l)
		s.declare("d", "to.owed")
		s.store("from.owed", 0, 3, 100)
		s.store("from.owed", 3, 4, 10_000)
		s.store("from.jobs", 0, 3, 100, queued)
		rig.Check(s.t, s.c.RemoveLink(s.ctx, l))
		rig.Check(s.t, errorOf(s.c.Purge(s.ctx, "from.*")))
		s.turnOver()
	}, func(s *site) {
		wantEqual(s.t, "the originals", len(s.history("from.*")), 0)
		owed, jobs := wantAll(s.t, s.subscribe("to.owed", client.Durable("d")), rig.Span(0, 4)), wantAll(s.t, s.subscribe("to.jobs"), rig.Span(0, 3))
		wantEqual(s.t, "the durable", each(owed, journey), slices.Repeat([]string{"from.owed to to.owed"}, 4))
		wantEqual(s.t, "the queue", each(jobs, journey), slices.Repeat([]string{"from.jobs to to.jobs"}, 3))
	})
}

// turnOver passes so much through the smallest store that all which it keeps is rewritten.
func (s *site) turnOver() {
	s.t.Helper()
	for range 40 {
		s.store("litter", 0, 4, 16_000)
	}
}

func TestAMessageIsStoredWithItsCopiesOrNotAtAll(t *testing.T) {
	inEachForm(t, engine.Config{Store: engine.StoreConfig{LimitBytes: smallStore}}, func(s *site) {
		s.declare("d", "*")
		s.addLink(client.Link{From: "a", To: "b"})
		s.addLink(client.Link{From: "a", To: "c"})
	}, func(s *site) {
		var stored []int
		for n, r := range storeAsync(s.t, s.c, "a", 0, smallStore/2/3000, 3000) {
			if err := r.Wait(s.ctx); err == nil {
				stored = append(stored, n)
			} else {
				wantError(s.t, "at the limit", err, client.ErrStoreFull)
			}
		}
		if len(stored) == 0 || 3*len(stored)*3000 > smallStore {
			s.t.Errorf("it took %d messages and their copies", len(stored))
		}
		for _, subject := range []string{"a", "b", "c"} {
			wantAll(s.t, s.subscribe(subject, client.FromStart()), stored)
		}
	})
}

func (s *site) declareTopics(topics ...client.Topic) {
	s.t.Helper()
	for _, topic := range topics {
		rig.Check(s.t, s.c.CreateTopic(s.ctx, topic))
	}
}

func TestTheTargetsTopicCountsForACopy(t *testing.T) {
	overEachLink(t, afterRestart, func(x *crossing) {
		x.link("from.*", "to.*", 0)
		x.far.declareTopics(client.Topic{Name: "to.brief", TTL: shortTTL}, client.Topic{Name: "to.held", Hold: true}, client.Topic{Name: "to.jobs", MaxDeliveries: 1})
	}, func(x *crossing) {
		x.far.handle("to.jobs", failing)
		x.near.store("from.brief", 0, 1, 8, queued)
		x.near.store("from.jobs", 0, 1, 8, queued)
		x.near.store("from.held", 0, 1, 8)
		x.near.emit(streamed, "from.held", 1, 2, 8)
		rig.Until(x.t, "two are held, one is dead and one has expired", func() bool {
			return x.far.queue("to.held").Owed == 2 && x.far.queue("to.jobs").DeadLetters == 1 && x.far.queue("to.brief").Owed == 0
		})
		owed := []int{x.near.queue("from.brief").Owed, x.near.queue("from.jobs").Owed, x.near.queue("from.held").Owed}
		wantEqual(x.t, "what waits at the sources", owed, []int{1, 1, 0})
	})
}

func TestTheSourcesTTLAppliesToACopyThatHasNoOther(t *testing.T) {
	inEachForm(t, engine.Config{}, func(s *site) {
		s.declareTopics(client.Topic{Name: "a", TTL: shortTTL}, client.Topic{Name: "lasting", TTL: time.Hour})
		s.addLink(client.Link{From: "a", To: "lasting"})
		s.addLink(client.Link{From: "a", To: "plain"})
	}, func(s *site) {
		s.store("a", 0, 1, 8, queued)
		s.awaitEmpty("a")
		s.awaitEmpty("plain")
		wantAll(s.t, s.subscribe("lasting"), []int{0})
	})
}

func TestTheTargetsTopicCompressesOnlyAtAnotherBroker(t *testing.T) {
	const size = 100_000
	overEachLink(t, afterRestart, func(x *crossing) {
		aToB(x)
		x.far.declareTopics(client.Topic{Name: "b", Compression: client.S2})
	}, func(x *crossing) {
		proxy := rig.NewProxy(x.t, x.far.Addr())
		in := rig.Subscribe(x.t, rig.Connect(x.t, proxy.Addr()), "b")
		inEachMode(x.t, func(mode client.PublishOption) {
			count, before := in.Len(), proxy.Relayed()
			rig.Check(x.t, x.near.c.Publish(x.near.ctx, "a", make([]byte, size), mode))
			wantEqual(x.t, "the payload", in.Await(count + 1)[count].Data, make([]byte, size))
			if sent := proxy.Relayed() - before; (sent > size/2) != x.local() {
				x.t.Errorf("the subscriber was sent %d bytes", sent)
			}
		})
	})
}
