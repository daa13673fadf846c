//go:build system

package faults

import (
	"slices"
	"testing"
	"time"

	"github.com/gannetmq/gannet/client"
	"github.com/gannetmq/gannet/engine"
	"github.com/gannetmq/gannet/fuzz/rig"
)

func TestUrgentMessagesOvertakeALargeOneOnASlowLink(t *testing.T) {
	t.Parallel()
	t.Run("to the broker", func(t *testing.T) {
		t.Parallel()
		broker := rig.Broker(t, engine.Config{})
		checkOvertaking(t, broker, connectSlowly(t, broker), connect(t, broker.Addr()))
	})
	t.Run("from the broker", func(t *testing.T) {
		t.Parallel()
		broker := rig.Broker(t, engine.Config{})
		checkOvertaking(t, broker, connect(t, broker.Addr()), connectSlowly(t, broker))
	})
}

// connectSlowly connects at 1 MB/s, with a keepalive that runs out six times
// over while 20 MB pass.
func connectSlowly(t *testing.T, broker *engine.Broker) *client.Conn {
	t.Helper()
	link := rig.NewProxy(t, broker.Addr())
	link.Throttle(1_000_000)
	return connect(t, link.Addr(), client.Keepalive(time.Second))
}

// checkOvertaking sends each urgent message only when the last has arrived. How
// many get in ahead of the large one thus tells how many bytes each waited behind.
func checkOvertaking(t *testing.T, broker *engine.Broker, publisher, subscriber *client.Conn) {
	const (
		large, urgent = 20_000_000, 16
		leastAhead    = 40 // half a megabyte each, where a socket's buffers hold several
	)
	ctx, inbox := t.Context(), rig.Subscribe(t, subscriber, "link")
	rig.Check(t, publisher.Publish(ctx, "link", rig.Numbered(0, large)))

	sent, largeAt := 0, -1
	for tick := time.Tick(50 * time.Millisecond); largeAt < 0; <-tick {
		rig.Check(t, publisher.Publish(ctx, "link", rig.Numbered(sent, urgent), client.Priority(15)))
		sent++
		rig.Until(t, "the urgent message has come", func() bool { return inbox.Len() >= sent || subscriber.Err() != nil })
		rig.Check(t, subscriber.Err())
		if inbox.Lost() > 0 || sent > 2000 {
			t.Fatalf("no large message after %d urgent ones, and %d lost", sent, inbox.Lost())
		}
		largeAt = slices.IndexFunc(inbox.Await(sent), func(m *client.Message) bool { return m.Priority() == 1 })
	}
	rig.Check(t, publisher.Flush(rig.Context(t)))

	messages := inbox.All()
	checkComplete(t, intact(t, messages[largeAt:largeAt+1], large), 1)
	checkComplete(t, intact(t, slices.Delete(messages, largeAt, largeAt+1), urgent), sent)
	rig.Settled(t, broker)
	t.Logf("%d urgent messages overtook", largeAt)
	if largeAt < leastAhead {
		t.Fatalf("want at least %d", leastAhead)
	}
}
