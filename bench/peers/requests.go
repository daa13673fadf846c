package main

import (
	"context"

	"github.com/gannetmq/gannet/bench"
)

const requestSection section = "Requests and replies"

func requestScenarios() []scenario {
	twice := atLeast(2).times(natsName)
	one := requesting("fed-request-1", "One requester, 128 B", requestLoad(1, 128, false))
	one.rows = []row{
		show(replyRate, atLeast(1).times(natsName)), show(repliesPerCPU),
		show(latencyP50), show(latencyP99, atMost(1).times(natsName)), show(allocations),
	}
	loops := requesting("fed-request-loops", "64 connections, 128 B, 4 loops on one core", requestLoad(64, 128, false))
	loops.loops = 4
	return []scenario{
		requesting("fed-request-sharing", "64 requesters on one connection, 128 B", requestLoad(64, 128, true), twice),
		requesting("fed-request-64", "64 requesters, a connection each, 128 B", requestLoad(64, 128, false), twice),
		one,
		requesting("fed-request-64KiB", "64 requesters on one connection, 64 KiB", requestLoad(64, 64<<10, true)),
		loops,
	}
}

func requestLoad(requesters, size int, oneConnection bool) bench.Scenario {
	s := load(requesters, 1, size)
	s.Requests, s.OneConnection = true, oneConnection
	return s
}

func requesting(name, title string, load bench.Scenario, targets ...target) scenario {
	return scenario{
		name: name, title: title, section: requestSection, brokers: withNATSOnly,
		trial: func(ctx context.Context, l *lab, s *server) (figures, error) {
			return l.measureAndCount(ctx, setup{s, s.driver(), load})
		},
		rows: []row{show(replyRate, targets...), show(repliesPerCPU), show(latencyP99), show(allocations)},
	}
}
