package cluster

import (
	"cmp"
	"context"
	"slices"
	"sync"

	"github.com/gannetmq/gannet/codec"
	"github.com/gannetmq/gannet/engine/internal/mesh"
	"github.com/gannetmq/gannet/engine/internal/partition"
	"github.com/gannetmq/gannet/engine/internal/replica"
)

const callReport = "report"

// report is what a node tells the other members of itself.
type report struct {
	Revision uint64 `json:"revision"`
	// Serving says that it has started, and is not shutting down.
	Serving bool                            `json:"serving"`
	Groups  map[replica.GroupID]groupReport `json:"groups"`
}

// groupReport is one node's view of a group. Only a leader's is complete.
type groupReport struct {
	Leader   mesh.ID                `json:"leader"`
	Leading  bool                   `json:"leading"`
	Term     uint64                 `json:"term"`
	Members  []replica.MemberStatus `json:"members"`
	Messages int                    `json:"messages"`
	Bytes    int64                  `json:"bytes"`
}

func (g groupReport) has(id mesh.ID) bool {
	return slices.ContainsFunc(g.Members, func(m replica.MemberStatus) bool { return m.Node == id })
}

func votersOf(members []replica.MemberStatus) (ids []mesh.ID) {
	for _, m := range members {
		if m.Voter {
			ids = append(ids, m.Node)
		}
	}
	return ids
}

func (n *Node) report(context.Context, mesh.ID, none) (report, error) {
	r := report{Revision: n.shared.revision(), Serving: n.enforced.Load() != 0 && !n.leaving.Load(), Groups: map[replica.GroupID]groupReport{}}
	for id, group := range n.groups {
		s := group.Status()
		g := groupReport{Leader: s.Leader, Leading: s.Leading, Term: s.Term, Members: s.Members}
		n.copies.whileLeading(int(id), func(p *partition.Partition) {
			p.Lock()
			defer p.Unlock()
			info := p.Info()
			g.Messages, g.Bytes = info.Messages, info.Bytes
		})
		r.Groups[id] = g
	}
	return r, nil
}

func (n *Node) reportOf(ctx context.Context, id mesh.ID) (report, error) {
	return mesh.Call[none, report](ctx, n.Mesh, id, callReport, none{})
}

// reports has those of the nodes that have answered.
type reports map[mesh.ID]report

func (n *Node) gather(ctx context.Context) reports {
	ctx, cancel := context.WithTimeout(ctx, surveyTime)
	defer cancel()
	var mu sync.Mutex
	all := reports{}
	n.Mesh.WithEachUp(func(id mesh.ID) {
		if r, err := n.reportOf(ctx, id); err == nil {
			mu.Lock()
			defer mu.Unlock()
			all[id] = r
		}
	})
	return all
}

// group returns the view of the newest leader, or if none has answered, the newest of any copy's.
func (all reports) group(id replica.GroupID) (best groupReport) {
	for _, r := range all {
		if g := r.Groups[id]; len(g.Members) > 0 && (g.Leading && !best.Leading || g.Leading == best.Leading && g.Term >= best.Term) {
			best = g
		}
	}
	if !best.Leading {
		best.Leader = 0
	}
	return best
}

// voters yields each group, with the nodes that are to vote in it.
func (r *roster) voters(yield func(replica.GroupID, []mesh.ID) bool) {
	for i, holders := range r.Placement {
		if !yield(replica.GroupID(i), holders) {
			return
		}
	}
	yield(replica.CatalogGroup, r.catalogVoters())
}

// Info describes the cluster, as far as its nodes answer. It needs no majority.
func (n *Node) Info(ctx context.Context) codec.ClusterInfo {
	r, reports := n.roster(), n.gather(ctx)
	info := codec.ClusterInfo{ID: r.Cluster, Topology: r.Topology, Self: uint32(n.self)}
	for _, m := range r.Members {
		info.Nodes = append(info.Nodes, codec.NodeInfo{ID: uint32(m.ID), Address: m.Address, ClientAddress: m.ClientAddress, State: reports.stateOf(m, r)})
	}
	for id, wanted := range r.voters {
		if g := reports.group(id).info(wanted); id == replica.CatalogGroup {
			info.Catalog = g
		} else {
			info.Partitions = append(info.Partitions, g)
		}
	}
	return info
}

func (all reports) stateOf(m member, r *roster) codec.NodeState {
	own, answers := all[m.ID]
	switch {
	case !answers:
		return codec.NodeDown
	case m.Draining && len(all.dependents(m.ID, r)) > 0:
		return codec.NodeDraining
	case m.Draining:
		return codec.NodeDrained
	}
	for id, wanted := range r.voters {
		// It is asked too, as a leader counts a wiped copy until that has been replaced.
		votes := slices.Contains(votersOf(all.group(id).Members), m.ID) && slices.Contains(votersOf(own.Groups[id].Members), m.ID)
		if slices.Contains(wanted, m.ID) && !votes {
			return codec.NodeJoining
		}
	}
	return codec.NodeUp
}

// info lists the copies that are yet to be made as learners. If no node of the group answers, it lists those that should be there.
func (g groupReport) info(wanted []mesh.ID) codec.GroupInfo {
	info := codec.GroupInfo{Leader: uint32(g.Leader), Term: g.Term, Messages: g.Messages, Bytes: g.Bytes}
	for _, m := range g.Members {
		c := codec.CopyInfo{Node: uint32(m.Node), Role: codec.RoleLearner, Lag: m.Lag}
		if m.Node == g.Leader {
			c.Role = codec.RoleLeader
		} else if m.Voter {
			c.Role = codec.RoleFollower
		}
		info.Copies = append(info.Copies, c)
	}
	absent := codec.RoleLearner
	if len(g.Members) == 0 {
		absent = codec.RoleFollower
	}
	for _, id := range wanted {
		if !g.has(id) {
			info.Copies = append(info.Copies, codec.CopyInfo{Node: uint32(id), Role: absent})
		}
	}
	slices.SortFunc(info.Copies, func(a, b codec.CopyInfo) int { return cmp.Compare(a.Node, b.Node) })
	return info
}

// Obstacle returns why clients should rather use another node, or nil.
func (n *Node) Obstacle() error {
	if n.catalogLeader() == 0 {
		return n.noMajority(context.Background(), "nothing can be changed")
	}
	for id, group := range n.groups {
		if failure := group.Status().Failure; failure != nil {
			return codec.Errorf(codec.CodeDiskFailed, "this node's copy of %s has failed: %v", id, failure)
		}
	}
	return nil
}

// Store tells how full this node's own disk is.
func (n *Node) Store() codec.StoreInfo { return n.store.Info() }
