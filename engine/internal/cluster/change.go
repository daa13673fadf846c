package cluster

import (
	"context"
	"crypto/rand"
	"errors"
	"time"

	"github.com/gannetmq/gannet/codec"
	"github.com/gannetmq/gannet/engine/internal/catalog"
	"github.com/gannetmq/gannet/engine/internal/mesh"
)

const (
	// patience is how long a change waits for a leader, for its commit, and for each node to put it in force.
	// It outlasts an election, and the time that it takes to find a node silent.
	patience = mesh.SilenceLimit + time.Second
	// retryEvery is the pause before a node is asked again.
	retryEvery = 50 * time.Millisecond
	// maxTries is how often other changes may come before one.
	maxTries = 100
)

// CatchUp waits until this node has all changes that have been made, so that no request is refused for what is out of date.
func (n *Node) CatchUp(ctx context.Context) error {
	limited, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	var revision uint64
	found := n.news.until(limited, retryEvery, func() bool {
		var err error
		revision, err = askLeader[none, uint64](limited, n, callRevision, none{})
		return err == nil
	})
	if !found || !n.news.await(limited, func() bool { return n.shared.revision() >= revision }) {
		return n.noMajority(ctx, "nothing was changed")
	}
	return nil
}

// askLeader does not trouble one that cannot commit, since what that logs might take effect much later.
func askLeader[Q, A any](ctx context.Context, n *Node, name string, request Q) (answer A, err error) {
	leader := n.catalogLeader()
	if leader == 0 {
		return answer, errNotLeader
	}
	return mesh.Call[Q, A](ctx, n.Mesh, leader, name, request)
}

// catalogLeader returns 0 unless both it and a majority of the voters are up.
func (n *Node) catalogLeader() mesh.ID {
	status := n.catalogGroup.Status()
	if status.Leader == 0 || !n.Mesh.IsUp(status.Leader) || !n.isMajorityUp(votersOf(status.Members)) {
		return 0
	}
	return status.Leader
}

func (n *Node) isMajorityUp(voters []mesh.ID) bool { return 2*len(n.down(voters)) < len(voters) }

// down returns those of some nodes that do not answer.
func (n *Node) down(nodes []mesh.ID) (down []mesh.ID) {
	for _, id := range nodes {
		if !n.Mesh.IsUp(id) {
			down = append(down, id)
		}
	}
	return down
}

// noMajority returns the error of one who has given up waiting, unless that is because ctx has ended.
func (n *Node) noMajority(ctx context.Context, consequence string) error {
	if ctx.Err() != nil {
		return ctx.Err()
	}
	voters := votersOf(n.catalogGroup.Status().Members)
	return codec.Errorf(codec.CodeNoMajority, "%s: node %d reaches %d of the %d nodes that vote on the catalog, and no leader that has most of them",
		consequence, n.self, len(voters)-len(n.down(voters)), len(voters))
}

// Change follows CatchUp. It returns nil once a majority has a request's change on disk, and it is in force on all nodes that are up.
// An error that matches ErrNotInForce names the nodes that lag.
func (n *Node) Change(ctx context.Context, request catalog.Request) error {
	revision, err := n.enact(ctx, request)
	if err != nil {
		return err
	}
	return n.spread(revision)
}

// enact returns the revision that a request has made, once a majority has that on disk.
func (n *Node) enact(ctx context.Context, request catalog.Request) (revision uint64, err error) {
	for range maxTries {
		entry, revision, err := n.Catalog.Prepare(request)
		if err != nil {
			return 0, err
		}
		if won, err := n.commit(ctx, entry, revision); won || err != nil {
			return revision, err
		}
	}
	return 0, codec.Errorf(codec.CodeBusy, "%d other changes have come before this one; try again", maxTries)
}

// commit proposes an entry until the catalog has its revision, and reports whether it was the one to make that.
func (n *Node) commit(ctx context.Context, entry []byte, revision uint64) (won bool, err error) {
	var t ticket
	var o outcome
	rand.Read(t[:])
	n.shared.awaited.Store(t, &o)
	defer n.shared.awaited.Delete(t)

	limited, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	err = errNotLeader
	decided := n.news.until(limited, retryEvery, func() bool {
		if err != nil && n.shared.revision() < revision {
			_, err = askLeader[[]byte, none](limited, n, callPropose, append(t[:], entry...))
		}
		return n.shared.revision() >= revision
	})
	switch {
	case o.won.Load():
		return true, nil
	case !decided && errors.Is(err, codec.CodeDiskFailed):
		return false, err
	case !decided || o.unknown.Load():
		return false, n.noMajority(ctx, "the change may or may not take effect")
	}
	return false, nil
}

// change is CatchUp and changeRoster.
func (n *Node) change(ctx context.Context, edit func(*roster) error) error {
	if err := n.CatchUp(ctx); err != nil {
		return err
	}
	return n.changeRoster(ctx, edit)
}

// changeRoster does not fail for a node that lags, which may be the very one to be replaced.
func (n *Node) changeRoster(ctx context.Context, edit func(*roster) error) error {
	revision, err := n.enact(ctx, editRoster(edit))
	if err != nil {
		return err
	}
	if err := n.spread(revision); err != nil && n.life.Err() == nil {
		n.log().Warn("the members have changed, and not all have heard of it", "error", err)
	}
	return nil
}
