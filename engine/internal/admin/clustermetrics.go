package admin

import (
	"fmt"
	"strconv"

	"github.com/gannetmq/gannet/codec"
)

// group is a partition or the catalog, with its label.
type group struct {
	label string
	codec.GroupInfo
}

func (e *exposition) cluster(c *codec.ClusterInfo) {
	e.gauge("gannet_cluster_node", uint64(c.Self), "The number of this node.")
	states := map[codec.NodeState]int{}
	for _, node := range c.Nodes {
		states[node.State]++
	}
	e.family("gannet_cluster_nodes", "gauge", "The members, as this node sees them.")
	for _, state := range []codec.NodeState{codec.NodeUp, codec.NodeDown, codec.NodeJoining, codec.NodeDraining, codec.NodeDrained} {
		e.sample("gannet_cluster_nodes", `{state="`+string(state)+`"}`, states[state])
	}

	groups := []group{{"catalog", c.Catalog}}
	for index, p := range c.Partitions {
		groups = append(groups, group{strconv.Itoa(index), p})
	}
	ofEach := func(name, help string, value func(*group) uint64) {
		e.family(name, "gauge", help)
		for _, g := range groups {
			e.sample(name, `{partition="`+g.label+`"}`, value(&g))
		}
	}
	ofEach("gannet_cluster_leader", "The node that leads, or 0 while there is none.", func(g *group) uint64 { return uint64(g.Leader) })
	ofEach("gannet_cluster_term", "It rises with each election.", func(g *group) uint64 { return g.Term })

	// Only the leader tells, so that the series of all nodes have each copy once.
	e.family("gannet_cluster_lag_entries", "gauge", "Entries that a copy lacks, of the logs that this node leads.")
	for _, g := range groups {
		for _, one := range g.Copies {
			if g.Leader == c.Self {
				e.sample("gannet_cluster_lag_entries", fmt.Sprintf(`{partition="%s",node="%d"}`, g.label, one.Node), one.Lag)
			}
		}
	}
}
