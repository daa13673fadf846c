package replica

import (
	"slices"

	pb "go.etcd.io/raft/v3/raftpb"

	"github.com/gannetmq/gannet/engine/internal/mesh"
)

const (
	hurryTicks = electionTicks
	// A turn is longer than a tick, as the nodes do not tick at the same moment.
	turnTicks = 2
	// doubtTicks is time enough for an election without this copy's vote.
	doubtTicks = 3 * electionTicks
)

// election says when this copy campaigns early, and when it keeps out. Raft does the rest.
type election struct {
	// hurryTicks is how much longer it does not wait for the election timeout. Its turn comes in turnIn, and then after roundTicks.
	hurryTicks, turnIn, roundTicks int
	// doubtedTicks is how long the copies of all voters have answered while the record has a Doubt.
	doubtedTicks int
}

// lostContact spares the group its timeout when the leader's process has died. If that is
// alive after all, the other followers still hear it, and PreVote keeps it in office.
func (g *Group) lostContact(with mesh.ID) {
	if gone := g.leader; gone != 0 && gone.node() == with {
		_ = g.raw.ForgetLeader() // which never fails
		g.noteLeader()
		g.hurry(gone)
	}
}

// hurry has the voters but one campaign in turn, so that they do not split the vote. The order differs by group, which spreads the leaders.
func (g *Group) hurry(without member) {
	rivals := slices.DeleteFunc(slices.Clone(g.record.Voters), func(m member) bool { return m == without })
	place := slices.Index(rivals, g.record.Self)
	if place < 0 {
		return
	}
	g.hurryTicks, g.roundTicks = hurryTicks, turnTicks*len(rivals)
	if g.turnIn = 1 + turnTicks*((place+int(g.config.ID))%len(rivals)); g.record.isAlone() {
		g.campaign()
	}
}

func (g *Group) campaign() {
	_ = g.raw.Campaign() // which never fails
	g.roundTicks *= 2    // or slow disks would lose each election
	g.turnIn = g.roundTicks
}

func (g *Group) tickElection(count int) {
	if g.hurryTicks > 0 {
		if g.hurryTicks, g.turnIn = g.hurryTicks-1, g.turnIn-1; g.turnIn == 0 {
			g.campaign()
		}
	}
	if g.record.Doubt == 0 {
		return
	}
	if g.ageReports(); count%askTicks == 0 {
		g.callRoll()
	}
	if g.doubtedTicks++; slices.ContainsFunc(g.record.Voters, g.isAbsent) {
		g.doubtedTicks = 0
	}
	if g.doubtedTicks > doubtTicks || g.places.last() >= g.record.Doubt {
		g.record.Doubt, g.doubtedTicks = 0, 0
		g.saveSoon()
	}
}

// isAbsent is also true of a copy whose node is up and has yet to open it.
func (g *Group) isAbsent(m member) bool {
	return m != g.record.Self && (!g.host.network.IsUp(m.node()) || g.heard[m.node()] == nil)
}

// isSilent reports whether the copy is of no use to a leader, which should not count it in its majority.
func (g *Group) isSilent() bool {
	return !g.isLeader() && (g.writeFailure != nil || g.halted != nil && !g.isUnfit())
}

func (g *Group) mayCampaign() bool { return g.halted == nil && g.record.Doubt == 0 }

// heeds reports whether Raft should hear a message. To Raft, the others are lost on the way.
func (g *Group) heeds(m *pb.Message) bool {
	switch kind := m.GetType(); {
	case kind == pb.MsgHeartbeat && m.GetCommit() > g.lastIndex && m.GetTerm() >= g.term:
		// Raft would panic. Only a new term makes a leader forget what a follower has had.
		g.logger.Error("this copy has lost entries that it had fsynced; it gets them again", "last", g.lastIndex, "committed", m.GetCommit())
		g.record.Doubt = max(g.record.Doubt, m.GetCommit())
		g.endTerm(m.GetTerm())
		return false
	case kind == pb.MsgHeartbeat:
		return true
	case g.isSilent():
		return false
	case kind == pb.MsgPreVote || kind == pb.MsgVote:
		return m.GetIndex() >= g.record.Doubt
	case kind == pb.MsgTimeoutNow:
		return g.mayCampaign()
	}
	return true
}

// maySay is the same for what Raft sends.
func (g *Group) maySay(m *pb.Message) bool {
	if kind := m.GetType(); kind == pb.MsgPreVote || kind == pb.MsgVote {
		return g.mayCampaign() && !g.isSilent()
	}
	return !g.isSilent()
}
