package rig

import (
	"testing"

	"github.com/gannetmq/gannet/engine"
)

// Cluster is embedded brokers that are the nodes of one cluster.
type Cluster struct {
	*Members
	// Nodes are in the order in which they were added. Stop and start them through Members.
	Nodes []*Site
}

// NewCluster starts nodes as NewSite does, each on a directory of its own, and waits until
// they have settled. The first is the founder, and only it gets config.Store.Dir.
func NewCluster(t testing.TB, nodes int, config engine.Config) *Cluster {
	t.Helper()
	Alone(t, "it makes a cluster of them itself")
	return newCluster(t, nil, nodes, config)
}

// NewCluster is the function of that name, for nodes that reach each other through the network.
func (n *Network) NewCluster(nodes int, config engine.Config) *Cluster {
	n.t.Helper()
	Alone(n.t, "it makes a cluster of them itself")
	return newCluster(n.t, n, nodes, config)
}

func newCluster(t testing.TB, network *Network, nodes int, config engine.Config) *Cluster {
	t.Helper()
	c := new(Cluster)
	c.Members = NewMembers(t, network, nodes, func(index int, join []string) Node {
		config := config
		if config.Cluster.Listen, config.Cluster.Join = "127.0.0.1:0", join; index > 0 {
			config.Store.Dir = ""
		}
		if network != nil {
			config.Cluster.Dial = network.Dialer(index)
		}
		c.Nodes = append(c.Nodes, NewSite(t, config))
		return c.Nodes[index]
	})
	return c
}
