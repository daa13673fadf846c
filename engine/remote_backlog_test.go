package engine_test

import (
	"testing"

	"github.com/gannetmq/gannet/client"
	"github.com/gannetmq/gannet/engine"
	"github.com/gannetmq/gannet/fuzz/rig"
)

func TestABacklogIsPurgedWithItsSourceInItsNamespace(t *testing.T) {
	t.Parallel()
	for name, purge := range map[string]func(s *site, subject string) error{
		"purge":        func(s *site, subject string) error { return errorOf(s.c.Purge(s.ctx, subject)) },
		"topic delete": func(s *site, subject string) error { return s.c.DeleteTopic(s.ctx, subject, true) },
	} {
		t.Run(name, func(t *testing.T) {
			b := newBridge(t, engine.Config{}, engine.Config{})
			s := b.near
			s.createTopics(client.Topic{Name: "a"}, client.Topic{Name: "b"})
			elsewhere := rig.Connect(t, "gannet://"+s.Addr()+"/elsewhere")
			rig.Check(t, errorOf(elsewhere.AddLink(s.ctx, client.Link{From: "a", To: "c", Remote: b.route.Remote})))
			b.cut()
			s.store("a", 0, 3, 8)
			rig.Check(t, elsewhere.Publish(s.ctx, "a", rig.Numbered(7, 8), persistent))

			rig.Check(t, purge(s, "b"))
			wantEqual(t, "the backlog without the target", s.onlyLink().Owed, 3)
			rig.Check(t, purge(s, "a"))
			wantEqual(t, "the backlog without the source", s.onlyLink().Owed, 0)
			rig.Check(t, elsewhere.Close())
			s.restart()
			s.store("a", 3, 4, 8)
			in := b.far.subscribe("c")
			b.mend()
			b.wantCrossed([]int{3})
			in.Await(1)
			wantAll(t, in, []int{7})
		})
	}
}

func TestATopicIsNotDeletedWhileALinkIsOwedItsMessages(t *testing.T) {
	b := newBridge(t, engine.Config{}, engine.Config{})
	s := b.near
	s.createTopics(client.Topic{Name: "a"}, client.Topic{Name: "b"})
	b.cut()
	s.store("a", 0, 3, 8)
	wantError(t, "deleting the source", s.c.DeleteTopic(s.ctx, "a", false), client.ErrInUse)
	rig.Check(t, s.c.DeleteTopic(s.ctx, "b", false))
	b.mend()
	b.wantCrossed(rig.Span(0, 3))
	rig.Check(t, s.c.DeleteTopic(s.ctx, "a", false))
}

func TestABacklogIsEvictedByItsSourcesTopic(t *testing.T) {
	const count, size = 8, 16_000
	b := newBridge(t, engine.Config{Store: engine.StoreConfig{LimitBytes: smallStore / 2, Evict: true}}, engine.Config{})
	s := b.near
	s.createTopics(client.Topic{Name: "a", Eviction: client.EvictionHigh}, client.Topic{Name: "b", Eviction: client.EvictionLow})
	b.cut()
	s.store("a", 0, count, size) // by age they would go first
	for n := 0; s.queue("normal").Owed == n; n += 4 {
		s.store("normal", n, n+4, size, queued)
	}
	s.awaitLinkCounts(linkCounts{taken: count, owed: count})
	b.mend()
	b.wantCrossed(rig.Span(0, count))
}
