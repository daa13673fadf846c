package bench_test

import (
	"bytes"
	"context"
	"sync"
	"time"

	"github.com/gannetmq/gannet/bench"
)

// A fakeBroker holds what is published until Send, like a driver that batches,
// and then hands it to every subscription, whatever the pattern. Its fault sees
// each message on the way, and may do anything with it.
type fakeBroker struct {
	fault func(nth int, payload []byte, to *fakeSubscription)
	// transit is how long a Send takes. It lets the clock of a synctest bubble,
	// which stands still while any goroutine runs, move under a flat-out load.
	transit time.Duration

	mu            sync.Mutex
	subscriptions map[*fakeSubscription]bool
	subjects      map[string]bool
	patterns      []string
	forwarded     int
	largestBatch  int
}

type fakeSubscription struct {
	bench.Events
	deliver func([]byte)
}

func (b *fakeBroker) Connect(_ context.Context, events bench.Events) (bench.Conn, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.subscriptions == nil {
		b.subscriptions, b.subjects = map[*fakeSubscription]bool{}, map[string]bool{}
	}
	return &fakeConn{broker: b, events: events}, nil
}

type fakeConn struct {
	broker   *fakeBroker
	events   bench.Events
	subjects []string
	batch    [][]byte
}

func (c *fakeConn) Publisher(subjects []string, _ bench.Class) bench.PublishFunc {
	return func(subject int, payload []byte) error {
		c.subjects, c.batch = append(c.subjects, subjects[subject]), append(c.batch, bytes.Clone(payload))
		return nil
	}
}

func (c *fakeConn) Send() error {
	b := c.broker
	time.Sleep(b.transit)
	b.mu.Lock()
	defer b.mu.Unlock()
	b.largestBatch = max(b.largestBatch, len(c.batch))
	for i, payload := range c.batch {
		b.subjects[c.subjects[i]] = true
		for subscription := range b.subscriptions {
			if b.fault == nil {
				subscription.deliver(payload)
			} else {
				b.fault(b.forwarded, payload, subscription)
			}
		}
		b.forwarded++
	}
	c.subjects, c.batch = nil, nil
	return nil
}

func (c *fakeConn) Subscribe(pattern string, handler func([]byte)) (func() error, error) {
	b, subscription := c.broker, &fakeSubscription{c.events, handler}
	b.mu.Lock()
	defer b.mu.Unlock()
	b.subscriptions[subscription] = true
	b.patterns = append(b.patterns, pattern)
	return func() error {
		b.mu.Lock()
		defer b.mu.Unlock()
		delete(b.subscriptions, subscription)
		return nil
	}, nil
}

func (c *fakeConn) Close() error { return nil }
