package main

import (
	"context"
	"slices"
	"time"

	"github.com/gannetmq/gannet/bench"
)

// A scenario is one comparison: a trial to run on each broker, and what to show.
type scenario struct {
	name      string // for --only
	title     string
	section   section
	brokers   []brokerName // nil means all that stream
	loops     int          // Gannet's, unless 0
	mqtt      *mqttSetup   // nil for each broker's own protocol
	charted   bool
	once      bool          // one round is enough, or all that there is time for
	extraTime time.Duration // added to the time that a trial may take
	trial     trial
	rows      []row
}

func (s scenario) admits(name brokerName) bool {
	if s.brokers == nil {
		return name != jetStreamName && name != syncedName
	}
	return slices.Contains(s.brokers, name)
}

// A trial measures a freshly started broker once.
type trial func(ctx context.Context, l *lab, s *server) (figures, error)

// A row is a line of the results.
type row struct {
	metric  metric
	targets []target
}

func show(m metric, targets ...target) row { return row{m, targets} }

// A section is a table of the results.
type section string

const (
	throughputSection section = "Throughput"
	variantsSection   section = "Other shapes of load"
	latencySection    section = "Latency"
	jamSection        section = "A jammed reader"
	otherSection      section = "Distance, memory and the command line"
)

// withNATSOnly is for scenarios that vary Gannet's side alone, or in which other
// clients would measure their own round trips.
var withNATSOnly = []brokerName{gannetName, natsName}

func scenarios() []scenario {
	return slices.Concat(
		streamingScenarios(), storedScenarios(), networkScenarios(), requestScenarios(), linkScenarios(), topicScenarios(),
		mqttScenarios(), officeScenarios(), clusterScenarios(),
	)
}

// oneToOneLoad has a bound with which NATS is about a fifth faster than with the
// default. In the other scenarios the default is close to its best, as --ahead shows.
func oneToOneLoad() bench.Scenario {
	s := load(1, 1, 128)
	s.Ahead = 4096
	return s
}

func manySubjectsLoad() bench.Scenario {
	s := load(1, 3, 128)
	s.Subjects, s.Churn = 100_000, 1_000
	return s
}

func streamingScenarios() []scenario {
	oneToOne := oneToOneLoad()
	oneInFlight := load(1, 1, 128)
	oneInFlight.OneInFlight = true

	return []scenario{
		small("1to1-16B", "1→1, 16 B", load(1, 1, 16)),
		small("1to1-128B", "1→1, 128 B", oneToOne),
		small("1to10", "1→10, 128 B", load(1, 10, 128)),
		small("1to100", "1→100, 128 B", load(1, 100, 128)),
		small("8to1", "8→1, 128 B", load(8, 1, 128)),
		{
			name: "subjects", title: "1→3, 100,000 subjects, churn", section: throughputSection, charted: true,
			trial: stream(manySubjectsLoad()),
			rows:  []row{show(deliveries, atLeast(3).times(natsName)), show(deliveriesPerCPU), show(churnRate)},
		},
		large("3KiB", "1→1, 3 KiB", 3<<10),
		large("64KiB", "1→1, 64 KiB", 64<<10),
		large("1MiB", "1→1, 1 MiB", 1<<20),
		{
			name: "channel", title: "1→1, 16 B, on a channel", section: variantsSection, brokers: withNATSOnly,
			trial: onChannel(load(1, 1, 16)),
			rows:  []row{show(deliveries), show(deliveriesPerCPU)},
		},
		variant("4000B", "1→1, 4,000 B: just over a packet", load(1, 1, 4000)),
		variant("500to1", "500→1, 64 B", load(500, 1, 64)),
		fourLoops("loops-1to1", "1→1, 128 B", oneToOne),
		fourLoops("loops-1to10", "1→10, 128 B", load(1, 10, 128)),
		fourLoops("loops-8to1", "8→1, 128 B", load(8, 1, 128)),
		{
			name: "one-in-flight", title: "One message in flight", section: latencySection,
			trial: stream(oneInFlight),
			rows:  []row{show(latencyP50, atMost(1).times(natsName)), show(latencyP99, atMost(1).times(natsName))},
		},
		{
			name: "fixed-rate", title: "Half of NATS's maximum rate", section: latencySection,
			trial: atHalfOfNATS(oneToOne),
			rows:  []row{show(deliveries), show(latencyP50), show(latencyP99, atMost(0.5).times(natsName)), show(latenessP99)},
		},
		{
			name: "jam", title: "20 MB/s offered, 10 MB/s read", section: jamSection,
			trial: jam(bench.JamScenario()),
			rows: []row{
				show(urgentLost, atMost(0)),
				show(urgentP50),
				show(urgentP99, atMost(1.0/200).times(natsName)),
				show(readerRate, atLeast(9.5)),
				show(dropped),
				show(disconnections, atMost(0)),
			},
		},
		{
			name: "distant", title: "1→1, 128 B, 50 ms round trip", section: otherSection, brokers: withNATSOnly,
			trial: distant(load(1, 1, 128), 50*time.Millisecond),
			rows:  []row{show(deliveries, atLeast(1).times(natsName))},
		},
		{
			name: "idle", title: "10,000 idle subscribers", section: otherSection, once: true,
			trial: idle(10_000),
			rows:  []row{show(resident, atMost(0.1).times(natsName)), show(residentEach, atMost(0.1).times(natsName))},
		},
		{
			name: "pipe", title: "`pub` into `sub`, 5 million 32 B lines", section: otherSection,
			brokers: []brokerName{gannetName},
			trial:   pipe(5_000_000, 32),
			rows:    []row{show(commandRate), show(libraryRate), show(shareOfLibrary, atLeast(0.5))},
		},
	}
}

func load(publishers, subscribers, size int) bench.Scenario {
	s := bench.DefaultScenario()
	s.Publishers, s.Subscribers, s.Size = publishers, subscribers, size
	s.Warmup = 300 * time.Millisecond
	return s
}

func small(name, title string, load bench.Scenario) scenario {
	return scenario{
		name: name, title: title, section: throughputSection, charted: true, trial: stream(load),
		rows: []row{
			show(deliveries, atLeast(3).times(natsName), atLeast(2).times(redisName)),
			show(deliveriesPerCPU, atLeast(3).times(natsName)),
		},
	}
}

func large(name, title string, size int) scenario {
	return scenario{
		name: name, title: title, section: throughputSection, charted: true, trial: stream(load(1, 1, size)),
		rows: []row{show(megabytes, atLeast(1.5).times(natsName))},
	}
}

// fourLoops keeps the loops on the broker's one core, so it shows what handing
// messages from loop to loop costs, and not what more cores would gain.
func fourLoops(name, title string, load bench.Scenario) scenario {
	s := variant(name, title+", 4 loops on one core", load)
	s.loops = 4
	return s
}

func variant(name, title string, load bench.Scenario) scenario {
	return scenario{
		name: name, title: title, section: variantsSection, brokers: withNATSOnly, trial: stream(load),
		rows: []row{show(deliveries), show(deliveriesPerCPU)},
	}
}
