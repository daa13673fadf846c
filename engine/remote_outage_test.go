package engine_test

import (
	"slices"
	"testing"
	"time"

	"github.com/gannetmq/gannet/client"
	"github.com/gannetmq/gannet/engine"
	"github.com/gannetmq/gannet/fuzz/rig"
)

func TestEachMessageCrossesOnceThoughBothBrokersStopUnderLoad(t *testing.T) {
	const batch = 500
	b := newBridge(t, engine.Config{}, engine.Config{})
	b.far.declare("d", "b")
	p, local := b.near.connect(), b.near.subscribe("a", client.Durable("d"))
	published := 0
	load := func() {
		storeAsync(t, p, "a", published, published+batch-5, 100)
		storeAsync(t, p, "a", published+batch-5, published+batch, 5000)
		published += batch
	}
	load()
	rig.Until(t, "some have crossed", func() bool { return b.far.durable("d").Owed > 0 })
	load()
	b.far.Stop()
	load()
	local.Await(published)
	load()
	b.near.restart()
	load()
	local.Await(published)
	b.far.Start()
	b.far.c = b.far.connect()
	load()
	wantAll(t, local, rig.Span(0, published))
	b.wantCrossed(rig.Span(0, published))
}

func TestATransientBrokerKeepsABacklogWhileTheFarOneIsAway(t *testing.T) {
	b := newBridge(t, engine.Config{Store: engine.StoreConfig{Transient: true}}, engine.Config{})
	local := b.near.subscribe("a")
	storeAsync(t, b.near.c, "a", 0, 1000, 100)
	b.far.Stop()
	b.near.store("a", 1000, 2000, 100)
	wantAll(t, local, rig.Span(0, 2000))
	b.far.Start()
	b.far.c = b.far.connect()
	b.wantCrossed(rig.Span(0, 2000))
}

func TestAMessageWhoseConfirmWasLostCrossesOnce(t *testing.T) {
	t.Parallel()
	for name, between := range map[string]func(*bridge){
		"reconnect":     func(*bridge) {},
		"near restarts": func(b *bridge) { b.near.restart() },
		"far restarts":  func(b *bridge) { b.far.restart() },
		"both restart":  (*bridge).restart,
		"set":           func(b *bridge) { rig.Check(b.t, errorOf(b.near.c.SetLink(b.near.ctx, b.route))) },
		"rewritten":     func(b *bridge) { b.near.turnOver(); b.restart() },
	} {
		t.Run(name, func(t *testing.T) {
			b := newBridge(t, engine.Config{Store: engine.StoreConfig{LimitBytes: smallStore / 2}}, engine.Config{})
			b.near.store("a", 0, 1, 8)
			b.wantCrossed([]int{0})
			watcher := b.far.subscribe("b")
			b.proxy.Deafen()
			for n, size := range []int{8, 8, 8, 8, 8, 8, 8, 8, 3100} { // all within the least credit, as no more comes
				b.near.store("a", n+1, n+2, size, client.Priority(1+n%3))
				watcher.Await(n + 1)
			}
			b.cut()
			between(b)
			b.near.store("a", 10, 11, 8)
			wantEqual(t, "the backlog", b.near.onlyLink().Owed, 10)
			b.mend()
			b.wantCrossed(rig.Span(0, 11))
		})
	}
}

func TestWhileALinkIsDownOnlyPersistentMessagesWait(t *testing.T) {
	b := newBridge(t, engine.Config{}, engine.Config{})
	local, in := b.near.subscribe("a"), b.far.subscribe("b")
	b.cut()
	b.near.emit(streamed, "a", 0, 5, 8)
	b.near.emit(streamed, "a", 5, 7, 10_000)
	b.near.store("a", 7, 10, 8, client.TTL(shortTTL))
	before := time.Now().Add(-time.Second)
	b.near.store("a", 10, 14, 8)
	rig.Until(t, "local delivery has gone on", func() bool { return slices.Contains(rig.Numbers(local.Await(0)), 13) })
	b.near.awaitLinkCounts(linkCounts{taken: 14, lost: 10, owed: 4})
	if oldest := b.near.onlyLink().Oldest; oldest.Before(before) {
		t.Errorf("the oldest is of %v", oldest)
	}
	if durables, err := b.near.c.Durables(b.near.ctx); err != nil || len(durables) > 0 {
		t.Errorf("the durables are %+v, %v", durables, err)
	}
	b.mend()
	wantAll(t, in, rig.Span(10, 14))
	b.near.awaitLinkCounts(linkCounts{taken: 14, lost: 10})
	if rig.Nodes(t) == 1 { // a partition goes on counting
		b.near.restart()
		b.near.awaitLinkCounts(linkCounts{})
	}
}

func TestALinkToABrokerThatIsAwayIsMadeAndKeepsTrying(t *testing.T) {
	b := newBridge(t, engine.Config{}, engine.Config{})
	rig.Check(t, b.near.c.RemoveLink(b.near.ctx, b.route))
	b.proxy.Cut()
	info, err := b.near.c.AddLink(b.near.ctx, b.route)
	if err != nil || info.State != client.LinkDown || info.Error == "" {
		t.Fatalf("got %+v, %v", info, err)
	}
	b.near.store("a", 0, 3, 8)
	b.mend()
	b.wantCrossed(rig.Span(0, 3))
}

func TestABacklogFillsTheStoreUntilItsLinkIsRemoved(t *testing.T) {
	b := newBridge(t, engine.Config{Store: engine.StoreConfig{LimitBytes: smallStore / 2}}, engine.Config{})
	s := b.near
	b.cut()
	store := func() error { return s.c.Publish(s.ctx, "a", make([]byte, 16_000), persistent) }
	count, err := 0, store()
	for ; err == nil && count < overfill; err = store() {
		count++
	}
	wantError(t, "at the limit", err, client.ErrStoreFull)
	s.restart()
	wantEqual(t, "the backlog", s.onlyLink().Owed, count)
	rig.Check(t, s.c.RemoveLink(s.ctx, b.route))
	rig.Until(t, "it stores again", func() bool { return s.c.Publish(s.ctx, "other", make([]byte, smallStore/8), persistent) == nil })
	s.turnOver()
	s.restart()
	wantEqual(t, "the old messages", len(s.history("a")), 0)
	b.proxy.Mend()
	s.addLink(b.route)
	s.store("a", count, count+1, 8)
	b.wantCrossed([]int{count})
}

func TestARemovedLinkClosesItsConnection(t *testing.T) {
	b := newBridge(t, engine.Config{}, engine.Config{})
	b.near.store("a", 0, 1, 8)
	b.wantCrossed([]int{0})
	rig.Check(t, b.near.c.RemoveLink(b.near.ctx, b.route))
	rig.Until(t, "only the test's clients are connected", func() bool {
		return rig.Stats(b.far.Broker).Connections == 1 && rig.Stats(b.near.Broker).Connections == 1
	})
}

func TestWhatIsEvictedFromABacklogIsCountedAsLost(t *testing.T) {
	const count = 100
	b := newBridge(t, engine.Config{Store: engine.StoreConfig{LimitBytes: smallStore / 2, Evict: true}}, engine.Config{})
	b.cut()
	for n := 0; n < count; n += 4 {
		b.near.store("a", n, n+4, 16_000)
	}
	b.mend()
	rig.Until(t, "the link has no backlog", func() bool { return b.near.onlyLink().Owed == 0 })
	lost := int(b.near.onlyLink().Lost)
	if b.wantCrossed(rig.Span(lost, count)); lost == 0 || lost == count {
		t.Errorf("%d are lost", lost)
	}
}
