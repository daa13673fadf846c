package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/gannetmq/gannet/bench"
	"github.com/gannetmq/gannet/client"
)

const linkSection section = "Links"

func linkScenarios() []scenario {
	wildcard := load(1, 1, 128)
	wildcard.Subjects = 1000
	twice := atLeast(2).times(natsName)
	return []scenario{
		remote("fed-remote-128B", "128 B", load(1, 1, 128), show(deliveries, twice)),
		remote("fed-remote-subjects", "128 B, 1,000 subjects", wildcard, show(deliveries, twice)),
		remote("fed-remote-3KiB", "3 KiB", load(1, 1, 3<<10), show(megabytes)),
		{
			name: "fed-remote-stored", title: "To another broker, 128 B, persistent", section: linkSection, brokers: []brokerName{gannetName},
			trial: storedAcrossLink(storedLoad(1, 128)),
			rows:  []row{show(deliveries), show(unlinkedRate), show(shareOfRate), show(sharePerCPU), show(allocations)},
		},
		localLinkScenario(),
	}
}

func remote(name, title string, load bench.Scenario, rate row) scenario {
	return scenario{
		name: name, title: "To another broker, " + title, section: linkSection, brokers: withNATSOnly, trial: acrossLink(load),
		rows: []row{rate, show(deliveriesPerCPU), show(allocations)},
	}
}

// acrossLink has the publisher at one broker and the subscriber at another.
func acrossLink(load bench.Scenario) trial {
	return paired(func(ctx context.Context, l *lab, near, far *server) (figures, error) {
		linked, err := link(ctx, near, far, load)
		if err != nil {
			return nil, err
		}
		scored, err := l.measureAndCount(ctx, linked)
		return scored, explain(ctx, near, err)
	})
}

// storedAcrossLink compares that with both at the far broker, which has no link.
func storedAcrossLink(load bench.Scenario) trial {
	return paired(func(ctx context.Context, l *lab, near, far *server) (figures, error) {
		linked, err := link(ctx, near, far, load)
		if err != nil {
			return nil, err
		}
		scored, err := l.inShortTurns(ctx, 2, setup{far, far.driver(), linked.load}, linked)
		if err != nil {
			return nil, explain(ctx, near, err)
		}
		return l.addAllocationsOnce(ctx, linked, scored[1].beside(scored[0], deliveries, unlinkedRate))
	})
}

// link starts far, and has near connect to it and pass the load on under the same subjects.
func link(ctx context.Context, near, far *server, load bench.Scenario) (setup, error) {
	if load.Prefix, load.Pattern = "ticks", "ticks"; load.Subjects > 1 {
		load.Pattern += ".>"
	}
	near.far = far
	if near.name == natsName {
		return setup{near, bench.Linked{Driver: near.driver(), Far: hubDriver{near}}, load}, makeLeaf(ctx, near)
	}
	if err := far.start(ctx, gannetName); err != nil {
		return setup{}, err
	}
	err := addLink(ctx, near, client.Link{From: load.Pattern, To: load.Pattern, Remote: "gannet://" + far.address})
	return setup{near, bench.Linked{Driver: near.driver(), Far: farDriver{near}}, load}, err
}

// farDriver connects to the other end of near's link once that is up, as what is
// published before is lost.
type farDriver struct{ near *server }

func (d farDriver) Connect(ctx context.Context, events bench.Events) (bench.Conn, error) {
	err := poll(ctx, func() (bool, error) {
		link, err := linkOf(ctx, d.near)
		return link.State == client.LinkUp, err
	})
	if err != nil {
		return nil, fmt.Errorf("wait for the link: %w", err)
	}
	return d.near.far.driver().Connect(ctx, events)
}

// explain adds to a failure what Gannet's link has lost, since no subscriber is told of that.
func explain(ctx context.Context, s *server, failure error) error {
	if failure == nil || s.name != gannetName {
		return failure
	}
	link, err := linkOf(ctx, s)
	if err != nil {
		return errors.Join(failure, err)
	}
	return fmt.Errorf("%w; the link is %s, and has taken %d and lost %d", failure, link.State, link.Taken, link.Lost)
}

func addLink(ctx context.Context, s *server, link client.Link) error {
	return administer(ctx, s, func(conn *client.Conn) error {
		_, err := conn.AddLink(ctx, link)
		return err
	})
}

// linkOf returns the state of a broker's only link.
func linkOf(ctx context.Context, s *server) (client.LinkInfo, error) {
	var links []client.LinkInfo
	err := administer(ctx, s, func(conn *client.Conn) (err error) {
		links, err = conn.Links(ctx)
		return err
	})
	if len(links) != 1 {
		return client.LinkInfo{}, cmp.Or(err, fmt.Errorf("the broker has %d links, not one", len(links)))
	}
	return links[0], err
}

func administer(ctx context.Context, s *server, use func(*client.Conn) error) error {
	conn, err := client.Connect(ctx, s.address, client.NoReconnect())
	if err != nil {
		return err
	}
	return errors.Join(use(conn), conn.Close())
}

func poll(ctx context.Context, done func() (bool, error)) error {
	for {
		if finished, err := done(); finished || err != nil {
			return err
		}
		select {
		case <-time.After(5 * time.Millisecond):
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}
