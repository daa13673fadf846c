//go:build !race

// The race detector makes sync.Pool forget things, and adds allocations of its own.

package engine_test

import (
	"fmt"
	"runtime"
	"runtime/debug"
	"sync/atomic"
	"testing"
	"time"

	"github.com/gannetmq/gannet/client"
	"github.com/gannetmq/gannet/codec"
	"github.com/gannetmq/gannet/engine"
	"github.com/gannetmq/gannet/fuzz/rig"
)

const million = 1_000_000

// traffic is a steady load: a publisher, the broker and a subscriber in this process.
type traffic struct {
	size     int
	subjects []string
	options  []client.PublishOption
	// jammed adds a receiver that reads nothing, and one that is too slow.
	jammed bool
	// ruled gives the clients rules, which cut into the subscription.
	ruled bool
	// ordered makes that subscription an ordered one.
	ordered bool
}

// round is a million messages, or as many large ones as make the same 128 MB.
func (load traffic) round() int { return million * 128 / max(load.size, 128) }

// mallocsPerRound returns the fewest allocations in the whole process that a
// round caused, once that is under goal. A short one comes first, to fill the pools.
func (load traffic) mallocsPerRound(t *testing.T, loops int, goal uint64) uint64 {
	b, ctx := rig.Broker(t, engine.Config{Loops: loops, OutboxBytes: smallOutbox}), t.Context()
	if load.ruled {
		rules := client.Rules{Allow: []string{"md.>", "fx.*"}, Deny: []string{"md.secret.>", "*.internal"}}
		rig.Check(t, b.Accounts().SetUser(ctx, client.User{Name: codec.Anonymous, Read: rules, Write: rules}, ""))
	}
	var received atomic.Int64
	subscribe := func(handler client.Handler, options ...client.SubscribeOption) *client.Subscription {
		s, err := rig.Connect(t, b.Addr()).Subscribe(ctx, ">", handler, options...)
		rig.Check(t, err)
		return s
	}
	var terms []client.SubscribeOption
	if load.ordered {
		terms = append(terms, client.Ordered())
	}
	s := subscribe(func(m *client.Message) error {
		if len(m.Data) == load.size && m.Subject() != "" {
			received.Add(1)
		}
		return nil
	}, terms...)
	if load.jammed {
		rig.Greet(t, b.Addr()).Subscribe(1, ">")
		subscribe(func(m *client.Message) error {
			if m.ID()%1000 == 0 {
				time.Sleep(time.Millisecond)
			}
			return nil
		})
	}
	p, payload := rig.Connect(t, b.Addr()), make([]byte, load.size)

	var published int64
	stream := func(count int) {
		for n := range count {
			rig.Check(t, p.Publish(ctx, load.subjects[n%len(load.subjects)], payload, load.options...))
		}
		published += int64(count)
		rig.Until(t, "all have come or are lost", func() bool { return received.Load()+int64(s.Lost()) == published })
	}

	stream(load.round() / 10)
	fewest := uint64(million)
	for round := 1; round <= 30 && fewest >= goal; round++ {
		fewest = min(fewest, mallocsDuring(func() { stream(load.round()) }))
	}
	if stats := rig.Stats(b); load.jammed && stats.Dropped < uint64(load.round()/2) {
		t.Fatalf("there was no jam: %+v", stats)
	}
	return fewest
}

func TestTheSteadyStateDoesNotAllocate(t *testing.T) {
	rig.Alone(t, "it counts the process's allocations")
	rig.OwnTransport(t)
	one, several := []string{"md.AAPL"}, []string{"md.AAPL", "md.MSFT", "fx.EURUSD"}
	qos0 := []client.PublishOption{client.QoS(0)}
	for name, load := range map[string]traffic{
		"plain":        {size: 128, subjects: one},
		"options":      {size: 128, subjects: several, options: []client.PublishOption{client.Priority(9), client.TTL(time.Hour), client.Header("k", "v"), client.ReplyTo("r")}},
		"any":          {size: 128, subjects: several, options: []client.PublishOption{client.Any()}},
		"rules":        {size: 128, subjects: several, ruled: true},
		"ordered":      {size: 128, subjects: several, options: []client.PublishOption{client.Cost(1)}, ordered: true},
		"compressed":   {size: 128, subjects: one, options: []client.PublishOption{client.Compress(client.S2)}},
		"split":        {size: 3100, subjects: one},
		"jammed":       {size: 128, subjects: several, options: qos0, jammed: true},
		"jammed split": {size: 3100, subjects: one, options: qos0, jammed: true},
	} {
		for loopsName, loops := range map[string]int{"one loop": 1, "several loops": 3} {
			t.Run(name+"/"+loopsName, func(t *testing.T) {
				mallocs := load.mallocsPerRound(t, loops, 100)
				t.Logf("%d allocations for %d messages", mallocs, load.round())
				if mallocs >= 100 {
					t.Error("want under 100")
				}
			})
		}
	}
}

// crypto/tls allocates once for each read from its socket.
func TestNoTransportAllocatesForEachMessage(t *testing.T) {
	rig.Alone(t, "it counts the process's allocations")
	goal := map[string]uint64{rig.TCP: 1000, rig.UDP: 1000, rig.TLS: 30_000}[rig.Transport(t)]
	mallocs := traffic{size: 128, subjects: []string{"md.AAPL"}}.mallocsPerRound(t, 3, goal)
	if t.Logf("%d allocations for a million messages", mallocs); mallocs >= goal {
		t.Errorf("want under %d", goal)
	}
}

func liveHeap() int {
	debug.FreeOSMemory()
	debug.FreeOSMemory() // pools take two collections to empty
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return int(stats.HeapAlloc)
}

func TestAnIdleSubscriberIsSmall(t *testing.T) {
	rig.Alone(t, "it counts the process's allocations")
	rig.OwnTransport(t)
	const count = 2000
	b := rig.Broker(t, engine.Config{})
	var subscribers []*rig.Raw
	for n := range count {
		raw := rig.Greet(t, b.Addr())
		raw.Subscribe(1, fmt.Sprintf("devices.%d.commands", n))
		subscribers = append(subscribers, raw)
	}
	// Stopping the broker gives back its part of the heap, and not the clients'.
	with := liveHeap()
	rig.Check(t, b.Close())
	each := (with - liveHeap()) / count
	t.Logf("%d bytes of live heap each", each)
	if each > 2150 || each < 100 {
		t.Error("want up to 2.1 KiB, and a figure that can be true")
	}
	runtime.KeepAlive(subscribers)
}
