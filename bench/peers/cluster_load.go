package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"syscall"
	"time"

	"github.com/gannetmq/gannet/bench"
	"github.com/gannetmq/gannet/client"
)

const (
	replicatedSection section = "Three nodes: persistent messages"
	acrossSection     section = "Three nodes: from one node to another"
	failoverSection   section = "Three nodes: losing the leader"

	// ordersSubject starts the subjects of persistent messages, so that their leader can be found beforehand.
	ordersSubject = "orders"
	longRun       = 5 * time.Minute
)

// A position is how many nodes further on than the leader a client connects.
type position int

const (
	atLeader position = iota
	atFollower
)

func clusterScenarios() []scenario {
	thrice, twice := atLeast(3).times(jetStreamName), atLeast(2).times(natsName)
	pipelinedRows := []row{show(confirmedRate, thrice), show(diskBound), show(messagesPerCPU)}
	waitingRows := []row{show(latencyP50), show(latencyP99)}
	oneInFlight := load(1, 1, 128)
	oneInFlight.OneInFlight = true

	return append([]scenario{
		replicated("cluster-store-128B", "Pipelined, 128 B, at the leader", storedLoad(1, 128), atLeader, pipelinedRows),
		replicated("cluster-store-follower", "Pipelined, 128 B, at a follower", storedLoad(1, 128), atFollower, pipelinedRows),
		replicated("cluster-store-subjects", "Pipelined, 128 B, 1,000 subjects", onManySubjects(storedLoad(1, 128)), atLeader, pipelinedRows),
		replicated("cluster-store-4KiB", "Pipelined, 4 KiB, at the leader", storedLoad(1, 4<<10), atLeader, pipelinedRows),
		replicated("cluster-store-4KiB-subjects", "Pipelined, 4 KiB, 1,000 subjects", onManySubjects(storedLoad(1, 4<<10)), atLeader, pipelinedRows),
		replicated("cluster-waiting", "One publisher that waits, at the leader", waitingLoad(1, false), atLeader, waitingRows),
		replicated("cluster-waiting-follower", "One that waits, at a follower", waitingLoad(1, false), atFollower, waitingRows),
		across("cluster-stream-128B", "128 B", load(1, 1, 128), show(deliveries, twice), show(deliveriesPerCPU)),
		across("cluster-stream-subjects", "128 B, 1,000 subjects", onManySubjects(load(1, 1, 128)), show(deliveries, twice), show(deliveriesPerCPU)),
		across("cluster-stream-3KiB", "3 KiB", load(1, 1, 3<<10), show(megabytes, twice)),
		across("cluster-stream-latency", "One message in flight", oneInFlight, waitingRows...),
		failover("cluster-kill", "It is killed", syscall.SIGKILL, atMost(0.5).times(jetStreamName)),
		failover("cluster-freeze", "It falls silent", syscall.SIGSTOP),
		{
			name: "cluster-elections", title: "Five minutes at full load", section: failoverSection, brokers: gannetOnly,
			once: true, extraTime: longRun, trial: clustered(copies, countElections, "--store-limit", "1GiB"),
			rows: []row{show(elections, atMost(0)), show(confirmedRate), show(deliveries)},
		},
	}, costScenarios()...)
}

func onManySubjects(load bench.Scenario) bench.Scenario {
	load.Subjects = 1000
	return load
}

// replicated gives JetStream one stream for all subjects, and so one leader.
func replicated(name, title string, load bench.Scenario, at position, rows []row) scenario {
	load.Prefix, load.Warmup = ordersSubject, time.Second // in which each copy takes its memory
	return scenario{
		name: name, title: title, section: replicatedSection, brokers: withDefaultJetStream, rows: rows,
		trial: clustered(copies, func(ctx context.Context, l *lab, c *cluster) (figures, error) {
			leader, err := c.leaderOf(ctx, ordersSubject)
			if err != nil {
				return nil, err
			}
			return publishing(load)(ctx, l, c.entry((leader+int(at))%copies))
		}),
	}
}

func across(name, title string, load bench.Scenario, rows ...row) scenario {
	return scenario{
		name: name, title: title, section: acrossSection, brokers: withNATSOnly, rows: rows,
		trial: clustered(copies, func(ctx context.Context, l *lab, c *cluster) (figures, error) {
			return l.measure(ctx, c.nodes[0], c.crossing(), load)
		}),
	}
}

// crossing has publishers at the first node, and subscribers at the second.
func (c *cluster) crossing() bench.Linked {
	if c.isGannet() {
		return bench.Linked{Driver: c.nodes[0].driver(), Far: c.nodes[1].driver()}
	}
	return bench.Linked{Driver: c.nodes[0].driver(), Far: hubDriver{c.nodes[0]}}
}

func failover(name, title string, signal syscall.Signal, targets ...target) scenario {
	return scenario{
		name: name, title: title, section: failoverSection, brokers: withDefaultJetStream, rows: []row{show(failoverTime, targets...)},
		trial: clustered(copies, func(ctx context.Context, _ *lab, c *cluster) (figures, error) {
			took, err := c.timeFailover(ctx, signal)
			return figures{failoverTime: took.Seconds() * 1e3}, err
		}),
	}
}

// timeFailover has a client of a follower publish every 5 ms, whether or not it has had an
// answer, so that the time is the cluster's and not that of a client's timeouts.
func (c *cluster) timeFailover(ctx context.Context, signal syscall.Signal) (time.Duration, error) {
	leader, err := c.leaderOf(ctx, ordersSubject)
	if err != nil {
		return 0, err
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	conn, err := bench.ConnectStore(ctx, c.nodes[(leader+1)%copies].driver(), bench.Events{Lost: func(uint64) {}, Failed: func(error) {}})
	if err != nil {
		return 0, err
	}
	defer func() { _ = conn.Close() }() // some messages have failed, or never will
	publish, payload := conn.Storer([]string{ordersSubject}, bench.Waiting), make([]byte, 128)
	if err := cmp.Or(publish(0, payload), c.nodes[leader].process.Signal(signal)); err != nil {
		return 0, err
	}
	began, confirmed := time.Now(), make(chan time.Time, 1)
	for ticks := time.Tick(5 * time.Millisecond); ; {
		select {
		case at := <-confirmed:
			return at.Sub(began), nil
		case <-ctx.Done():
			return 0, context.Cause(ctx)
		case <-ticks: // not at once, as the signal takes a moment
		}
		go func() {
			if publish(0, payload) == nil {
				select {
				case confirmed <- time.Now():
				default:
				}
			}
		}()
	}
}

// countElections stores, delivers and streams flat out, all at once.
func countElections(ctx context.Context, l *lab, c *cluster) (figures, error) {
	before, err := c.describe(ctx)
	if err != nil {
		return nil, err
	}
	stored, streamed := onManySubjects(storedLoad(2, 128)), load(1, 1, 128)
	stored.Duration = longRun / time.Duration(l.shrink)
	streamed.Duration = stored.Duration
	var streaming bench.Result
	ended := make(chan error)
	go func() {
		var err error
		streaming, err = bench.Run(ctx, bench.Linked{Driver: c.nodes[2].driver(), Far: c.nodes[0].driver()}, streamed, nil)
		ended <- err
	}()
	storing, err := bench.Run(ctx, c.crossing(), stored, nil)
	err = errors.Join(err, <-ended)
	after, laterErr := c.describe(ctx)
	count := terms(after) - terms(before)
	if err = cmp.Or(err, laterErr); err != nil {
		return nil, fmt.Errorf("after %v elections: %w", count, err)
	}
	return figures{elections: count, confirmedRate: storing.ConfirmedPerSecond, deliveries: streaming.DeliveriesPerSecond / 1e6}, nil
}

func terms(info client.ClusterInfo) (sum float64) {
	for _, group := range append(info.Partitions, info.Catalog) {
		sum += float64(group.Term)
	}
	return sum
}
