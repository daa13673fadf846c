package main

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/alecthomas/kong"

	"github.com/gannetmq/gannet/client"
	"github.com/gannetmq/gannet/codec"
)

type clusterCommand struct {
	Status clusterStatusCommand `cmd:"" help:"Show the nodes, and each partition's leader and copies."`
	Drain  clusterDrainCommand  `cmd:"" help:"Move a node's partitions to the others, before it is removed."`
	Remove clusterRemoveCommand `cmd:"" help:"Take a node out of the cluster for good."`
	Certs  clusterCertsCommand  `cmd:"" help:"Make the certificates by which nodes know each other."`
}

// nodeID is an argument that names a node.
type nodeID uint32

func (id *nodeID) Decode(ctx *kong.DecodeContext) error {
	return decodeID(ctx, id, complaint("give a number from the first column of 'gannet cluster status'"))
}

// nodeFlags is what the commands that change a node share.
type nodeFlags struct {
	Node    nodeID      `arg:"" help:"Its number, from 'gannet cluster status'."`
	Consent consentFlag `embed:""`
	Broker  brokerFlag  `embed:""`
}

// change repeats a request until the node is drained, and says what that waits for.
func (f nodeFlags) change(action string, do func(*client.Conn, context.Context, uint32) error) error {
	return nodeHints.addTo(f.Broker.administer(func(ctx context.Context, conn *client.Conn) error {
		if !f.Consent.Yes {
			if err := f.ask(ctx, conn, action); err != nil {
				return err
			}
		}
		for said := ""; ; { // each request waits a while at the broker
			err := do(conn, ctx, uint32(f.Node))
			busy, ok := errors.AsType[*codec.Error](err)
			if !ok || busy.Code != client.ErrBusy {
				return err
			}
			if busy.Cause != said {
				said = busy.Cause
				note("%s", said)
			}
		}
	}))
}

// ask puts the node's address and state in place of the %s in action, as a mistyped number may be another's.
func (f nodeFlags) ask(ctx context.Context, conn *client.Conn, action string) error {
	cluster, err := conn.Cluster(ctx)
	if err != nil {
		return err
	}
	for _, node := range cluster.Nodes {
		if node.ID == uint32(f.Node) {
			return f.Consent.ask(fmt.Sprintf(action, fmt.Sprintf("node %d (%s, %s)", node.ID, node.Address, node.State)) + fragility(cluster, node.ID))
		}
	}
	return codec.Errorf(codec.CodeNotFound, "there is no node %d", f.Node)
}

// fragility says what it means if two nodes are left to hold the copies.
func fragility(cluster client.ClusterInfo, leaving uint32) string {
	left := slices.DeleteFunc(slices.Clone(cluster.Nodes), func(n client.NodeInfo) bool {
		return n.ID == leaving || n.State == codec.NodeDraining || n.State == codec.NodeDrained
	})
	if len(left) != 2 || cluster.Topology == codec.Partitioned {
		return ""
	}
	return ". That leaves two nodes, which store nothing while either is down"
}

type clusterDrainCommand struct {
	Target nodeFlags `embed:""`
}

func (*clusterDrainCommand) Help() string {
	return `Waits until the node has no partition left. It serves its clients meanwhile and afterwards, and the drain goes on if this command is interrupted. It cannot be undone. To restart a node there is no need to drain it.

Example:

	gannet cluster drain 3 && gannet cluster remove 3`
}

func (c *clusterDrainCommand) Run() error {
	if err := c.Target.change("move the partitions of %s to the other nodes, for good", (*client.Conn).DrainNode); err != nil {
		return err
	}
	note("node %d is drained, and 'gannet cluster remove %[1]d' takes it out", c.Target.Node)
	return nil
}

type clusterRemoveCommand struct {
	Target nodeFlags `embed:""`
}

func (*clusterRemoveCommand) Help() string {
	return `Waits until the other nodes have made up for its copies, whether it is up or down. If it runs, it then stops. Its machine can join again only with an empty data directory, as a new node.`
}

func (c *clusterRemoveCommand) Run() error {
	if err := c.Target.change("drain %s, and remove it for good", (*client.Conn).RemoveNode); err != nil {
		return err
	}
	note("removed node %d", c.Target.Node)
	return nil
}
