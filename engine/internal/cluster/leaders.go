package cluster

import (
	"context"
	"slices"
	"time"

	"github.com/gannetmq/gannet/engine/internal/mesh"
	"github.com/gannetmq/gannet/engine/internal/replica"
)

const (
	// handOverLag is how many entries a copy may lack to be made the leader. Its group takes no messages until it has them.
	handOverLag = 32
	// The pause between attempts doubles up to this, so that a node which cannot take over does not keep holding its group up.
	longestHandOverPause = 30 * time.Second
	// handOverTime bounds what handing over adds to a shutdown.
	handOverTime = 2 * time.Second
)

// spreadLeaders hands each partition that this node leads to the one that is to, once that is fit.
func (n *Node) spreadLeaders() {
	for i, c := range n.copies.each {
		heir := n.roster().Placement[i][0]
		switch status := c.Status(); {
		case status.Leader == heir:
			c.handOverPause = 0
		case status.Leading && time.Since(c.handedOver) >= c.handOverPause && isFit(status, heir) && n.isServing(heir):
			c.handedOver, c.handOverPause = time.Now(), min(max(2*c.handOverPause, reconcileEvery), longestHandOverPause)
			c.HandOver(heir)
		}
	}
}

func isFit(group replica.Status, id mesh.ID) bool {
	return slices.ContainsFunc(group.Members, func(m replica.MemberStatus) bool {
		return m.Node == id && m.Voter && m.Active && m.Lag <= handOverLag
	})
}

func (n *Node) isServing(id mesh.ID) bool {
	ctx, cancel := context.WithTimeout(n.life, surveyTime)
	defer cancel()
	r, err := n.reportOf(ctx, id)
	return err == nil && r.Serving
}

// HandOver has other nodes lead all that this one does, as far as there are any, and keeps them from handing it back.
func (n *Node) HandOver(ctx context.Context) {
	n.leaving.Store(true)
	ctx, cancel := context.WithTimeout(ctx, handOverTime)
	defer cancel()
	if ctx.Err() != nil {
		return
	}
	n.news.until(ctx, retryEvery, func() bool {
		reports, done := n.gather(ctx), true
		for _, g := range n.groups {
			if heir := bestHeir(g.Status(), reports); heir != 0 {
				g.HandOver(heir)
				done = false
			}
		}
		return done
	})
}

// bestHeir returns the voter that lacks least among those that stay, or 0 if this node has nothing to hand over or nobody to take it.
func bestHeir(group replica.Status, reports reports) mesh.ID {
	var best replica.MemberStatus
	for _, m := range group.Members {
		if group.Leading && m.Voter && m.Active && reports[m.Node].Serving && (best.Node == 0 || m.Lag < best.Lag) {
			best = m
		}
	}
	return best.Node
}

// groups yields the catalog's group and those of the open partitions.
func (n *Node) groups(yield func(replica.GroupID, *replica.Group) bool) {
	for i, c := range n.copies.each {
		if !yield(replica.GroupID(i), c.Group) {
			return
		}
	}
	yield(replica.CatalogGroup, n.catalogGroup)
}
