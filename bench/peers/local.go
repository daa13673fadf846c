package main

import (
	"context"
	"sync/atomic"

	"github.com/gannetmq/gannet/bench"
	"github.com/gannetmq/gannet/client"
)

// The ends of the local link are of one length, so that a copy has no longer a subject.
const linkSource, linkTarget = "ticks", "tocks"

// An audience is the subjects that a publisher's subscribers listen to, one each.
type audience struct {
	title    metric
	subjects []string
}

// The first two are at a broker without a link.
var audiences = []audience{
	{"(a) one subscriber", []string{linkSource}},
	{"(b) two subscribers", []string{linkSource, linkSource}},
	{"(c) one through a link", []string{linkTarget}},
	{"(d) one direct, one through a link", []string{linkSource, linkTarget}},
}

const (
	linkedRate   metric = "(c) / (b), publishes/s"
	linkedPerCPU metric = "(c) / (b), publishes per broker CPU-second"
	mixedRate    metric = "(d) / (b), publishes/s"
	mixedPerCPU  metric = "(d) / (b), publishes per broker CPU-second"
)

func (a audience) metric(m metric) metric { return a.title + ": " + m }

func localLinkScenario() scenario {
	s := scenario{
		name: "fed-local", title: "Within a broker, 128 B", section: linkSection, brokers: []brokerName{gannetName},
		trial: paired(localLink),
	}
	for _, m := range []metric{publishRate, cpuPerPublish} {
		for _, a := range audiences {
			s.rows = append(s.rows, show(a.metric(m)))
		}
	}
	s.rows = append(s.rows,
		show(linkedRate, atLeast(1)), show(linkedPerCPU, atLeast(1)), show(mixedRate), show(mixedPerCPU), show(allocations, noAllocations))
	return s
}

func localLink(ctx context.Context, l *lab, plain, linked *server) (figures, error) {
	if err := linked.start(ctx, gannetName); err != nil {
		return nil, err
	}
	if err := addLink(ctx, linked, client.Link{From: linkSource, To: linkTarget}); err != nil {
		return nil, err
	}
	var setups []setup
	for i, s := range []*server{plain, plain, linked, linked} {
		load := load(1, len(audiences[i].subjects), 128)
		load.Prefix = linkSource
		setups = append(setups, setup{s, &audienceDriver{Driver: s.driver(), subjects: audiences[i].subjects}, load})
	}
	each, err := l.inShortTurns(ctx, 2, setups...)
	if err != nil {
		return nil, explain(ctx, linked, err)
	}
	b, c, d := each[1], each[2], each[3]
	scored := figures{
		linkedRate: c[publishRate] / b[publishRate], linkedPerCPU: b[cpuPerPublish] / c[cpuPerPublish],
		mixedRate: d[publishRate] / b[publishRate], mixedPerCPU: b[cpuPerPublish] / d[cpuPerPublish],
	}
	for i, a := range audiences {
		scored[a.metric(publishRate)], scored[a.metric(cpuPerPublish)] = each[i][publishRate], each[i][cpuPerPublish]
	}
	return l.addAllocationsOnce(ctx, setups[3], scored)
}

// audienceDriver gives subscriptions its subjects in turn, in place of their patterns.
type audienceDriver struct {
	bench.Driver
	subjects      []string
	subscriptions atomic.Int64
}

func (d *audienceDriver) Connect(ctx context.Context, events bench.Events) (bench.Conn, error) {
	conn, err := d.Driver.Connect(ctx, events)
	return audienceConn{conn, d}, err
}

type audienceConn struct {
	bench.Conn
	driver *audienceDriver
}

func (c audienceConn) Subscribe(_ string, handler func([]byte)) (func() error, error) {
	subjects := c.driver.subjects
	return c.Conn.Subscribe(subjects[int(c.driver.subscriptions.Add(1))%len(subjects)], handler)
}
