package engine_test

import (
	"cmp"
	"flag"
	"testing"

	"go.uber.org/goleak"

	"github.com/gannetmq/gannet/client"
	"github.com/gannetmq/gannet/fuzz/rig"
)

func TestMain(m *testing.M) {
	// The parallel tests spend much of their time on timers and fsyncs, so they need not have a core each.
	if err := flag.Set("test.parallel", "6"); err != nil {
		panic(err)
	}
	// gnet starts a goroutine pool when it is imported.
	goleak.VerifyTestMain(m, goleak.IgnoreCurrent())
}

// publish sends the Numbered messages from first up to end, and flushes.
func publish(t *testing.T, c *client.Conn, subject string, first, end, size int, options ...client.PublishOption) {
	t.Helper()
	ctx := rig.Context(t)
	for n := first; n < end; n++ {
		rig.Check(t, c.Publish(ctx, subject, rig.Numbered(n, size), options...))
	}
	flush(t, c)
}

// flush waits until what a client has published is with the node of each subscriber.
func flush(t *testing.T, c *client.Conn) {
	t.Helper()
	ctx := rig.Context(t)
	rig.Check(t, c.Flush(ctx))
	for node := range rig.NodesOf(t) {
		node.AwaitNodes(ctx)
	}
}

// stuck subscribes on a connection of its own, with a handler that blocks on
// the first message.
func stuck(t *testing.T, url, pattern string, options ...client.ConnectOption) *rig.Inbox {
	t.Helper()
	in := rig.Subscribe(t, rig.Connect(t, url, options...), pattern)
	in.Pause()
	return in
}

// on returns the numbers of the messages on a subject.
func on(subject string, messages []*client.Message) (numbers []int) {
	for _, m := range messages {
		if m.Subject() == subject {
			numbers = append(numbers, rig.Number(m.Data))
		}
	}
	return numbers
}

func wantNumbers(t *testing.T, what string, got, want []int) {
	t.Helper()
	for i := range min(len(got), len(want)) {
		if got[i] != want[i] {
			t.Fatalf("%s: message %d is number %d, want %d", what, i, got[i], want[i])
		}
	}
	if len(got) != len(want) {
		t.Fatalf("%s: got %d messages, want %d", what, len(got), len(want))
	}
}

// publishAside is publish on another goroutine, for a publisher that may be paced.
func publishAside(t *testing.T, c *client.Conn, subject string, count, size int, options ...client.PublishOption) chan error {
	ctx, done := rig.Context(t), make(chan error, 1)
	go func() {
		var err error
		for n := 0; n < count && err == nil; n++ {
			err = c.Publish(ctx, subject, rig.Numbered(n, size), options...)
		}
		done <- cmp.Or(err, c.Flush(ctx))
	}()
	return done
}
