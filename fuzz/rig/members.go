package rig

import (
	"context"
	"slices"
	"strings"
	"testing"

	"github.com/gannetmq/gannet/codec"
)

// Node is a broker in a cluster, embedded or a process. It keeps its addresses.
type Node interface {
	Addr() string
	ClusterAddr() string
	Cluster(context.Context) (codec.ClusterInfo, error)
	Start()
	Stop()
	Wipe(join []string)
}

// Members is the nodes of a cluster, each known by its index. It is for one goroutine.
type Members struct {
	// Network is nil if the nodes reach each other directly.
	Network *Network

	t       testing.TB
	start   func(index int, join []string) Node
	nodes   []Node
	running []int
}

// NewMembers makes a cluster of the nodes that start returns running, and waits until it has settled.
func NewMembers(t testing.TB, network *Network, nodes int, start func(index int, join []string) Node) *Members {
	t.Helper()
	m := &Members{Network: network, t: t, start: start}
	for range nodes {
		m.Add()
	}
	m.Settle()
	return m
}

// Add starts a new node, which joins the others, and returns its index.
func (m *Members) Add() int {
	m.t.Helper()
	index := len(m.nodes)
	m.nodes = append(m.nodes, m.start(index, m.collect(Node.ClusterAddr)))
	if m.running = append(m.running, index); m.Network != nil {
		m.Network.Name(index, m.nodes[index].ClusterAddr())
	}
	return index
}

// Stop stops a node.
func (m *Members) Stop(node int) {
	m.t.Helper()
	m.nodes[node].Stop()
	m.running = m.Others(node)
}

// Start starts a node that has stopped.
func (m *Members) Start(node int) {
	m.t.Helper()
	m.nodes[node].Start()
	m.running = slices.Sorted(slices.Values(append(m.running, node)))
}

// Restart is Stop and Start.
func (m *Members) Restart(node int) {
	m.t.Helper()
	m.Stop(node)
	m.Start(node)
}

// Wipe takes all data from a node that has stopped. When it starts, it joins those that run now.
func (m *Members) Wipe(node int) {
	m.t.Helper()
	m.nodes[node].Wipe(m.collect(Node.ClusterAddr))
}

// Running returns the nodes that have not been stopped.
func (m *Members) Running() []int { return slices.Clone(m.running) }

// Others returns those of them that are not named.
func (m *Members) Others(nodes ...int) []int {
	return slices.DeleteFunc(m.Running(), func(node int) bool { return slices.Contains(nodes, node) })
}

// Addr returns where clients reach a node.
func (m *Members) Addr(node int) string { return m.nodes[node].Addr() }

// URL returns what a client connects to that may use any node that runs.
func (m *Members) URL() string { return strings.Join(m.collect(Node.Addr), ",") }

func (m *Members) collect(address func(Node) string) (addresses []string) {
	for _, node := range m.running {
		addresses = append(addresses, address(m.nodes[node]))
	}
	return addresses
}

// Info returns the cluster as a node sees it.
func (m *Members) Info(node int) codec.ClusterInfo {
	m.t.Helper()
	info, err := m.ask(node)
	Check(m.t, err)
	return info
}

func (m *Members) ask(node int) (codec.ClusterInfo, error) {
	ctx, cancel := context.WithTimeout(context.Background(), Patience)
	defer cancel()
	return m.nodes[node].Cluster(ctx)
}

// ID returns what the cluster calls a node that runs.
func (m *Members) ID(node int) uint32 {
	m.t.Helper()
	return m.Info(node).Self
}

// Leader waits until a node that runs says that it leads a partition, and returns it.
// Of several that do, it is the one in the latest term.
func (m *Members) Leader(partition int) int {
	m.t.Helper()
	return m.leaderOf(func(info codec.ClusterInfo) codec.GroupInfo { return info.Partitions[partition] })
}

// CatalogLeader is Leader for the catalog.
func (m *Members) CatalogLeader() int {
	m.t.Helper()
	return m.leaderOf(func(info codec.ClusterInfo) codec.GroupInfo { return info.Catalog })
}

func (m *Members) leaderOf(group func(codec.ClusterInfo) codec.GroupInfo) (leader int) {
	m.t.Helper()
	var term uint64
	poll(m.t, func() (obstacle string) {
		obstacle = "there is no leader"
		for _, node := range m.running {
			info := m.Info(node)
			if g := group(info); g.Leader == info.Self && g.Term >= term {
				leader, term, obstacle = node, g.Term, ""
			}
		}
		return obstacle
	})
	return leader
}
