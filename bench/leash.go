package bench

import (
	"context"
	"sync/atomic"
)

// A leash tells one publisher how far each subscriber has read its messages, and
// lets it wait for the slowest.
type leash struct {
	reached []atomic.Uint64 // by subscriber, who alone writes it
	awaited atomic.Uint64   // written by the publisher before it looks at reached
	slack   atomic.Bool     // set when a loss is reported
	wake    chan struct{}
}

func newLeash(subscribers int) *leash {
	return &leash{reached: make([]atomic.Uint64, subscribers), wake: make(chan struct{}, 1)}
}

// advance notes that a subscriber has got past the first count messages.
func (l *leash) advance(subscriber int, count uint64) {
	before := l.reached[subscriber].Swap(max(count, l.reached[subscriber].Load())) // subjects may overtake each other
	if awaited := l.awaited.Load(); before < awaited && awaited <= count {
		l.tug()
	}
}

// slacken ends one wait early. The message that the publisher is waiting on may
// be among those lost, and then only a later one can move the subscriber on.
func (l *leash) slacken() {
	l.slack.Store(true)
	l.tug()
}

func (l *leash) tug() {
	select {
	case l.wake <- struct{}{}:
	default:
	}
}

// wait blocks until every subscriber has got past the first count messages, or
// the leash is slackened. It returns how far the slowest has got.
func (l *leash) wait(ctx context.Context, count uint64) (uint64, error) {
	l.awaited.Store(count)
	for {
		if slowest := l.slowest(); slowest >= count || l.slack.Swap(false) {
			return slowest, nil
		}
		select {
		case <-l.wake:
		case <-ctx.Done():
			return 0, context.Cause(ctx)
		}
	}
}

func (l *leash) slowest() uint64 {
	slowest := l.reached[0].Load()
	for i := range l.reached {
		slowest = min(slowest, l.reached[i].Load())
	}
	return slowest
}
