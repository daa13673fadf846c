package main

import (
	"context"
	"fmt"

	"github.com/gannetmq/gannet/bench"
)

const networkSection section = "Logins, TLS and UDP"

// noAllocations leaves room for what the broker's timers, and the counting itself, allocate.
var noAllocations = atMost(0.005)

func networkScenarios() []scenario {
	return []scenario{
		withLogin("net-login-1to1", "1→1, 128 B", oneToOneLoad()),
		withLogin("net-login-1to100", "1→100, 128 B", load(1, 100, 128)),
		withLogin("net-login-subjects", "1→3, 100,000 subjects, churn", manySubjectsLoad()),
		withTLS("net-tls-1to1", "1→1, 128 B", oneToOneLoad()),
		withTLS("net-tls-1to100", "1→100, 128 B", load(1, 100, 128)),
		{
			name: "net-udp", title: "UDP, 1→1, 128 B; NATS over TCP", section: networkSection, brokers: withNATSOnly,
			trial: overUDP(oneToOneLoad()),
			rows: []row{
				show(deliveries, atLeast(1).times(natsName)), show(percentLost, atMost(mostPercentLost)),
				show(deliveriesPerCPU), show(allocations, noAllocations),
			},
		},
	}
}

func withLogin(name, title string, load bench.Scenario) scenario {
	return scenario{
		name: name, title: "Login and rules, " + title, section: networkSection, brokers: []brokerName{gannetName},
		extraTime: trialTimeout, trial: guarded(load),
		rows: []row{show(deliveries), show(openRate), show(shareOfRate, atLeast(0.95)), show(sharePerCPU), show(allocations, noAllocations)},
	}
}

func withTLS(name, title string, load bench.Scenario) scenario {
	return scenario{
		name: name, title: "TLS, " + title, section: networkSection, brokers: withNATSOnly, trial: overTLS(load),
		rows: []row{show(deliveries, atLeast(2).times(natsName)), show(deliveriesPerCPU), show(allocations)},
	}
}

const mostPercentLost = 0.1

// overUDP begins flat out, and offers a fifth less than arrived for as long as too
// much is lost. NATS has no UDP, and gets the load over TCP.
func overUDP(load bench.Scenario) trial {
	const attempts = 8
	return func(ctx context.Context, l *lab, s *server) (figures, error) {
		if s.name != gannetName {
			return l.measure(ctx, s, s.driver(), load)
		}
		driver, paced := bench.Gannet{URL: "gannet+udp://" + s.address}, load
		for range attempts {
			result, cpu, err := watch(ctx, l, driver, paced, s.cpuTime)
			if err != nil {
				return nil, err
			}
			scored, err := score(result, cpu)
			if err != nil {
				return nil, err
			}
			if scored[percentLost] = 100 * float64(result.Lost) / float64(result.Published); scored[percentLost] < mostPercentLost {
				return l.addAllocations(ctx, s, driver, paced, scored)
			}
			paced.Rate = max(int(0.8*result.DeliveriesPerSecond), 1)
		}
		return nil, fmt.Errorf("%g%% or more was lost at each of %d rates", mostPercentLost, attempts)
	}
}
