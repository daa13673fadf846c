package rig

import (
	"fmt"
	"slices"
	"sync"
	"testing"

	"github.com/gannetmq/gannet/client"
)

// Inbox is a subscription that keeps its messages, and can stop reading.
type Inbox struct {
	*client.Subscription
	t testing.TB

	mu       sync.Mutex
	resumed  *sync.Cond
	paused   bool
	messages []*client.Message
}

// NewInbox returns an Inbox whose Handle the caller subscribes.
func NewInbox(t testing.TB) *Inbox {
	in := &Inbox{t: t}
	in.resumed = sync.NewCond(&in.mu)
	t.Cleanup(in.Resume)
	return in
}

// Subscribe returns an Inbox for a pattern.
func Subscribe(t testing.TB, c *client.Conn, pattern string, options ...client.SubscribeOption) *Inbox {
	t.Helper()
	in := NewInbox(t)
	var err error
	in.Subscription, err = c.Subscribe(Context(t), pattern, in.Handle, options...)
	Check(t, err)
	return in
}

// Handle is the Inbox's handler.
func (in *Inbox) Handle(m *client.Message) error {
	in.mu.Lock()
	defer in.mu.Unlock()
	in.messages = append(in.messages, m.Clone())
	for in.paused {
		in.resumed.Wait()
	}
	return nil
}

// Pause makes the handler block once it has kept the next message.
func (in *Inbox) Pause() { in.setPaused(true) }

// Resume undoes Pause.
func (in *Inbox) Resume() { in.setPaused(false) }

func (in *Inbox) setPaused(paused bool) {
	in.mu.Lock()
	defer in.mu.Unlock()
	in.paused = paused
	in.resumed.Broadcast()
}

// Len returns the number of messages so far.
func (in *Inbox) Len() int {
	in.mu.Lock()
	defer in.mu.Unlock()
	return len(in.messages)
}

// Await returns the messages so far, once there are at least n. Each that comes renews its Patience.
func (in *Inbox) Await(n int) []*client.Message {
	in.t.Helper()
	for had := in.Len(); had < n; had = in.Len() {
		Until(in.t, fmt.Sprintf("%d messages have come, not %d", n, had), func() bool { return in.Len() > had })
	}
	in.mu.Lock()
	defer in.mu.Unlock()
	return slices.Clone(in.messages)
}

// All resumes, drains the subscription, and returns all that it got.
func (in *Inbox) All() []*client.Message {
	in.t.Helper()
	in.Resume()
	Check(in.t, in.Drain(Context(in.t)))
	return in.Await(0)
}

// Numbers returns the number of each Numbered message.
func Numbers(messages []*client.Message) (numbers []int) {
	for _, m := range messages {
		numbers = append(numbers, Number(m.Data))
	}
	return numbers
}

// Span returns the numbers from first up to, and without, end.
func Span(first, end int) (numbers []int) {
	for n := first; n < end; n++ {
		numbers = append(numbers, n)
	}
	return numbers
}
