package replica

import (
	"go.etcd.io/raft/v3"
	pb "go.etcd.io/raft/v3/raftpb"

	"github.com/gannetmq/gannet/engine/internal/mesh"
	"github.com/gannetmq/gannet/wal"
)

// office is who leads, as far as this copy knows.
type office struct {
	leader member
	term   uint64
	tenure *tenure
	// spentTerm is the last in which this copy can begin no tenure, so that a term names at most one.
	spentTerm uint64
	// heir is whom it wants to lead next, or 0 for the best, and offeredTerm the last in which it has asked one.
	heir        mesh.ID
	offeredTerm uint64
	// The last change of members that it has proposed has this index and term.
	changeIndex, changeTerm uint64
	// closing says that it is not to lead again.
	closing bool
}

// tenure lasts from the machine's Lead until its resign has returned.
type tenure struct {
	term   uint64
	resign func()
	// While it is leaving it can still commit, and once it is over it cannot.
	leaving, over bool
	// committed is the entry that Append waits for.
	committed *wal.Entry
	// No change of members can be proposed while it is writingAhead. One that was overlooked for that comes before the next entry.
	writingAhead, overlooked bool
}

func (t *tenure) isEnding() bool { return t.leaving || t.over }

func (g *Group) isLeader() bool { return g.leader == g.record.Self }

func (g *Group) noteLeader() {
	status := g.raw.BasicStatus()
	leader, term := member(status.Lead), status.GetTerm()
	if leader == g.leader && term == g.term {
		return
	}
	if term > g.term { // an election is under way, and has time to end
		g.turnIn = max(g.turnIn, 2*g.roundTicks)
	}
	if g.leader, g.term, g.heir = leader, term, 0; leader != 0 {
		g.logger.Info("the group has a leader", "node", leader.node(), "term", term)
		g.hurryTicks = 0
	}
	g.endTenure()
	clear(g.heard)
	g.changed()
}

// mayLead is true once the entry that begins this copy's term is applied.
func (g *Group) mayLead() bool {
	return g.running && g.isLeader() && g.term > g.spentTerm && g.tenure == nil && !g.closing && !g.isUnfit() && g.appliedID().Term == g.term
}

func (g *Group) lead() {
	t, machine := &tenure{term: g.term}, g.machine
	g.tenure, g.spentTerm = t, t.term
	g.askAll()
	g.unlocked(func() { t.resign = machine.Lead(t.term) })
	g.changed()
}

// endTenure fails all appends from here on.
func (g *Group) endTenure() {
	if t := g.tenure; t != nil && !t.over {
		t.over = true
		g.work(&g.applying, g.applyAll)
		g.stirred.Broadcast()
	}
}

func (g *Group) resign() {
	g.unlocked(g.tenure.resign)
	g.tenure.over, g.tenure = true, nil
	g.stirred.Broadcast()
	g.changed()
	if g.running && g.isLeader() && g.term == g.spentTerm {
		g.abdicate()
	}
}

// HandOver has another voter lead, if this one does and that one is up to date: the one on a node, or with 0 the best.
func (g *Group) HandOver(to mesh.ID) { g.input(func() { g.handOver(to) }) }

func (g *Group) handOver(to mesh.ID) {
	if g.tenure != nil && g.successor(to) != 0 {
		g.heir = to
		g.beginLeaving()
	}
}

func (g *Group) beginLeaving() {
	g.tenure.leaving = true
	g.work(&g.applying, g.applyAll)
	g.stirred.Broadcast()
}

// leave lets the machine commit what it has, and hands over.
func (g *Group) leave() {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.closing = true; g.running && g.tenure != nil {
		g.beginLeaving()
	}
	for g.running && g.tenure != nil {
		g.stirred.Wait()
	}
}

// abdicate is for a leader that will have no tenure in this term. If there is
// no successor, or that does not take over, the group has an election.
func (g *Group) abdicate() {
	next := g.successor(g.heir)
	if next == 0 {
		next = g.successor(0)
	}
	if next == 0 || g.offeredTerm == g.term {
		g.endTerm(g.term)
		return
	}
	g.spentTerm, g.offeredTerm = g.term, g.term
	g.raw.TransferLeader(uint64(next))
}

// endTerm moves on to the next, which is always safe, and deposes whoever leads.
func (g *Group) endTerm(term uint64) {
	g.step(&pb.Message{Type: pb.MsgAppResp.Enum(), From: new(raft.LocalAppendThread), Term: new(term + 1)})
	g.noteLeader()
	g.hurry(0)
}

func (g *Group) tickOffice(count int) {
	if !g.isLeader() || g.raw.BasicStatus().LeadTransferee != raft.None {
		return
	}
	if g.isStalled() {
		g.logger.Error("a write to the log hangs; another copy is to lead")
		g.endTenure()
		g.abdicate()
		return
	}
	if g.ageReports(); count%askTicks == 0 {
		g.askAll()
	}
	if g.converge() {
		return
	}
	if g.pressure.DiskFull {
		g.handOver(0)
	}
	troubled := g.halted != nil || g.writeFailure != nil || g.isUnfit() && g.successor(0) != 0
	if g.tenure == nil && !g.closing && (g.term <= g.spentTerm || troubled && !g.record.isAlone()) {
		g.abdicate()
	}
}
