package engine_test

import (
	"cmp"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/gannetmq/gannet/client"
	"github.com/gannetmq/gannet/codec"
	"github.com/gannetmq/gannet/engine"
	"github.com/gannetmq/gannet/fuzz/rig"
)

func TestADurableCanBeMadeChangedAndRemovedFromOutside(t *testing.T) {
	s := newSite(t, engine.StoreConfig{})
	s.declare("d", "a.*", "*.x")
	first := s.store("a.x", 0, 1, 8)[0] // it matches both filters
	s.store("b.x", 1, 2, 8)
	s.declare("d", "c")
	s.store("a.x", 9, 10, 8)
	s.store("c", 2, 3, 8)
	s.restart()

	info := s.durable("d")
	wantEqual(t, "its filters", info.Filters, []string{"c"})
	if info.Owed != 3 || info.Members != 0 || !info.Oldest.Equal(codec.IDTime(first)) {
		t.Errorf("got %+v", info)
	}
	wantAll(t, s.subscribe("c", client.Durable("d")), rig.Span(0, 3))

	s.store("c", 3, 4, 8)
	rig.Check(t, s.c.RemoveDurable(s.ctx, "d"))
	wantError(t, "removing it again", s.c.RemoveDurable(s.ctx, "d"), client.ErrNotFound)
	s.restart()
	wantAll(t, s.subscribe("c", client.Durable("d")), nil)
}

func TestLongListsComeWholeAndInOrder(t *testing.T) {
	s := newSite(t, engine.StoreConfig{Transient: true})
	var names []string
	for n := range 2500 {
		names = append(names, fmt.Sprint("n", n))
		s.declare(names[n], "a")
		storeAsync(t, s.c, names[n], 0, 1, 8, queued)
	}
	rig.Check(t, s.c.Flush(s.ctx))
	slices.Sort(names)
	durables, err := s.c.Durables(s.ctx)
	rig.Check(t, err)
	queues, err := s.c.Queues(s.ctx)
	rig.Check(t, err)
	if !slices.EqualFunc(durables, names, func(d client.DurableInfo, name string) bool { return d.Name == name }) ||
		!slices.EqualFunc(queues, names, func(q client.QueueInfo, name string) bool { return q.Subject == name && q.Owed == 1 }) {
		t.Errorf("%d durables and %d queues are not the %d names in order", len(durables), len(queues), len(names))
	}
}

func TestPurgeRemovesWhatMatches(t *testing.T) {
	s := newSite(t, engine.StoreConfig{})
	s.declare("d", "*.owed")
	for i, top := range []string{"a", "b"} {
		s.store(top+".owed", 10*i, 10*i+3, 8)
		s.store(top+".jobs", 10*i+3, 10*i+5, 8, queued)
		s.store(top+".old", 10*i+5, 10*i+6, 8)
	}
	purged, err := s.c.Purge(s.ctx, "a.>")
	rig.Check(t, err)
	wantEqual(t, "purged", purged, 6)
	s.store("a.owed", 16, 17, 8)
	s.restart()
	wantEqual(t, "dropped", s.durable("d").Dropped, 3)
	wantMessages(t, "the history", s.history(">"), rig.Span(10, 17))
	wantMessages(t, "the queues", s.peek(">"), []int{13, 14})
	wantAll(t, s.subscribe("*.owed", client.Durable("d")), []int{10, 11, 12, 16})
}

func TestAPurgeFreesAFullWindow(t *testing.T) {
	s := newSite(t, engine.StoreConfig{AckTimeout: time.Hour})
	in := s.subscribe("a", client.Durable("d"), client.ManualAck(), client.Prefetch(2))
	s.store("a", 0, 5, 8)
	held := in.Await(2)
	rig.Check(t, errorOf(s.c.Purge(s.ctx, "a")))
	s.store("a", 5, 6, 8)
	wantMessages(t, "after the purge", in.Await(3), []int{0, 1, 5})
	rig.Check(t, cmp.Or(held[0].Ack(), held[1].Refuse(0), in.Await(3)[2].Ack()))
	wantAll(t, in, []int{0, 1, 5})
	s.awaitOwed(0)
}

func TestNothingStoredCrossesNamespaces(t *testing.T) {
	s := newSite(t, engine.StoreConfig{})
	s.declare("d", "a")
	s.store("a", 0, 1, 8, client.Key("k"))
	s.store("jobs", 1, 2, 8, queued)
	s.restart()

	home := s.c
	s.c = rig.Connect(t, "gannet://"+s.Addr()+"/group/product")
	wantError(t, "removing", s.c.RemoveDurable(s.ctx, "d"), client.ErrNotFound)
	wantMessages(t, "the history and the queues", append(s.history(">"), s.peek(">")...), nil)
	wantEqual(t, "the queue", s.queue("jobs"), client.QueueInfo{})
	in := rig.Subscribe(t, s.c, ">", client.Durable("d"))
	s.store("a", 2, 3, 8, client.Key("k"))
	wantAll(t, in, []int{2})
	rig.Check(t, errorOf(s.c.Purge(s.ctx, ">")))

	s.c = home
	wantMessages(t, "at home", s.history(">"), []int{0, 1})
	wantEqual(t, "owed at home", s.durable("d").Owed, 1)
}

func TestABrokerWithoutAStoreSaysSo(t *testing.T) {
	b, err := engine.Start(rig.WithTransport(t, engine.Config{Listen: "127.0.0.1:0"}))
	rig.Check(t, err)
	t.Cleanup(func() { rig.Check(t, b.Close()) })
	c, ctx := rig.Connect(t, b.Addr()), rig.Context(t)
	in := rig.Subscribe(t, c, "a", client.Prefetch(1))
	for what, err := range map[string]error{
		"a message":       c.Publish(ctx, "a", nil, persistent),
		"a split message": c.Publish(ctx, "a", make([]byte, 100_000), persistent),
		"a durable":       errorOf(c.Subscribe(ctx, "a", ignore, client.Durable("d"))),
		"a replay":        errorOf(c.Subscribe(ctx, "a", ignore, client.FromStart())),
		"a list":          errorOf(c.Durables(ctx)),
	} {
		wantError(t, what, err, client.ErrUnsupported)
	}
	rig.Check(t, c.Publish(ctx, "a", rig.Numbered(0, 8), client.Confirm()))
	wantAll(t, in, []int{0})
}
