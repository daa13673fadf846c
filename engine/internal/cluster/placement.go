package cluster

import (
	"cmp"
	"slices"

	"github.com/gannetmq/gannet/codec"
	"github.com/gannetmq/gannet/engine/internal/mesh"
)

// replicas is how many copies a partition has in the topology partition-replica.
const replicas = 3

func copiesIn(topology codec.Topology, nodes int) int {
	switch topology {
	case codec.Replicated:
		return nodes
	case codec.Partitioned:
		return 1
	}
	return min(replicas, nodes)
}

// load counts something for each node.
type load map[mesh.ID]int

func (l load) compare(a, b mesh.ID) int { return cmp.Compare(l[a], l[b]) }

// place gives each partition its copies on the nodes that stay, and each of those an even share.
// It moves a copy only if its node is leaving, or has two more than another.
func (r *roster) place() {
	nodes, held := r.staying(), load{}
	for i, holders := range r.Placement {
		r.Placement[i] = slices.DeleteFunc(holders, func(id mesh.ID) bool { return !slices.Contains(nodes, id) })
		for _, id := range r.Placement[i] {
			held[id]++
		}
	}
	for i := range r.Placement {
		for len(r.Placement[i]) < copiesIn(r.Topology, len(nodes)) {
			id := slices.MinFunc(without(nodes, r.Placement[i]), held.compare)
			r.Placement[i] = append(r.Placement[i], id)
			held[id]++
		}
	}
	for r.evenOutCopies(nodes, held) {
	}
	for r.evenOutLeaders(nodes) {
	}
}

func without(all, some []mesh.ID) []mesh.ID {
	return slices.DeleteFunc(slices.Clone(all), func(id mesh.ID) bool { return slices.Contains(some, id) })
}

// evenOutCopies moves one from the fullest node to the emptiest, and reports whether that was needed.
func (r *roster) evenOutCopies(nodes []mesh.ID, held load) bool {
	from, to := slices.MaxFunc(nodes, held.compare), slices.MinFunc(nodes, held.compare)
	if held[from]-held[to] < 2 {
		return false
	}
	for _, holders := range r.Placement { // of which the fuller node has one that the other lacks
		if i := slices.Index(holders, from); i >= 0 && !slices.Contains(holders, to) {
			holders[i] = to
			break
		}
	}
	held[from]--
	held[to]++
	return true
}

// evenOutLeaders has a node lead one partition less, and another that leads two less than it one more.
// It reports whether that was possible.
func (r *roster) evenOutLeaders(nodes []mesh.ID) bool {
	led := load{}
	for _, holders := range r.Placement {
		led[holders[0]]++
	}
	return slices.ContainsFunc(nodes, func(from mesh.ID) bool {
		return r.passOn(from, func(id mesh.ID) bool { return led[id] <= led[from]-2 }, map[mesh.ID]bool{from: true})
	})
}

// passOn gives one of a node's partitions to another holder that has room, or that can in turn pass one on.
func (r *roster) passOn(from mesh.ID, hasRoom func(mesh.ID) bool, tried map[mesh.ID]bool) bool {
	takes := func(id mesh.ID) bool {
		if tried[id] {
			return false
		}
		tried[id] = true
		return r.passOn(id, hasRoom, tried)
	}
	for _, accepts := range []func(mesh.ID) bool{hasRoom, takes} {
		for _, holders := range r.Placement {
			if holders[0] != from {
				continue
			}
			if i := slices.IndexFunc(holders, accepts); i > 0 {
				holders[0], holders[i] = holders[i], holders[0]
				return true
			}
		}
	}
	return false
}
