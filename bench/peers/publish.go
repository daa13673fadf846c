package main

import (
	"context"
	"time"

	"github.com/gannetmq/gannet/bench"
)

func storedLoad(publishers, size int) bench.Scenario {
	s := load(publishers, 1, size)
	s.Persistent = true
	return s
}

// publishing times publishers while a durable is registered and away. The durable
// then reads every message back, which is checked and not timed.
func publishing(load bench.Scenario) trial {
	load.Backlog = true
	return func(ctx context.Context, l *lab, s *server) (figures, error) {
		var disk figures
		if s.name == gannetName {
			var err error
			if disk, err = l.probeDisk(); err != nil {
				return nil, err
			}
		}
		result, cpu, err := watch(ctx, l, s.driver(), load, s.cpuTime)
		if err != nil {
			return nil, err
		}
		scored := figures{
			confirmedRate:  result.ConfirmedPerSecond,
			messagesPerCPU: perSecond(result.ConfirmedPerSecond*result.Seconds, cpu),
			latencyP50:     result.ConfirmLatency.P50,
			latencyP99:     result.ConfirmLatency.P99,
		}
		if disk != nil {
			if scored[diskBound] = boundOf(disk, load); s.clustered {
				scored[diskBound] /= copies
			}
			scored[shareOfBound] = result.ConfirmedPerSecond / scored[diskBound]
		}
		return scored, nil
	}
}

// boundOf is the most messages a second that a disk lets a broker confirm. It must
// take the payloads, and a publisher that waits gets one message into each fsync.
func boundOf(disk figures, load bench.Scenario) float64 {
	bound := disk[megabytes] * 1e6 / float64(load.Size)
	if load.Wait {
		bound = min(bound, float64(load.Publishers)/disk[fsyncTime]*1e6)
	}
	return bound
}

// perSecond allows for a CPU clock that lags by a tick.
func perSecond(count float64, cpu time.Duration) float64 {
	return count / max(cpu, time.Millisecond).Seconds()
}
