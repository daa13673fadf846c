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
		before, err := s.residentBytes()
		if err != nil {
			return nil, err
		}
		ctx, fail := context.WithCancelCause(ctx)
		defer fail(nil)
		events := bench.Events{Lost: func(uint64) {}, Failed: fail}
		for i := range subscribers {
			conn, err := s.driver().Connect(ctx, events)
			if err != nil {
				return nil, fmt.Errorf("subscriber %d: %w", i, err)
			}
			defer func() { _ = conn.Close() }() // the measuring is over by then
			if _, err := conn.Subscribe(fmt.Sprintf("idle.%d", i), func([]byte) {}); err != nil {
				return nil, fmt.Errorf("subscriber %d: %w", i, err)
			}
		}
		// Give brokers that hand back the buffers of idle connections time to do so.
		const settle = 3 * time.Second
		select {
		case <-time.After(settle):
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		}
		after, err := s.residentBytes()
		return figures{resident: after / 1e6, residentEach: (after - before) / float64(subscribers) / 1e3}, err
	}
}
