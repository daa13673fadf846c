package engine_test

import (
	"testing"

	"github.com/gannetmq/gannet/client"
	"github.com/gannetmq/gannet/codec"
	"github.com/gannetmq/gannet/engine"
	"github.com/gannetmq/gannet/fuzz/rig"
)

func TestABacklogWaitsWhileTheFarStoreIsFull(t *testing.T) {
	const count = 210
	t.Parallel()
	for name, between := range map[string]func(*bridge){"at once": func(*bridge) {}, "after a restart": (*bridge).restart} {
		t.Run(name, func(t *testing.T) {
			b := newBridge(t, engine.Config{}, engine.Config{Store: engine.StoreConfig{LimitBytes: smallStore / 2}})
			b.far.declare("d", "b")
			for n := range count { // of which the small ones must not slip in between
				storeAsync(t, b.near.c, "a", n, n+1, []int{8, 3000, 20_000}[n%3])
			}
			rig.Check(t, b.near.c.Flush(b.near.ctx))
			b.near.awaitLinkState(client.LinkRefused)
			between(b)
			if info := b.near.awaitLinkState(client.LinkRefused); info.Owed == 0 || info.Lost != 0 {
				t.Errorf("got %+v", info)
			}
			live := b.far.subscribe("b")
			b.near.emit(streamed, "a", count, count+1, 8)
			rig.Until(t, "a non-persistent message crosses", func() bool {
				return find(live.Await(0), func(m *client.Message) bool { return !m.Persistent() }) != nil
			})
			live.All()

			in := b.far.subscribe("b", client.Durable("d"))
			rig.Until(t, "the link has no backlog", func() bool { return b.near.onlyLink().Owed == 0 })
			wantAll(t, in, rig.Span(0, count))
			wantEqual(t, "lost", b.near.awaitLinkState(client.LinkUp).Lost, 0)
		})
	}
}

func TestAMessageThatTheFarBrokerCanNeverTakeIsLostAndCounted(t *testing.T) {
	b := newBridge(t, engine.Config{}, engine.Config{MaxPayloadBytes: 1000})
	var counts linkCounts
	inEachMode(t, func(mode client.PublishOption) {
		in := b.far.subscribe("b")
		for n, size := range []int{1000, 1001, 50_000, 8} { // one at a time, as a refused batch counts once
			b.near.emit(mode, "a", n, n+1, size)
			if counts.taken++; size > 1000 {
				counts.lost++
			}
			b.near.awaitLinkCounts(counts)
		}
		wantAll(t, in, []int{0, 3})
	})
	b.near.awaitLinkState(client.LinkUp)
	b.near.awaitLog("too large")
}

func TestTheFarBrokersRulesCountAsTheyChange(t *testing.T) {
	overRemoteLinks(t, afterRestart, func(x *crossing) { x.link("a.*", "b.*", 0) }, func(x *crossing) {
		all, counts := codec.AllowAll(), linkCounts{}
		x.far.letAnonymous(all, client.Rules{Allow: []string{"b.*"}, Deny: []string{"b.locked"}})
		inEachMode(x.t, func(mode client.PublishOption) {
			in := x.far.subscribe("b.*")
			for n, size := range []int{8, 8, 10_000} { // one at a time, as a refused batch counts once
				x.near.emit(mode, "a.locked", n, n+1, size)
				counts.taken++
				counts.lost++
				x.near.awaitLinkCounts(counts)
			}
			x.near.emit(mode, "a.open", 3, 4, 8)
			counts.taken++
			wantAll(x.t, in, []int{3})
		})
		x.near.awaitLinkCounts(linkCounts{taken: 8, lost: 6})
		x.near.awaitLog("b.locked")

		x.far.letAnonymous(all, all)
		in := x.far.subscribe("b.*")
		x.near.store("a.open", 4, 5, 8)
		x.near.awaitLinkCounts(linkCounts{taken: 9, lost: 6}) // whose confirm came after the new rules
		x.near.store("a.locked", 5, 6, 8)
		wantAll(x.t, in, []int{4, 5})
	})
}

func TestAForbiddenLinkTakesNothingNewAndKeepsItsBacklog(t *testing.T) {
	b := newBridge(t, engine.Config{}, engine.Config{})
	all := codec.AllowAll()
	b.cut()
	b.near.store("a", 0, 3, 8)
	b.near.letAnonymous(allow("other"), all)
	b.near.awaitLinkState(client.LinkForbidden)
	b.near.store("a", 3, 6, 8)
	b.near.letAnonymous(all, all)
	b.near.store("a", 6, 9, 8)
	b.mend()
	b.wantCrossed([]int{0, 1, 2, 6, 7, 8})
}

func TestAMessageLargerThanTheFarStoreHoldsUpNoOther(t *testing.T) {
	b := newBridge(t, engine.Config{}, engine.Config{Store: engine.StoreConfig{LimitBytes: smallStore / 2}})
	b.near.store("a", 0, 1, smallStore)
	b.near.store("a", 1, 2, 8)
	b.near.awaitLinkCounts(linkCounts{taken: 2, lost: 1})
	b.wantCrossed([]int{1})
}

func TestABacklogWaitsWhileTheFarBrokerAllowsNoneOfTheTarget(t *testing.T) {
	b := newBridge(t, engine.Config{}, engine.Config{})
	all := codec.AllowAll()
	b.far.letAnonymous(all, allow("other"))
	b.near.awaitLinkState(client.LinkDown)
	b.near.store("a", 0, 3, 8)
	b.far.letAnonymous(all, all)
	b.wantCrossed(rig.Span(0, 3))
}

func TestAMessageLargerThanTheFarUsersQuotaHoldsUpNoOther(t *testing.T) {
	x, far := newGuardedCrossing(t)
	far.set(func(u *client.User) { u.Limits.StoredBytes = 100_000 })
	x.near.addLink(client.Link{From: "a", To: "b", Remote: far.url("u", relaySecret+":1@/", "")})
	x.near.store("a", 0, 1, 200_000)
	x.near.store("a", 1, 6, 8)
	x.near.awaitLinkCounts(linkCounts{taken: 6, lost: 1})
	wantAll(t, rig.Subscribe(t, far.root, "b", client.FromStart()), rig.Span(1, 6))
}

func TestSmallMessagesDoNotOvertakeOneThatTheFarStoreRefuses(t *testing.T) {
	b := newBridge(t, engine.Config{}, engine.Config{Store: engine.StoreConfig{LimitBytes: smallStore / 2}})
	b.far.declare("d", "b")
	b.cut()
	b.near.store("a", 0, 2, smallStore/4)
	b.near.store("a", 2, 6, 8)
	b.proxy.Mend()
	b.near.awaitLinkState(client.LinkRefused)
	in := b.far.subscribe("b", client.Durable("d"))
	b.near.awaitLinkCounts(linkCounts{taken: 6})
	wantAll(t, in, rig.Span(0, 6))
}
