package engine_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/gannetmq/gannet/client"
	"github.com/gannetmq/gannet/codec"
	"github.com/gannetmq/gannet/engine"
	"github.com/gannetmq/gannet/fuzz/rig"
)

func TestAMessageWhoseConfirmWasLostIsStoredOnce(t *testing.T) {
	t.Parallel()
	for name, between := range map[string]func(*site){"reconnect": func(*site) {}, "restart": (*site).restart} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t, engine.StoreConfig{})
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
				if err := r.Wait(s.ctx); err != nil || r.ID() != ids[n] || r.Duplicate() {
					t.Errorf("message %d, stored as %d: ID %d, duplicate %v, error %v", n, ids[n], r.ID(), r.Duplicate(), err)
				}
			}
			rig.Check(t, p.Flush(s.ctx))
			wantMessages(t, "the history", s.history("a"), rig.Span(0, 12))
		})
	}
}

func TestAMessageWhoseAckWasLostIsHandledOnce(t *testing.T) {
	for _, restart := range []bool{false, true} {
		t.Run(fmt.Sprint("restart ", restart), func(t *testing.T) {
			eachKindOfWork(t, engine.StoreConfig{}, func(t *testing.T, s *site, w work) {
				proxy := rig.NewProxy(t, s.Addr())
				in := rig.Subscribe(t, rig.Connect(t, proxy.Addr()), "jobs", w.with(client.Prefetch(10))...)
				proxy.Mute()
				s.store("jobs", 0, 5, 8, w.option)
				in.Await(5)
				if proxy.Cut(); restart {
					s.restart()
				}
				s.store("jobs", 5, 8, 8, w.option)
				proxy.Mend()
				s.awaitDone()
				wantAll(t, in, rig.Span(0, 8))
			})
		})
	}
}

func TestAnotherProcessGetsAMessageWhoseAckWasLostAsRedelivered(t *testing.T) {
	s := newSite(t, engine.StoreConfig{})
	proxy := rig.NewProxy(t, s.Addr())
	first := rig.Subscribe(t, rig.Connect(t, proxy.Addr()), "a", client.Durable("d"))
	proxy.Mute()
	s.store("a", 0, 1, 8)
	first.Await(1)
	s.restart()
	proxy.Cut()
	wantDeliveries(t, wantAll(t, s.subscribe("a", client.Durable("d")), []int{0}), 2)
}

func TestEachMessageIsHandledOnceWhateverBreaks(t *testing.T) {
	const rounds, batch = 24, 200
	s := newSite(t, engine.StoreConfig{})
	proxy := rig.NewProxy(t, s.Addr())
	connect := func() *client.Conn { return rig.Connect(t, proxy.Addr()) }
	p := connect()
	durable, replay := rig.Subscribe(t, connect(), "a", client.Durable("d")), rig.Subscribe(t, connect(), "a", client.FromStart())
	worker := rig.Subscribe(t, connect(), "jobs", client.Concurrency(3))
	for round := range rounds {
		for n := round * batch; n < (round+1)*batch; n += 50 {
			size := []int{8, 100, 5000}[n/50%3]
			storeAsync(t, p, "a", n, n+50, size)
			storeAsync(t, p, "jobs", n, n+50, size, queued)
		}
		durable.Await(round*batch + 1)
		if round%6 == 5 {
			s.restart()
		}
		proxy.Cut()
		proxy.Mend()
	}
	rig.Check(t, p.Flush(s.ctx))
	s.awaitDone()
	wantAll(t, durable, rig.Span(0, rounds*batch))
	wantAll(t, replay, rig.Span(0, rounds*batch))
	wantShared(t, []*rig.Inbox{worker}, rounds*batch, 0)
}

func TestTheLibraryStoresAndForwards(t *testing.T) {
	s := newSite(t, engine.StoreConfig{})
	p, in := s.connect(), s.subscribe("a", client.Durable("d"))
	s.Stop()
	storeAsync(t, p, "a", 0, 100, 100)
	s.Start()
	rig.Check(t, p.Flush(s.ctx))
	wantAll(t, in, rig.Span(0, 100))
}

func TestAShutdownUnderLoadLosesAndRepeatsNothing(t *testing.T) {
	rig.Alone(t, "it shuts one down")
	const count = 20_000
	s := newSite(t, engine.StoreConfig{})
	in := s.subscribe("a", client.Durable("d"))
	p := s.connect()
	storeAsync(t, p, "a", 0, count, 100)
	in.Await(1)
	rig.Check(t, s.Shutdown(s.ctx))
	s.Start()
	rig.Check(t, p.Flush(s.ctx))
	wantAll(t, in, rig.Span(0, count))
}

// keyed publishes message n with a key, and returns the answer.
func (s *site) keyed(subject, key string, n int) *client.Confirmation {
	s.t.Helper()
	r := storeAsync(s.t, s.c, subject, n, n+1, 8, client.Key(key))[0]
	rig.Check(s.t, r.Wait(s.ctx))
	return r
}

func TestARepeatedKeyIsDiscarded(t *testing.T) {
	s := newSite(t, engine.StoreConfig{})
	together := storeAsync(t, s.c, "a", 0, 3, 8, client.Key("k"))
	if s.keyed("a", "other", 3).Duplicate() || s.keyed("b", "k", 4).Duplicate() || together[0].Duplicate() {
		t.Error("a new key is a duplicate")
	}
	s.restart()
	for _, r := range append(together[1:], s.keyed("a", "k", 5)) {
		if !r.Duplicate() || r.ID() != together[0].ID() {
			t.Errorf("duplicate %v, ID %d, want %d", r.Duplicate(), r.ID(), together[0].ID())
		}
	}
	history := s.history("*")
	wantMessages(t, "the history", history, []int{0, 3, 4})
	slices.SortFunc(history, func(a, b *client.Message) int { return rig.Number(a.Data) - rig.Number(b.Data) })
	wantEqual(t, "the keys", each(history, (*client.Message).Key), []string{"k", "other", "k"})
}

func TestAKeyCountsOnEachOfSeveralSubjects(t *testing.T) {
	s := newSite(t, engine.StoreConfig{})
	_, err := s.c.AddLink(s.ctx, client.Link{From: "in.*", To: "out.*"})
	rig.Check(t, err)
	send := func(n int, subjects ...string) bool {
		options := []client.PublishOption{client.Persistent(), client.Any(), client.Key("k")}
		for _, subject := range subjects[1:] {
			options = append(options, client.AlsoTo(subject))
		}
		c, err := s.c.PublishAsync(s.ctx, subjects[0], rig.Numbered(n, 8), options...)
		rig.Check(t, err)
		rig.Check(t, c.Wait(s.ctx))
		return c.Duplicate()
	}
	duplicates := []bool{send(0, "in.a"), send(1, "in.a", "in.b", "in.c"), send(2, "in.d", "in.c", "in.e"), send(3, "in.e", "in.b"), send(4, "in.c")}
	wantEqual(t, "duplicates", duplicates, []bool{false, false, false, true, true})
	for level, n := range map[string]int{"a": 0, "b": 1, "c": 1, "d": 2, "e": 2} {
		wantMessages(t, "on "+level, s.peek("in."+level), []int{n})
		wantMessages(t, "the copies of "+level, s.peek("out."+level), []int{n})
	}
}

func TestAKeyIsForgottenAfterItsWindow(t *testing.T) {
	const window = 300 * time.Millisecond
	s := newSite(t, engine.StoreConfig{KeyWindow: window})
	first := s.keyed("a", "k", 0)
	var second *client.Confirmation
	rig.Until(t, "it is stored again", func() bool {
		second = s.keyed("a", "k", 1)
		return !second.Duplicate()
	})
	if after := codec.IDTime(second.ID()).Sub(codec.IDTime(first.ID())); after < window {
		t.Errorf("that was after %v", after)
	}
}
