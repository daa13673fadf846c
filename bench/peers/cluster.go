package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/gannetmq/gannet/bench"
	"github.com/gannetmq/gannet/client"
	"github.com/gannetmq/gannet/fuzz/rig"
)

// copies is how many a message has, and how many nodes a cluster has unless a scenario says otherwise.
const copies = 3

// A cluster is nodes of one broker, which share a core and a disk. What they use counts as the first one's.
type cluster struct {
	nodes []*server
	// routes has the address at which each listens for the others.
	routes []string
	// flags are for each of Gannet's.
	flags []string
}

// A clusterTrial measures a cluster that has settled.
type clusterTrial func(ctx context.Context, l *lab, c *cluster) (figures, error)

func clustered(nodes int, use clusterTrial, flags ...string) trial {
	return func(ctx context.Context, l *lab, single *server) (_ figures, err error) {
		single.stop()
		c := &cluster{flags: flags}
		defer func() {
			for _, node := range c.nodes {
				err = errors.Join(err, node.remove())
			}
		}()
		for range nodes {
			if err := c.prepare(l, single.name); err != nil {
				return nil, err
			}
		}
		for node := range nodes {
			if err := c.start(ctx, node); err != nil {
				return nil, err
			}
		}
		if err := c.settle(ctx); err != nil {
			return nil, err
		}
		return use(ctx, l, c)
	}
}

// prepare adds a node that has not been started.
func (c *cluster) prepare(l *lab, name brokerName) error {
	node, err := l.newServer(name)
	if err != nil {
		return err
	}
	if node.clustered = true; len(c.nodes) > 0 {
		c.nodes[len(c.nodes)-1].far = node
	}
	port, err := freePort()
	c.nodes, c.routes = append(c.nodes, node), append(c.routes, loopback+":"+port)
	return err
}

func (c *cluster) isGannet() bool { return c.nodes[0].name == gannetName }

func (c *cluster) start(ctx context.Context, index int) error {
	node, own := c.nodes[index], c.routes[index]
	if !c.isGannet() {
		return node.start(ctx, node.name, "--name", node.port, "--cluster_name", "peers",
			"--cluster", "nats://"+own, "--routes", "nats://"+strings.Join(c.routes, ",nats://"))
	}
	flags := append([]string{"--cluster", own}, c.flags...)
	if index > 0 {
		flags = append(flags, "--join", c.routes[0])
	}
	return node.start(ctx, gannetName, flags...)
}

// settle has nothing to wait for in core NATS, whose subscribers wait for their routes.
func (c *cluster) settle(ctx context.Context) error {
	for obstacle := c.obstacle(ctx); obstacle != nil; {
		time.Sleep(50 * time.Millisecond) // asking costs each node some time
		next := c.obstacle(ctx)
		if ctx.Err() != nil {
			return fmt.Errorf("the cluster has not settled: %w", obstacle)
		}
		obstacle = next
	}
	return nil
}

func (c *cluster) obstacle(ctx context.Context) error {
	switch c.nodes[0].name {
	case gannetName:
		info, err := c.describe(ctx)
		if err != nil {
			return err
		}
		if what := rig.Unsettled(info, len(c.nodes)); what != "" {
			return errors.New(what)
		}
	case jetStreamName:
		// A request that comes before there is a leader gets no answer.
		ctx, cancel := context.WithTimeout(ctx, 500*time.Millisecond)
		defer cancel()
		_, err := c.leaderOf(ctx, "probe")
		return err
	}
	return nil
}

func (c *cluster) describe(ctx context.Context) (info client.ClusterInfo, err error) {
	err = administer(ctx, c.nodes[0], func(conn *client.Conn) error {
		info, err = conn.Cluster(ctx)
		return err
	})
	return info, err
}

// leaderOf returns the node that leads a subject's stream or partition. Gannet's is known only by
// a message that is stored there for a moment, so the subject must be the first to be stored. It must have one level.
func (c *cluster) leaderOf(ctx context.Context, subject string) (leader int, err error) {
	err = withSession(ctx, c.nodes[0].driver(), 1, func(s *session) error {
		conn, probe := s.conns[0], bench.Durable{Name: "probe", Pattern: subject}
		if err := conn.Register(probe); err != nil {
			return err
		}
		if err := conn.Storer([]string{subject}, bench.Waiting)(0, nil); err != nil {
			return err
		}
		if js, ok := conn.(*jetStreamConn); ok {
			stream, err := js.js.Stream(ctx, subject)
			if err == nil {
				leader = slices.IndexFunc(c.nodes, func(s *server) bool { return s.port == stream.CachedInfo().Cluster.Leader })
				err = stream.Purge(ctx)
			}
			return cmp.Or(err, conn.Remove(probe))
		}
		leader, err = c.leaderWithMessages(ctx)
		return cmp.Or(err, conn.Remove(probe))
	})
	if err == nil && leader < 0 {
		err = fmt.Errorf("no node leads %s", subject)
	}
	return leader, err
}

func (c *cluster) leaderWithMessages(ctx context.Context) (int, error) {
	info, err := c.describe(ctx)
	for _, p := range info.Partitions {
		for _, n := range info.Nodes {
			if p.Messages > 0 && n.ID == p.Leader {
				return slices.Index(c.routes, n.Address), err
			}
		}
	}
	return -1, err
}

// entry returns a server whose clients connect to one node, and whose CPU time is that of all.
func (c *cluster) entry(node int) *server {
	first := c.nodes[0]
	return &server{name: first.name, address: c.nodes[node].address, clustered: true, process: first.process, far: first.far}
}

// loopbackBytes is all that this machine has sent to itself.
func loopbackBytes() (bytes float64, err error) {
	text, err := os.ReadFile("/sys/class/net/lo/statistics/tx_bytes")
	if err == nil {
		_, err = fmt.Sscan(string(text), &bytes)
	}
	return bytes, err
}
