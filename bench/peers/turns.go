package main

import (
	"context"
	"errors"

	"github.com/gannetmq/gannet/bench"
)

// A setup is a load, and where it goes.
type setup struct {
	server *server
	driver bench.Driver
	load   bench.Scenario
}

// paired gives a trial a second server of the same broker, for the same core. It has not been started.
func paired(use func(ctx context.Context, l *lab, first, second *server) (figures, error)) trial {
	return func(ctx context.Context, l *lab, first *server) (_ figures, err error) {
		second, err := l.newServer(first.name)
		if err != nil {
			return nil, err
		}
		defer func() { err = errors.Join(err, second.remove()) }()
		return use(ctx, l, first, second)
	}
}

// inTurns measures each setup once in each pass, and returns their medians. The
// passes go in the order AB BA BA AB, which cancels a drift.
func (l *lab) inTurns(ctx context.Context, passes int, setups ...setup) ([]figures, error) {
	windows := make([][]figures, len(setups))
	for pass := range passes {
		for turn := range setups {
			if pass%4 == 1 || pass%4 == 2 {
				turn = len(setups) - 1 - turn
			}
			s := setups[turn]
			scored, err := l.measure(ctx, s.server, s.driver, s.load)
			if err != nil {
				return nil, err
			}
			windows[turn] = append(windows[turn], scored)
		}
	}
	scored := make([]figures, len(setups))
	for i := range setups {
		scored[i] = medians(windows[i])
	}
	return scored, nil
}

// inShortTurns has windows of half the length, so that more of them fit into the time.
func (l *lab) inShortTurns(ctx context.Context, passes int, setups ...setup) ([]figures, error) {
	short := *l
	short.duration /= 2
	return short.inTurns(ctx, passes, setups...)
}

// beside adds the baseline's rate under another name, and how f compares with the baseline.
func (f figures) beside(baseline figures, rate, as metric) figures {
	f[as], f[shareOfRate] = baseline[rate], f[rate]/baseline[rate]
	f[sharePerCPU] = baseline[cpuPerPublish] / f[cpuPerPublish]
	return f
}

// measureAndCount is for a setup that is compared with a peer's, and so takes its turn by itself.
func (l *lab) measureAndCount(ctx context.Context, s setup) (figures, error) {
	scored, err := l.measure(ctx, s.server, s.driver, s.load)
	if err != nil {
		return nil, err
	}
	return l.addAllocationsOnce(ctx, s, scored)
}
