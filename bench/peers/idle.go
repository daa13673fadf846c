package main

import (
	"context"
	"fmt"
	"time"

	"github.com/gannetmq/gannet/bench"
)

// idle measures the broker's memory while it holds connections that each have a
// subscription of their own and no traffic.
func idle(subscribers int) trial {
	return func(ctx context.Context, _ *lab, s *server) (figures, error) {
		// Give brokers that hand back the buffers of idle connections time to do so.
		const settle = 3 * time.Second
		before, after, err := aroundIdle(ctx, s.driver(), subscribers, settle, s.residentBytes)
		return figures{resident: after / 1e6, residentEach: (after - before) / float64(subscribers) / 1e3}, err
	}
}

// idleWithHeap adds Gannet's live heap, from a run of its own.
func idleWithHeap(subscribers int) trial {
	return func(ctx context.Context, l *lab, s *server) (figures, error) {
		scored, err := idle(subscribers)(ctx, l, s)
		if err == nil && s.name == gannetName {
			scored[heapEach], err = idleHeapKiB(ctx, s, subscribers)
		}
		return scored, err
	}
}

func idleHeapKiB(ctx context.Context, s *server, subscribers int) (each float64, err error) {
	monitor, err := s.restartMonitored(ctx)
	if err != nil {
		return 0, err
	}
	before, after, err := aroundIdle(ctx, s.driver(), subscribers, 0, func() (heap float64, err error) {
		err = getJSON(ctx, monitor+liveHeapPath, &heap)
		return heap, err
	})
	return (after - before) / float64(subscribers) / (1 << 10), err
}

// aroundIdle reads a gauge before the subscribers connect, and once they have settled.
func aroundIdle(ctx context.Context, driver bench.Driver, subscribers int, settle time.Duration, gauge func() (float64, error)) (before, after float64, err error) {
	if before, err = gauge(); err != nil {
		return 0, 0, err
	}
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	events := bench.Events{Lost: func(uint64) {}, Failed: fail}
	for i := range subscribers {
		conn, err := driver.Connect(ctx, events)
		if err != nil {
			return 0, 0, fmt.Errorf("subscriber %d: %w", i, err)
		}
		defer func() { _ = conn.Close() }() // the measuring is over by then
		if _, err := conn.Subscribe(fmt.Sprintf("idle.%d", i), func([]byte) {}); err != nil {
			return 0, 0, fmt.Errorf("subscriber %d: %w", i, err)
		}
	}
	select {
	case <-time.After(settle):
	case <-ctx.Done():
		return 0, 0, context.Cause(ctx)
	}
	after, err = gauge()
	return before, after, err
}
