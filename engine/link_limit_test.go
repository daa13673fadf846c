package engine_test

import (
	"errors"
	"fmt"
	"testing"

	"github.com/gannetmq/gannet/client"
	"github.com/gannetmq/gannet/codec"
	"github.com/gannetmq/gannet/engine"
	"github.com/gannetmq/gannet/fuzz/rig"
)

// fanOut links "a" to some subjects under "b".
func (s *site) fanOut(links int) {
	s.t.Helper()
	for n := range links {
		s.addLink(client.Link{From: "a", To: fmt.Sprint("b.", n)})
	}
}

func TestAMessageWithTooManyLargeCopiesIsRefused(t *testing.T) {
	const links, size = 130, 2 << 20
	s := newSite(t, engine.StoreConfig{Transient: true})
	s.fanOut(links)
	wantError(t, "260 MiB of copies", s.c.Publish(s.ctx, "a", make([]byte, size), persistent), client.ErrTooLarge)
	s.store("a", 0, 1, 8)
	wantMessages(t, "what is stored", s.history(">"), make([]int, 1+links))
}

func TestALinkThatItsOwnerMayNotUseMakesNoMessageTooLarge(t *testing.T) {
	const links, size = 130, 2 << 20
	s := newSite(t, engine.StoreConfig{Transient: true})
	s.fanOut(links)
	s.letAnonymous(codec.AllowAll(), allow("a", "b.7"))
	s.store("a", 0, 1, size)
	wantEqual(t, "what is stored", each(s.history(">"), journey), []string{"a", "a to b.7"})
}

// The copies of the large message wait for the disk only until the small store refuses them, so it may take several tries to come in behind them.
func TestTheBrokerIsBusyForCopiesWhileTooManyWait(t *testing.T) {
	const links = 256
	s := newSite(t, engine.StoreConfig{Transient: true, LimitBytes: smallStore})
	s.fanOut(links)
	s.addLink(client.Link{From: "single", To: "copy"})
	rig.Until(t, "the broker is busy", func() bool {
		large := storeAsync(t, s.c, "a", 0, 1, 1<<20-100)[0]
		single, several := storeAsync(t, s.c, "single", 0, 1, 8)[0], storeAsync(t, s.c, "a", 0, 1, 8)[0]
		wantRefusal(t, large.Wait(s.ctx), client.ErrTooLarge, "store")
		rig.Check(t, single.Wait(s.ctx))
		return errors.Is(several.Wait(s.ctx), client.ErrBusy)
	})
	rig.Until(t, "it takes them again", func() bool { return s.c.Publish(s.ctx, "a", nil, persistent) == nil })
}

func TestAHeldCopyThatIsRefusedIsLostAndItsPublisherHearsNothing(t *testing.T) {
	s := newSite(t, engine.StoreConfig{Transient: true, LimitBytes: smallStore / 2})
	s.createTopics(client.Topic{Name: "b", Hold: true})
	s.addLink(client.Link{From: "a", To: "b"})
	s.declare("d", "full")
	s.fill("full")
	in, p := s.subscribe("a"), s.connect(client.OnError(func(err error) { t.Errorf("the publisher has heard: %v", err) }))
	publish(t, p, "a", 0, 3, 3000)
	publish(t, p, "a", 3, 4, 50_000)
	publish(t, p, "a", 4, 5, 3000, client.Confirm())
	s.awaitLinkCounts(linkCounts{taken: 5, lost: 5})
	rig.Check(t, p.Drain(s.ctx))
	wantAll(t, in, rig.Span(0, 5))
	wantEqual(t, "held", s.queue("b").Owed, 0)
}

func TestRemoteLinksDoNotUseUpTheConnections(t *testing.T) {
	rig.Alone(t, "the limit is for each node")
	rig.OwnTransport(t)
	t.Parallel()
	x := &crossing{t, startSite(t, engine.Config{MaxConnections: 2}), startSite(t, engine.Config{})}
	for _, to := range []string{"b", "c", "d"} {
		x.link("a", to, 0)
	}
	x.awaitUp()
	rig.Check(t, x.near.c.RemoveLink(x.near.ctx, x.ends("a", "d", 0)))
	rig.Until(t, "its connection has ended", func() bool { return rig.Stats(x.near.Broker).Connections == 3 })
	x.near.connect()
	wantError(t, "a third client", errorOf(rig.TryConnect(t, x.near.Addr())), client.ErrTooManyConnections)
}
