package engine_test

import (
	"slices"
	"testing"

	"github.com/gannetmq/gannet/client"
	"github.com/gannetmq/gannet/codec"
	"github.com/gannetmq/gannet/engine"
	"github.com/gannetmq/gannet/fuzz/rig"
)

func TestATailWatchesAndTakesNothing(t *testing.T) {
	g := newGuarded(t, engine.Config{Loops: 3})
	rig.Check(t, g.root.CreateTopic(g.ctx, client.Topic{Name: "held", Hold: true}))
	tail, worker := rig.Subscribe(t, g.as("root"), ">", client.Tail()), rig.Subscribe(t, g.as("root"), "any")
	g.send([]string{"plain"}, 0)
	g.send(slices.Repeat([]string{"any"}, 4), 0, client.Any())
	g.send([]string{"stored", "held"}, 0, persistent)
	g.send([]string{"queued"}, 0, persistent, client.Any())

	wantEqual(t, "what it sees", slices.Sorted(slices.Values(mapped(tail.Await(8), (*client.Message).Subject))), []string{"any", "any", "any", "any", "held", "plain", "queued", "stored"})
	worker.Await(4)
	queues, err := g.root.Queues(g.ctx)
	rig.Check(t, err)
	wantEqual(t, "what waits", mapped(queues, func(q client.QueueInfo) int { return q.Owed }), []int{1, 1})
	wantError(t, "a request", errorOf(g.root.Request(g.ctx, "plain", nil)), client.ErrNoListener)
}

func TestATailGetsOnlyWhatItsUserMayRead(t *testing.T) {
	g := newGuarded(t, engine.Config{})
	tail := rig.Subscribe(t, g.add(client.User{Name: "u", Read: client.Rules{Allow: []string{">"}, Deny: []string{"secret"}}}), ">", client.Tail())
	for _, options := range [][]client.PublishOption{nil, {client.Any()}, {persistent}, {persistent, client.Any()}} {
		g.send([]string{"secret", "open"}, 0, options...)
	}
	wantEqual(t, "what it sees", mapped(tail.Await(4), (*client.Message).Subject), slices.Repeat([]string{"open"}, 4))
}

func TestATailGetsASampleAndIsToldOfTheRest(t *testing.T) {
	for name, c := range map[string]struct {
		loops   int
		options []client.PublishOption
	}{"streamed": {1, nil}, "from another loop": {3, nil}, "persistent": {1, []client.PublishOption{persistent}}} {
		t.Run(name, func(t *testing.T) {
			const burst = 20_000
			g, options := newGuarded(t, engine.Config{Loops: c.loops}), c.options
			inbox := rig.NewInbox(t)
			tail, err := g.as("root").Subscribe(g.ctx, "a", inbox.Handle, client.Tail())
			rig.Check(t, err)
			g.send(slices.Repeat([]string{"a"}, burst), 0, options...)
			sent := burst
			rig.Until(t, "all are seen or told of", func() bool {
				if inbox.Len()+int(tail.Lost()) >= burst {
					return true
				}
				g.send([]string{"a"}, 0, options...)
				sent++
				return false
			})
			if seen := inbox.Len(); seen > burst/4 || seen+int(tail.Lost()) > sent {
				t.Errorf("of %d it has seen %d, and was told of %d", sent, seen, tail.Lost())
			}
			wantEqual(t, "the broker's drops", rig.Stats(g.Broker).Dropped, 0)
		})
	}
}

func TestAStalledTailHoldsLittleAndPacesNobody(t *testing.T) {
	t.Parallel()
	b := rig.Broker(t, engine.Config{OutboxBytes: smallOutbox, StallLimit: rig.Patience})
	rig.Subscribe(t, rig.Connect(t, b.Addr()), "a", client.Tail()).Pause()
	publish(t, rig.Connect(t, b.Addr()), "a", 0, 3000, 10_000)
	if s := rig.Stats(b); s.Paced > 0 || s.Dropped > 0 || s.Waiting == 0 || s.OutboxBytes > smallOutbox/4 {
		t.Errorf("got %+v", s)
	}
}

func TestWhatATailLeavesUnreadIsNoDrop(t *testing.T) {
	rig.Alone(t, "a node closes only its own connections")
	t.Parallel()
	b := rig.Broker(t, engine.Config{OutboxBytes: smallOutbox, StallLimit: rig.Patience})
	watcher := rig.Connect(t, b.Addr(), client.NoReconnect())
	rig.Subscribe(t, watcher, "a", client.Tail()).Pause()
	operator := rig.Connect(t, b.Addr())
	publish(t, operator, "a", 0, 300, 10_000)
	rig.Check(t, operator.Disconnect(rig.Context(t), watcher.ID()))
	rig.Until(t, "its outbox is dropped", func() bool { return rig.Stats(b).Dropped > 0 })
	wantEqual(t, "the drops", b.Status().Drops, codec.Drops{})
}
