package cluster

import (
	"context"
	"sync"
	"time"
)

// signal wakes all who wait for it. Its zero value is ready.
type signal struct {
	mu   sync.Mutex
	rung chan struct{}
}

// next returns a channel that the next ring closes.
func (s *signal) next() <-chan struct{} {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.rung == nil {
		s.rung = make(chan struct{})
	}
	return s.rung
}

func (s *signal) ring() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.rung != nil {
		close(s.rung)
		s.rung = nil
	}
}

// until tries a condition at once, after any news, and at least so often. It reports whether that has come true before ctx has ended.
func (s *signal) until(ctx context.Context, period time.Duration, condition func() bool) bool {
	for ticks := time.Tick(period); ; {
		news := s.next()
		if condition() {
			return true
		}
		select {
		case <-news:
		case <-ticks:
		case <-ctx.Done():
		}
		if ctx.Err() != nil {
			return false
		}
	}
}

// await is until for a condition of which there is always news.
func (s *signal) await(ctx context.Context, condition func() bool) bool {
	return s.until(ctx, 0, condition)
}

// repeat is until for work that ends only with ctx.
func (s *signal) repeat(ctx context.Context, period time.Duration, work func()) {
	s.until(ctx, period, func() bool {
		work()
		return false
	})
}
