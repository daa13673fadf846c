package client

import (
	"cmp"
	"context"

	"github.com/gannetmq/gannet/codec"
)

type (
	// ClusterInfo is the state of a cluster, as one of its nodes sees it.
	ClusterInfo = codec.ClusterInfo
	// NodeInfo is a member of a cluster.
	NodeInfo = codec.NodeInfo
)

// Cluster describes the nodes and partitions. It is for administrators and viewers.
// A single broker answers this, DrainNode and RemoveNode with ErrUnsupported.
func (c *Conn) Cluster(ctx context.Context) (ClusterInfo, error) {
	item, err := c.askOne(ctx, codec.Admin{Operation: codec.DescribeCluster}, nil)
	return *cmp.Or(item.Cluster, &ClusterInfo{}), err
}

// DrainNode has a node hand its partitions to the others. If that takes more than a few seconds
// it returns ErrBusy, with what it waits for. The drain then goes on, and asking again does no harm.
func (c *Conn) DrainNode(ctx context.Context, node uint32) error {
	_, err := c.ask(ctx, codec.Admin{Operation: codec.DrainNode, Node: node}, nil)
	return err
}

// RemoveNode drains a node as DrainNode does, and takes it out of the cluster for good. After ErrBusy it must be called again.
func (c *Conn) RemoveNode(ctx context.Context, node uint32) error {
	_, err := c.ask(ctx, codec.Admin{Operation: codec.RemoveNode, Node: node}, nil)
	return err
}

// Leaderless returns how many of a cluster's partitions the connection's node cannot reach at present.
// Their persistent messages and retained values come once it can.
func (c *Conn) Leaderless() int {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.link == nil {
		return 0
	}
	return c.link.nodes.Leaderless
}
