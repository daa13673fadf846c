package replica

import (
	"cmp"
	"errors"

	"github.com/gannetmq/gannet/engine/internal/mesh"
)

// Status is a group as one copy sees it.
type Status struct {
	// Leader is 0 if there is none.
	Leader        mesh.ID
	Term, Applied uint64
	// Leading says that this copy's machine leads, and Voter that the copy has a vote.
	Leading, Voter bool
	Members        []MemberStatus
	// Failure is what is wrong with this copy, or nil.
	Failure error
}

// MemberStatus is one copy. Only the leader knows more than Node and Voter.
type MemberStatus struct {
	Node          mesh.ID
	Voter, Active bool
	// Lag is how many committed entries it lacks.
	Lag uint64
}

// Status returns how the group is now.
func (g *Group) Status() Status {
	g.mu.Lock()
	defer g.mu.Unlock()
	r := &g.record
	s := Status{Term: g.term, Applied: r.Applied, Voter: r.isVoter(r.Self), Failure: cmp.Or(g.stopped, g.halted, g.writeFailure)}
	if s.Failure == nil && g.isUnfit() {
		s.Failure = errors.New(r.Unfit)
	}
	if g.running {
		s.Leader, s.Leading = g.leader.node(), g.tenure != nil && !g.tenure.isEnding()
	}
	leads := g.running && g.isLeader()
	for _, m := range r.members() {
		status := MemberStatus{Node: m.node(), Voter: r.isVoter(m)}
		if leads {
			status.Active, status.Lag = g.answers(m), r.Applied-min(g.progress(m).Match, r.Applied)
		}
		s.Members = append(s.Members, status)
	}
	return s
}
