package replica

import (
	"os"
	"slices"

	"go.etcd.io/raft/v3"
	pb "go.etcd.io/raft/v3/raftpb"
	"go.etcd.io/raft/v3/tracker"

	"github.com/gannetmq/gannet/engine/internal/mesh"
)

// nearBytes is how far behind a copy may be, and still be made a voter or the leader.
const nearBytes = 8 << 20

// wish is the nodes that should have a copy. Without voters, it is those that have one.
type wish struct{ voters, learners []mesh.ID }

// Want says which nodes should have a copy with a vote, and which one without. Whoever
// leads works towards that, one change at a time. Until then the group keeps its nodes.
func (g *Group) Want(voters []mesh.ID, learners ...mesh.ID) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.wanted = (wish{slices.Clone(voters), slices.Clone(learners)}); g.running && g.isLeader() {
		g.askAll()
	}
}

func (g *Group) shouldVote(m member) bool {
	return len(g.wanted.voters) == 0 || slices.Contains(g.wanted.voters, m.node())
}

func (g *Group) isWanted(m member) bool {
	return g.shouldVote(m) || slices.Contains(g.wanted.learners, m.node())
}

// converge takes the next step, and reports whether a change of members is under way.
func (g *Group) converge() bool {
	t := g.tenure
	if t != nil {
		t.overlooked = t.writingAhead
	}
	if g.changeIndex > g.acknowledged && g.changeTerm == g.term {
		return true
	}
	term, _ := g.places.Term(g.acknowledged)
	if !g.isLeader() || term != g.term || t != nil && (t.writingAhead || t.isEnding()) || t == nil && !g.isUnfit() {
		return false
	}
	kind, m := g.nextChange()
	if m == 0 {
		return false
	}
	if m == g.record.Self {
		g.handOver(0)
		return false
	}
	if g.raw.ProposeConfChange(&pb.ConfChange{Type: kind.Enum(), NodeId: new(uint64(m))}) != nil {
		return false
	}
	g.advance()
	g.changeIndex, g.changeTerm = g.lastIndex, g.term
	return true
}

// nextChange returns what to do to a member, or 0 for that. Copies come before they go, unless they are of no use.
func (g *Group) nextChange() (pb.ConfChangeType, member) {
	r := &g.record
	for _, m := range r.members() {
		h := g.heard[m.node()]
		lost := h != nil && (h.Member != m || h.Unfit)
		useless := !g.isWanted(m) && (!r.isVoter(m) || !g.host.network.IsUp(m.node()))
		if (lost || useless) && g.canDoWithout(m) {
			return pb.ConfChangeRemoveNode, m
		}
	}
	if g.isUnfit() {
		return 0, 0
	}
	for _, m := range r.Learners {
		if g.shouldVote(m) && g.isNear(m) {
			return pb.ConfChangeAddNode, m
		}
	}
	for node, h := range g.heard {
		if g.isWanted(h.Member) && !h.Unfit && r.memberOn(node) == 0 {
			return pb.ConfChangeAddLearnerNode, h.Member
		}
	}
	for _, m := range r.Voters {
		switch {
		case g.shouldVote(m) || !g.hasWantedVoters() || !g.canDoWithout(m):
		case g.isWanted(m):
			return pb.ConfChangeAddLearnerNode, m
		default:
			return pb.ConfChangeRemoveNode, m
		}
	}
	return 0, 0
}

func (g *Group) hasWantedVoters() bool {
	return !slices.ContainsFunc(g.wanted.voters, func(node mesh.ID) bool { return !g.record.isVoter(g.record.memberOn(node)) })
}

// canDoWithout reports whether a majority of the other voters answers.
func (g *Group) canDoWithout(leaver member) bool {
	all, answering := 0, 0
	for _, m := range g.record.Voters {
		if m != leaver {
			if all++; g.answers(m) {
				answering++
			}
		}
	}
	return answering > all/2
}

func (g *Group) progress(m member) (progress tracker.Progress) {
	g.raw.WithProgress(func(id uint64, _ raft.ProgressType, p tracker.Progress) {
		if member(id) == m {
			progress = p
		}
	})
	return progress
}

// isNear reports whether another copy is sound, and keeps up with the leader.
func (g *Group) isNear(m member) bool {
	p := g.progress(m)
	return m != g.record.Self && g.answers(m) && !g.heard[m.node()].Unfit &&
		p.State == tracker.StateReplicate && p.Match >= g.places.base.Index && g.places.bytesFrom(p.Match+1) <= nearBytes
}

// successor returns the voter on a node, or with 0 the best one, if it could take over at once.
func (g *Group) successor(on mesh.ID) (best member) {
	rank := func(m member) uint64 {
		if g.shouldVote(m) {
			return g.progress(m).Match | 1<<63
		}
		return g.progress(m).Match
	}
	voters := g.record.Voters
	for i := range voters {
		m := voters[(i+int(g.config.ID))%len(voters)] // so that groups choose differently among equals
		if (on == 0 || m.node() == on) && g.isNear(m) && !g.heard[m.node()].DiskFull && (best == 0 || rank(m) > rank(best)) {
			best = m
		}
	}
	return best
}

func (g *Group) setMembers(state *pb.ConfState) {
	r := &g.record
	wasVoter := r.isVoter(r.Self)
	r.setMembers(state)
	g.logger.Info("the group has new members", "voters", nodesOf(r.Voters), "learners", nodesOf(r.Learners))
	if r.isAlone() { // there is nobody left to rebuild it from
		r.Unfit = ""
	}
	if !wasVoter && r.isVoter(r.Self) {
		g.workers.Go(func() { _ = os.RemoveAll(directory(g.config.Dir).damaged()) }) // the next that is set aside tries again
	}
	g.changed()
}

func nodesOf(members []member) (nodes []mesh.ID) {
	for _, m := range members {
		nodes = append(nodes, m.node())
	}
	return nodes
}
