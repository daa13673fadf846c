package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/gannetmq/gannet/bench"
)

// watch runs a load, and returns how much a gauge rose over the measured window.
func watch[T time.Duration | uint64](ctx context.Context, l *lab, driver bench.Driver, load bench.Scenario, gauge func() (T, error)) (bench.Result, T, error) {
	load.Duration = l.duration
	if !load.OneInFlight && !load.Backlog && !load.Requests {
		load.Ahead = cmp.Or(l.ahead, load.Ahead)
	}
	var gaugeErr error
	readings := map[bench.Phase]T{}
	result, err := bench.Run(ctx, driver, load, func(p bench.Progress) {
		if _, begun := readings[p.Phase]; !begun && p.Phase != bench.WarmingUp && gaugeErr == nil {
			readings[p.Phase], gaugeErr = gauge()
		}
	})
	return result, readings[bench.Draining] - readings[bench.Measuring], cmp.Or(err, gaugeErr)
}

// measure runs a load through driver, and times the server over the same window.
func (l *lab) measure(ctx context.Context, s *server, driver bench.Driver, load bench.Scenario) (figures, error) {
	dismiss := s.callWatchers(ctx)
	result, cpu, err := watch(ctx, l, driver, load, s.cpuTime)
	if err = errors.Join(err, dismiss()); err != nil {
		return nil, err
	}
	if result.Lost > 0 {
		return nil, fmt.Errorf("%d of %d deliveries were dropped", result.Lost, result.Lost+result.Delivered)
	}
	return score(result, cpu)
}

func score(result bench.Result, cpu time.Duration) (figures, error) {
	if result.DeliveriesPerSecond == 0 || cpu <= 0 {
		return nil, errors.New("nothing was delivered in the measured window")
	}
	return figures{
		deliveries:       result.DeliveriesPerSecond / 1e6,
		deliveriesPerCPU: result.DeliveriesPerSecond * result.Seconds / cpu.Seconds() / 1e6,
		publishRate:      publishesPerSecond(result) / 1e6,
		cpuPerPublish:    float64(cpu.Nanoseconds()) / max(publishesPerSecond(result)*result.Seconds, 1),
		replyRate:        result.DeliveriesPerSecond,
		repliesPerCPU:    result.DeliveriesPerSecond * result.Seconds / cpu.Seconds(),
		megabytes:        result.BytesPerSecond / 1e6,
		churnRate:        result.ChurnPerSecond,
		latencyP50:       result.Latency.P50,
		latencyP99:       result.Latency.P99,
		latenessP99:      result.Lateness.P99,
	}, nil
}

func publishesPerSecond(result bench.Result) float64 {
	return cmp.Or(result.ConfirmedPerSecond, result.DeliveriesPerSecond/float64(result.Scenario.Subscribers))
}

func stream(load bench.Scenario) trial {
	return func(ctx context.Context, l *lab, s *server) (figures, error) {
		return l.measure(ctx, s, s.driver(), load)
	}
}

// onChannel gives a peer, which has no channels, the same load on a subject.
func onChannel(load bench.Scenario) trial {
	return func(ctx context.Context, l *lab, s *server) (figures, error) {
		if s.name != gannetName {
			return l.measure(ctx, s, s.driver(), load)
		}
		return l.measure(ctx, s, bench.Gannet{URL: s.address, Channel: true}, load)
	}
}

// atHalfOfNATS finds how fast NATS carries the load, once, and then offers every
// broker half of that.
func atHalfOfNATS(load bench.Scenario) trial {
	return func(ctx context.Context, l *lab, s *server) (figures, error) {
		if load.Rate == 0 {
			flatOut := scenario{name: "maximum", trial: stream(load), rows: []row{show(deliveries)}}
			maximum := l.contest(ctx, flatOut, []brokerName{natsName})
			if err := maximum.failures[natsName]; err != nil {
				return nil, fmt.Errorf("find NATS's maximum rate: %w", err)
			}
			load.Rate = int(maximum.scores[natsName][deliveries] * 1e6 / 2)
		}
		return l.measure(ctx, s, s.driver(), load)
	}
}

// distant puts both clients a round trip away from the broker. A message then
// takes that long to arrive, so the load must be allowed much further ahead.
func distant(load bench.Scenario, roundTrip time.Duration) trial {
	const aheadBytes = 32 << 20
	load.Ahead, load.Warmup = aheadBytes/load.Size, 1500*time.Millisecond
	return func(ctx context.Context, l *lab, s *server) (figures, error) {
		proxy, err := startProxy(ctx, s.address, roundTrip)
		if err != nil {
			return nil, err
		}
		defer proxy.stop()
		return l.measure(ctx, s, brokers[s.name].driver(proxy.address()), load)
	}
}

func jam(load bench.Scenario) trial {
	return func(ctx context.Context, _ *lab, s *server) (figures, error) {
		result, err := bench.Run(ctx, s.driver(), load, nil)
		if err != nil {
			return nil, err
		}
		scored := figures{
			urgentLost:     float64(result.Jam.UrgentLost),
			urgentP50:      result.Latency.P50 / 1e3,
			urgentP99:      result.Latency.P99 / 1e3,
			readerRate:     result.BytesPerSecond / 1e6,
			dropped:        float64(result.Lost),
			unreported:     float64(result.Unreported()),
			disconnections: 0,
		}
		if result.Jam.Disconnected {
			scored[disconnections] = 1
		}
		return scored, nil
	}
}
