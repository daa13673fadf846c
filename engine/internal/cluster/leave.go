package cluster

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/gannetmq/gannet/codec"
	"github.com/gannetmq/gannet/engine/internal/mesh"
	"github.com/gannetmq/gannet/engine/internal/replica"
)

const (
	// drainTime is how long a request waits for a node to be drained, before it says what is left.
	drainTime = 3 * time.Second
	// namedGroups is how many of those it names.
	namedGroups = 4
)

// Drain moves all partitions off a node, and takes its vote. An error with codec.CodeBusy says
// that this goes on, and what it waits for. It begins only if allowed, which is asked at that moment, has no objection.
func (n *Node) Drain(ctx context.Context, id mesh.ID, allowed func() error) error {
	if err := n.CatchUp(ctx); err != nil {
		return err
	}
	if m := n.roster().member(id); m == nil || !m.Draining {
		reports := n.gather(ctx)
		begin := func(r *roster) error {
			if err := allowed(); err != nil {
				return err
			}
			return n.beginDraining(r, id, reports)
		}
		if err := n.changeRoster(ctx, begin); err != nil {
			return err
		}
		n.log().Info("draining a node", "node", id)
	}
	limited, cancel := context.WithTimeout(ctx, drainTime)
	defer cancel()
	var left []string
	if n.news.until(limited, retryEvery, func() bool {
		left = n.gather(ctx).dependents(id, n.roster())
		return len(left) == 0
	}) {
		return nil
	}
	if more := len(left) - namedGroups; more > 0 {
		left = append(left[:namedGroups], fmt.Sprintf("and %d more", more))
	}
	return cmp.Or(ctx.Err(), codec.Errorf(codec.CodeBusy, "node %d is still draining: %s", id, strings.Join(left, "; ")))
}

// beginDraining refuses if any group could not move, or would have no majority afterwards.
func (n *Node) beginDraining(r *roster, id mesh.ID, reports reports) error {
	m := r.member(id)
	if m == nil {
		return codec.Errorf(codec.CodeNotFound, "there is no node %d", id)
	}
	for group, voters := range r.voters {
		switch {
		case !slices.Contains(voters, id) || n.isMajorityUp(voters) || reports.group(group).Leading:
		case len(voters) == 1:
			return codec.Errorf(codec.CodeConflict, "node %d is down, and has the only copy of %s; start it first", id, group)
		default:
			return codec.Errorf(codec.CodeNoMajority, "%s cannot move while the nodes %v are down; start them first", group, n.down(voters))
		}
	}
	if m.Draining = true; len(r.staying()) == 0 {
		return codec.Errorf(codec.CodeConflict, "node %d is the last that could hold the cluster's data", id)
	}
	r.place()
	for group, voters := range r.voters {
		if n.Mesh.IsUp(id) && !n.isMajorityUp(voters) { // one that is down is no loss
			return codec.Errorf(codec.CodeNoMajority, "without node %d, %s would have no majority while the nodes %v are down; start or remove them first",
				id, group, n.down(voters))
		}
	}
	return nil
}

// dependents says, of each group that may still count on a draining node, what it waits for.
func (all reports) dependents(id mesh.ID, r *roster) (left []string) {
	own := all[id]
	for group, wanted := range r.voters {
		g := all.group(group)
		_, holds := own.Groups[group]
		counted := slices.Contains(votersOf(g.Members), id) || g.has(id) && group != replica.CatalogGroup
		switch lacking := without(wanted, votersOf(g.Members)); {
		case !g.Leading && (holds || !own.Serving): // one that is starting has yet to open its copies
			left = append(left, group.String()+" has no leader")
		case !g.Leading:
		case counted && len(lacking) > 0:
			left = append(left, fmt.Sprintf("%s waits for node %d to catch up", group, lacking[0]))
		case counted:
			left = append(left, group.String()+" is being handed over")
		}
	}
	return left
}

// Remove drains a node, which may be down, and then ends its membership.
func (n *Node) Remove(ctx context.Context, id mesh.ID, allowed func() error) error {
	if err := n.Drain(ctx, id, allowed); err != nil {
		return err
	}
	if err := allowed(); err != nil { // again, as that may have taken seconds
		return err
	}
	if id == n.self { // the others would stop telling it of the catalog before it had heard the outcome
		_, err := askLeader[mesh.ID, none](ctx, n, callRemove, id)
		if n.askAround(ctx, nil); n.isRemoved() {
			return nil
		}
		return err
	}
	_, err := n.remove(ctx, n.self, id)
	return err
}

const callRemove = "remove"

// remove is for a node that has been drained. It goes on when that node, which may be the caller, is cut off.
func (n *Node) remove(_ context.Context, _, id mesh.ID) (none, error) {
	err := n.change(n.life, func(r *roster) error {
		r.Members = slices.DeleteFunc(r.Members, func(m member) bool { return m.ID == id && m.Draining })
		return nil
	})
	if err == nil {
		n.log().Info("removed a node", "node", id)
	}
	return none{}, err
}
