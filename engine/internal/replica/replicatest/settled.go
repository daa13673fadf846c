package replicatest

import (
	"slices"

	"github.com/gannetmq/gannet/engine/internal/mesh"
	"github.com/gannetmq/gannet/engine/internal/replica"
)

// Settled reports whether a leader's members are just these, and each answers and has all that is committed.
func Settled(leader replica.Status, voters []mesh.ID, learners ...mesh.ID) bool {
	return leader.Leading && len(leader.Members) == len(voters)+len(learners) && !slices.ContainsFunc(leader.Members, func(m replica.MemberStatus) bool {
		wanted := learners
		if m.Voter {
			wanted = voters
		}
		return !slices.Contains(wanted, m.Node) || !m.Active || m.Lag > 0
	})
}
