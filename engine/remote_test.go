package engine_test

import (
	"slices"
	"testing"

	"github.com/gannetmq/gannet/client"
	"github.com/gannetmq/gannet/engine"
	"github.com/gannetmq/gannet/fuzz/rig"
)

// bridge is a link from "a" to "b" at another broker, over a network that the test controls.
type bridge struct {
	crossing
	proxy *rig.Proxy
	route client.Link
}

func newBridge(t *testing.T, near, far engine.Config) *bridge {
	t.Helper()
	rig.OwnTransport(t)
	t.Parallel()
	b := &bridge{crossing: crossing{t: t, far: startSite(t, far)}}
	b.proxy = rig.NewProxy(t, b.far.Addr())
	b.near, b.route = startSite(t, near), client.Link{From: "a", To: "b", Remote: "gannet://" + b.proxy.Addr()}
	b.near.addLink(b.route)
	return b
}

func (b *bridge) cut() {
	b.t.Helper()
	b.proxy.Cut()
	b.near.awaitLinkState(client.LinkDown)
}

func (b *bridge) mend() {
	b.t.Helper()
	b.proxy.Mend()
	b.near.awaitLinkState(client.LinkUp)
}

// wantCrossed checks what the far broker has stored, once the link has no backlog.
func (x *crossing) wantCrossed(want []int) {
	x.t.Helper()
	rig.Until(x.t, "the link has no backlog", func() bool { return x.near.onlyLink().Owed == 0 })
	wantMessages(x.t, "the far broker", x.far.history("b"), want)
}

func TestBrokersThatLinkTheSameSubjectToEachOtherDoNotLoop(t *testing.T) {
	overRemoteLinks(t, forms, func(x *crossing) {
		x.link("a", "a", 0)
		x.reversed().link("a", "a", 0)
		(&crossing{x.t, x.far, x.far}).link("a", "second.hop", 0)
	}, func(x *crossing) {
		inEachMode(x.t, func(mode client.PublishOption) {
			near, far := x.near.subscribe(">"), x.far.subscribe(">")
			x.near.emit(mode, "a", 0, 1, 8)
			far.Await(1)
			x.far.emit(mode, "a", 1, 2, 8)
			wantJourneys(x.t, near, "a", "a to a")
			wantJourneys(x.t, far, "a to a", "a", "a to second.hop")
		})
		x.near.awaitLinkCounts(linkCounts{taken: 2})
	})
}

func TestALocalCopyDoesNotCrossToAnotherBroker(t *testing.T) {
	overRemoteLinks(t, afterRestart, func(x *crossing) {
		x.near.addLink(client.Link{From: "first", To: "a"})
		aToB(x)
	}, func(x *crossing) {
		inEachMode(x.t, func(mode client.PublishOption) {
			in := x.far.subscribe("b")
			x.near.emit(mode, "first", 0, 1, 8)
			x.near.emit(mode, "a", 1, 2, 8)
			wantAll(x.t, in, []int{1})
		})
	})
}

func TestALinkLeadsToTheNamespaceOfItsURL(t *testing.T) {
	overRemoteLinks(t, afterRestart, func(x *crossing) {
		x.near.addLink(client.Link{From: "a", To: "b", Remote: "gannet://" + x.far.Addr() + "/acme/feed"})
		x.near.addLink(client.Link{From: "a", To: "b", Remote: "gannet://" + x.far.Addr() + "/acme/other"})
	}, func(x *crossing) {
		inEachMode(x.t, func(mode client.PublishOption) {
			feed := rig.Subscribe(x.t, rig.Connect(x.t, "gannet://"+x.far.Addr()+"/acme/feed"), "b")
			other := rig.Subscribe(x.t, rig.Connect(x.t, "gannet://"+x.far.Addr()+"/acme/other"), "b")
			outside := x.far.subscribe("b")
			x.near.emit(mode, "a", 0, 3, 8)
			wantAll(x.t, feed, rig.Span(0, 3))
			wantAll(x.t, other, rig.Span(0, 3))
			wantAll(x.t, outside, nil)
		})
	})
}

// The far broker and its client speak plain TCP in every run.
func TestALinkCarriesWhatComesOverAnyTransport(t *testing.T) {
	t.Parallel()
	far, err := engine.Start(engine.Config{Listen: "127.0.0.1:0", Loops: 1, Store: engine.StoreConfig{Transient: true}})
	rig.Check(t, err)
	t.Cleanup(func() { rig.Check(t, far.Close()) })
	c, err := client.Connect(rig.Context(t), far.Addr())
	rig.Check(t, err)
	t.Cleanup(func() { rig.Check(t, c.Close()) })
	near := startSite(t, engine.Config{})
	near.addLink(client.Link{From: "a", To: "b", Remote: "gannet://" + far.Addr()})
	inEachMode(t, func(mode client.PublishOption) {
		in := rig.Subscribe(t, c, "b")
		near.emit(mode, "a", 0, 20, 100)
		near.emit(mode, "a", 20, 25, 20_000)
		wantAll(t, in, rig.Span(0, 25))
	})
}

func TestTheFarBrokerTellsApartLinksThatLookAlike(t *testing.T) {
	rig.Alone(t, "it works on the data directory")
	rig.OwnTransport(t)
	far := newSite(t, engine.StoreConfig{})
	transient := engine.Config{Store: engine.StoreConfig{Transient: true}}
	one, another := &crossing{t, startSite(t, transient), far}, &crossing{t, startSite(t, transient), far}
	for n, x := range []*crossing{one, another, one} {
		x.near.restart() // which forgets all
		aToB(x)
		x.near.store("a", 3*n, 3*n+3, 8)
		x.wantCrossed(rig.Span(0, 3*n+3))
	}
}

func TestABacklogCrossesHighestPriorityFirst(t *testing.T) {
	const each = 100
	b := newBridge(t, engine.Config{}, engine.Config{})
	b.cut()
	for n, priority := range []int{2, 15, 1, 9, 2, 15} {
		b.near.store("a", n*each, (n+1)*each, 100, client.Priority(priority))
	}
	b.near.restart()
	b.mend()
	var want []int
	for _, n := range []int{1, 5, 3, 0, 4, 2} {
		want = slices.Concat(want, rig.Span(n*each, (n+1)*each))
	}
	b.wantCrossed(want)
}

func TestAShutdownLetsWhatWaitsCross(t *testing.T) {
	const count = 1000
	b := newBridge(t, engine.Config{}, engine.Config{})
	in := b.far.subscribe("b")
	b.proxy.Throttle(4 << 20)
	b.near.emit(streamed, "a", 0, count, 1000)
	rig.Check(t, b.near.Shutdown(b.near.ctx))
	wantAll(t, in, rig.Span(0, count))
}
