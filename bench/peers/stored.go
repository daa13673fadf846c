package main

import (
	"time"

	"github.com/gannetmq/gannet/bench"
)

const (
	storedSection section = "Persistent messages"
	scaleSection  section = "A large store"
)

var (
	withJetStream = []brokerName{gannetName, jetStreamName, syncedName}
	// withDefaultJetStream is for backlogs that one fsync a message would take
	// most of an hour to store.
	withDefaultJetStream = []brokerName{gannetName, jetStreamName}
	// rareAllocations is noAllocations for persistent messages.
	rareAllocations = atMost(0.01)
)

func storedScenarios() []scenario {
	const (
		backlogMessages = 1_000_000
		historyMessages = 500_000
		scaleMessages   = 10_000_000
	)
	steady := load(1, 1, 128)
	steady.Rate = 10_000
	manyWaiting := []target{atLeast(2).times(jetStreamName), atLeast(10).times(syncedName)}
	drainRows := []row{show(ackedRate, atLeast(5).times(jetStreamName), atLeast(5).times(syncedName)), show(messagesPerCPU)}

	return []scenario{
		pipelined("store-128B", "Pipelined, 128 B", 128, atLeast(4).times(jetStreamName), atLeast(100).times(syncedName)),
		pipelined("store-4KiB", "Pipelined, 4 KiB", 4<<10, atLeast(1).times(jetStreamName)),
		waiting("store-64-waiting", "64 publishers that wait, a connection each", waitingLoad(64, false), manyWaiting...),
		waiting("store-64-sharing", "64 publishers that wait, on one connection", waitingLoad(64, true), manyWaiting...),
		waiting("store-1-waiting", "One publisher that waits", waitingLoad(1, false), atLeast(1).times(syncedName)),
		{
			name: "store-drain", title: "Draining a backlog", section: storedSection, brokers: withJetStream, charted: true,
			trial: draining(backlogMessages, bench.Durable{Name: "drain", Pattern: "drain"}, 1),
			rows:  drainRows,
		},
		{
			name: "store-queue", title: "A queue with 8 workers", section: storedSection, brokers: withJetStream, charted: true,
			trial: draining(backlogMessages, bench.Durable{Name: "queue", Pattern: "queue", Queue: true}, 8),
			rows:  drainRows,
		},
		{
			name: "store-beside", title: "Streaming beside storing and a replay", section: storedSection, brokers: withJetStream,
			trial: besideStorage(steady, historyMessages),
			rows: []row{
				show(latencyP50),
				show(latencyP99, atMost(1).times(jetStreamName), atMost(1).times(syncedName)),
				show(latenessP99), show(floodRate), show(replayRate),
			},
		},
		{
			name: "store-allocations", title: "Stored, delivered and acknowledged", section: storedSection, brokers: withJetStream, once: true,
			trial: allocating,
			rows:  []row{show(ackedRate), show(allocations, rareAllocations), show(allocatedBytes)},
		},
		atScale("scale-backlog", "One durable on one subject", scale(scaleMessages, 1, 1)),
		atScale("scale-durables", "10,000 durables on 100,000 subjects", scale(scaleMessages, 10_000, 10)),
	}
}

func pipelined(name, title string, size int, targets ...target) scenario {
	return scenario{
		name: name, title: title, section: storedSection, brokers: withJetStream, charted: true, trial: publishing(storedLoad(1, size)),
		rows: []row{show(confirmedRate, targets...), show(diskBound), show(shareOfBound), show(messagesPerCPU)},
	}
}

func waitingLoad(publishers int, oneConnection bool) bench.Scenario {
	load := storedLoad(publishers, 128)
	load.Wait, load.OneConnection = true, oneConnection
	return load
}

func waiting(name, title string, load bench.Scenario, targets ...target) scenario {
	s := pipelined(name, title, 128, targets...)
	s.trial, s.rows = publishing(load), append(s.rows, show(latencyP99))
	return s
}

func atScale(name, title string, t trial) scenario {
	return scenario{
		name: name, title: title, section: scaleSection, brokers: withDefaultJetStream, once: true, extraTime: 10 * time.Minute, trial: t,
		rows: []row{
			show(storedMessages), show(storeSize),
			show(memoryFilled, atMost(32)), show(memoryRestarted, atMost(32)),
			show(restartTime, atMost(1).times(jetStreamName)),
			show(rareTime), show(rareRead), show(rareShare, atMost(0.05)),
		},
	}
}
