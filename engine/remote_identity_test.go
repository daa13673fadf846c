package engine_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/gannetmq/gannet/client"
	"github.com/gannetmq/gannet/engine"
	"github.com/gannetmq/gannet/fuzz/rig"
)

// runACopy has a copy of the near broker's data directory send the message 0, with higher numbers than the original will use.
func (b *bridge) runACopy(options ...client.PublishOption) {
	b.t.Helper()
	s, dir := b.near, filepath.Join(b.t.TempDir(), "copy")
	rig.Check(b.t, s.c.Close())
	s.Stop()
	rig.Check(b.t, os.CopyFS(dir, os.DirFS(s.Config.Store.Dir)))
	rig.Check(b.t, os.Chmod(dir, 0o700))
	s.Start()
	s.c = s.connect()
	s.awaitLinkState(client.LinkUp)

	clone := startSite(b.t, engine.Config{Store: engine.StoreConfig{Dir: dir}})
	clone.store("other", 0, 1000, 8)
	clone.store("a", 0, 1, 8, options...)
	clone.awaitLinkCounts(linkCounts{taken: 1})
	rig.Check(b.t, clone.c.Close())
	clone.Stop()
}

func TestALinkWhoseIdentityACopyHasUsedTakesAnother(t *testing.T) {
	rig.Alone(t, "it works on the data directory")
	b := newBridge(t, engine.Config{}, engine.Config{})
	b.runACopy()
	b.near.store("a", 1, 11, 8)
	b.wantCrossed(rig.Span(0, 11))

	// Under any other identity than the new one, these would be taken twice or not at all.
	in := b.far.subscribe("b")
	b.proxy.Deafen()
	b.near.store("a", 11, 13, 8)
	in.Await(2)
	b.cut()
	b.near.store("a", 13, 15, 8)
	b.near.restart()
	b.mend()
	b.wantCrossed(rig.Span(0, 15))
	rig.Check(t, errorOf(b.near.c.SetLink(b.near.ctx, b.route)))
	b.cut()
	b.near.store("a", 15, 17, 8)
	b.near.restart()
	b.mend()
	b.wantCrossed(rig.Span(0, 17))
}

func TestWhatIsOnItsWayWhenALinkTakesAnotherIdentityCrossesOnce(t *testing.T) {
	rig.Alone(t, "it works on the data directory")
	b := newBridge(t, engine.Config{}, engine.Config{})
	b.runACopy(client.Priority(9))
	b.cut()
	b.near.store("a", 1, 4, 8, client.Priority(9))
	b.near.store("a", 4, 7, 8, client.Priority(8)) // which the copy has not used
	b.proxy.Mend()
	b.near.awaitLinkCounts(linkCounts{taken: 6})
	wantInAnyOrder(t, b.far.subscribe("b", client.FromStart()), rig.Span(0, 7))
}
