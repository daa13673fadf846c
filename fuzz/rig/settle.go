package rig

import (
	"fmt"
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/gannetmq/gannet/codec"
)

// Settle waits until each node that runs sees that all such are up, that each partition
// has a leader among them, and, unless a node is down, that nothing is left to move.
func (m *Members) Settle() {
	m.t.Helper()
	poll(m.t, func() string {
		for _, node := range m.running {
			info, err := m.ask(node)
			if err != nil {
				return fmt.Sprintf("the node at index %d does not answer: %v", node, err)
			}
			if obstacle := Unsettled(info, len(m.running)); obstacle != "" {
				return fmt.Sprintf("the node at index %d says that %s: %+v", node, obstacle, info)
			}
		}
		return ""
	})
}

// poll is Until for what costs a round of the cluster to find out, and can say what stands in the way.
func poll(t testing.TB, obstacle func() string) {
	t.Helper()
	for deadline := time.Now().Add(Patience); ; time.Sleep(10 * time.Millisecond) {
		if what := obstacle(); what == "" {
			return
		} else if time.Now().After(deadline) {
			t.Fatalf("still waiting, as %s", what)
		}
	}
}

// Unsettled returns what a cluster of which so many nodes run has yet to do, or "".
func Unsettled(info codec.ClusterInfo, running int) string {
	states, up := map[codec.NodeState]int{}, map[uint32]bool{}
	for _, n := range info.Nodes {
		if states[n.State]++; n.State == codec.NodeUp {
			up[n.ID] = true
		}
	}
	if len(up)+states[codec.NodeDrained] != running || states[codec.NodeDraining]+states[codec.NodeJoining] > 0 {
		return fmt.Sprintf("the nodes are %v", states)
	}
	whole := states[codec.NodeDown] == 0
	if !up[info.Catalog.Leader] || whole && voters(info.Catalog, up) < min(len(up), 3) {
		return "the catalog lacks a leader or voters"
	}
	if whole {
		return unbalanced(info, up)
	}
	if info.Topology != codec.Partitioned && slices.ContainsFunc(info.Partitions, func(p codec.GroupInfo) bool { return !up[p.Leader] }) {
		return "a partition has no leader"
	}
	return ""
}

func unbalanced(info codec.ClusterInfo, up map[uint32]bool) string {
	copies := map[codec.Topology]int{codec.PartitionReplica: min(len(up), 3), codec.Replicated: len(up), codec.Partitioned: 1}[info.Topology]
	held, led := map[uint32]int{}, map[uint32]int{}
	for node := range up {
		held[node], led[node] = 0, 0
	}
	for index, p := range info.Partitions {
		if !up[p.Leader] || len(p.Copies) != copies || voters(p, up) != copies {
			return fmt.Sprintf("partition %d lacks a leader, or has not just %d copies that vote", index, copies)
		}
		led[p.Leader]++
		for _, c := range p.Copies {
			held[c.Node]++
		}
	}
	if spread(held) > 1 || spread(led) > 1 {
		return fmt.Sprintf("the nodes hold %v partitions, and lead %v", held, led)
	}
	return ""
}

func voters(g codec.GroupInfo, up map[uint32]bool) (count int) {
	for _, c := range g.Copies {
		if up[c.Node] && c.Role != codec.RoleLearner {
			count++
		}
	}
	return count
}

func spread(shares map[uint32]int) int {
	sorted := slices.Sorted(maps.Values(shares))
	return sorted[len(sorted)-1] - sorted[0]
}
