package main

import (
	"context"
	"errors"
	"runtime"

	"github.com/gannetmq/gannet/bench"
)

// allocating counts what the broker's process allocates while messages are
// stored, delivered and acknowledged.
func allocating(ctx context.Context, l *lab, s *server) (figures, error) {
	return l.countAllocations(ctx, s, s.driver(), storedLoad(1, backlogSize))
}

// addAllocations counts in a run of its own. That has no churn, since a new subscription does allocate.
func (l *lab) addAllocations(ctx context.Context, s *server, driver bench.Driver, load bench.Scenario, scored figures) (figures, error) {
	load.Churn = 0
	counted, err := l.countAllocations(ctx, s, driver, load)
	scored[allocations] = counted[allocations]
	return scored, err
}

// addAllocationsOnce saves time, by counting in the first round only.
func (l *lab) addAllocationsOnce(ctx context.Context, s setup, scored figures) (figures, error) {
	if l.round > 0 {
		return scored, nil
	}
	return l.addAllocations(ctx, s.server, s.driver, s.load, scored)
}

// countAllocations restarts the server, and gives its figures for each published message.
func (l *lab) countAllocations(ctx context.Context, s *server, driver bench.Driver, load bench.Scenario) (figures, error) {
	var monitors []string
	for _, s := range []*server{s.far, s} { // in this order, a link connects at its first try
		if s != nil {
			monitor, err := s.restartMonitored(ctx)
			if err != nil {
				return nil, err
			}
			monitors = append(monitors, monitor)
		}
	}
	var bytes []uint64
	load.Warmup = l.duration // to fill the pools
	dismiss := s.callWatchers(ctx)
	result, mallocs, err := watch(ctx, l, driver, load, func() (uint64, error) {
		objects, size, err := allocated(ctx, monitors)
		bytes = append(bytes, size)
		return objects, err
	})
	if err = errors.Join(err, dismiss()); err != nil {
		return nil, err
	}
	messages := max(publishesPerSecond(result)*result.Seconds, 1)
	return figures{
		ackedRate:      result.DeliveriesPerSecond,
		allocations:    float64(mallocs) / messages,
		allocatedBytes: float64(bytes[1]-bytes[0]) / messages,
	}, nil
}

// allocated is the total of some brokers since they started.
func allocated(ctx context.Context, monitors []string) (objects, bytes uint64, err error) {
	for _, monitor := range monitors {
		var vars struct{ MemStats runtime.MemStats }
		if err := getJSON(ctx, monitor+varsPath, &vars); err != nil {
			return 0, 0, err
		}
		objects, bytes = objects+vars.MemStats.Mallocs, bytes+vars.MemStats.TotalAlloc
	}
	return objects, bytes, nil
}
