package main

import (
	"cmp"
	"context"
	"fmt"
	"strconv"
	"time"

	"github.com/gannetmq/gannet/bench"
	"github.com/gannetmq/gannet/client"
)

const costSection section = "What a cluster costs"

var gannetOnly = []brokerName{gannetName}

// costScenarios are what docs/cluster.md works out the limits of larger clusters from.
func costScenarios() []scenario {
	cost := func(name, title string, t trial, rows ...row) scenario {
		return scenario{name: name, title: title, section: costSection, brokers: gannetOnly, once: true, trial: t, rows: rows}
	}
	atRest := func(nodes, partitions int) scenario {
		return cost(fmt.Sprintf("cluster-idle-%dx%d", nodes, partitions), fmt.Sprintf("Idle: %d nodes, %d partitions", nodes, partitions),
			clustered(nodes, idling, "--partitions", strconv.Itoa(partitions)), show(idleCPU), show(idleResident), show(idleTraffic))
	}
	eachRows := []row{show(timeEach), show(cpuEach), show(residentOwn), show(residentOther)}
	return []scenario{
		atRest(3, 8), atRest(3, 64), atRest(10, 8), atRest(10, 64),
		cost("cluster-subscriptions", "20,000 subscriptions", clustered(copies, making(20_000, subscribe)), eachRows...),
		cost("cluster-durables", "2,000 durables", clustered(copies, making(2_000, register)), eachRows...),
		cost("cluster-transfer", "A fourth node joins", clustered(copies, transferring), show(transferred), show(transferDuration), show(megabytes)),
	}
}

// gauges are what a cluster has used so far, and the time.
type gauges struct {
	at       time.Time
	cpu      time.Duration
	sent     float64
	resident []float64
}

// around reads them before and after some work.
func (c *cluster) around(work func() error) (before, after gauges, err error) {
	read := func() (g gauges) {
		var cpuErr, sentErr error
		g.at = time.Now()
		g.cpu, cpuErr = c.nodes[0].cpuTime()
		g.sent, sentErr = loopbackBytes()
		for _, node := range c.nodes {
			bytes, residentErr := node.residentBytes()
			g.resident, err = append(g.resident, bytes), cmp.Or(err, cpuErr, sentErr, residentErr)
		}
		return g
	}
	before = read()
	err = cmp.Or(err, work())
	after = read()
	return before, after, err
}

func idling(_ context.Context, l *lab, c *cluster) (figures, error) {
	time.Sleep(l.duration) // for what is left of settling
	before, after, err := c.around(func() error {
		time.Sleep(3 * l.duration)
		return nil
	})
	var resident float64
	for _, bytes := range after.resident {
		resident += bytes
	}
	nodes, seconds := float64(len(c.nodes)), after.at.Sub(before.at).Seconds()
	return figures{
		idleCPU:      (after.cpu - before.cpu).Seconds() / seconds / nodes * 100,
		idleResident: resident / nodes / 1e6,
		idleTraffic:  (after.sent - before.sent) / seconds / nodes / 1e3,
	}, err
}

func subscribe(conn bench.StoreConn, n int) error {
	_, err := conn.Subscribe(fmt.Sprintf("devices.%d.commands", n), func([]byte) {})
	return err
}

func register(conn bench.StoreConn, n int) error {
	return conn.Register(bench.Durable{Name: fmt.Sprint("device-", n), Pattern: fmt.Sprintf("devices.%d.commands", n)})
}

// making has clients of the first node make things, one at a time.
func making(count int, makeOne func(bench.StoreConn, int) error) clusterTrial {
	const clients = 20
	return func(ctx context.Context, l *lab, c *cluster) (scored figures, err error) {
		count := l.shrunk(count)
		err = withSession(ctx, c.nodes[0].driver(), clients, func(s *session) error {
			before, after, err := c.around(func() (err error) {
				for n := 0; n < count && err == nil; n++ {
					err = makeOne(s.conns[n%clients], n)
				}
				return err
			})
			each := func(total float64) float64 { return total / float64(count) }
			scored = figures{
				timeEach:      each(after.at.Sub(before.at).Seconds() * 1e6),
				cpuEach:       each((after.cpu - before.cpu).Seconds() * 1e6),
				residentOwn:   each(after.resident[0] - before.resident[0]),
				residentOther: each(after.resident[1] - before.resident[1]),
			}
			return err
		})
		return scored, err
	}
}

func transferring(ctx context.Context, l *lab, c *cluster) (figures, error) {
	if err := spread(l.shrunk(1_500_000), 1, 1000).fill(ctx, c.nodes[0].driver()); err != nil {
		return nil, err
	}
	if err := cmp.Or(syncDisk(l.data), c.prepare(l, gannetName)); err != nil {
		return nil, err
	}
	began := time.Now()
	if err := cmp.Or(c.start(ctx, copies), c.settle(ctx)); err != nil {
		return nil, err
	}
	took := time.Since(began).Seconds()
	info, err := c.describe(ctx)
	return figures{transferred: heldByNewest(info) / 1e6, transferDuration: took, megabytes: heldByNewest(info) / 1e6 / took}, err
}

func heldByNewest(info client.ClusterInfo) (bytes float64) {
	for _, p := range info.Partitions {
		for _, held := range p.Copies {
			if held.Node == info.Nodes[len(info.Nodes)-1].ID {
				bytes += float64(p.Bytes)
			}
		}
	}
	return bytes
}
