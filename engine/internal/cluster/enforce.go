package cluster

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/gannetmq/gannet/codec"
	"github.com/gannetmq/gannet/engine/internal/mesh"
)

const callEnforce = "catalog-enforce"

// spread waits until a revision is in force on all nodes that are up. Any other catches up when it is back.
// It outlives the request, whose connection the change itself may end.
func (n *Node) spread(revision uint64) error {
	limited, cancel := context.WithTimeout(n.life, n.enforceTime)
	defer cancel()
	var mu sync.Mutex
	var late []string
	n.Mesh.WithEachUp(func(id mesh.ID) {
		if !n.news.until(limited, retryEvery, func() bool {
			_, err := mesh.Call[uint64, none](limited, n.Mesh, id, callEnforce, revision)
			return err == nil || !n.Mesh.IsUp(id)
		}) {
			mu.Lock()
			defer mu.Unlock()
			late = append(late, fmt.Sprint("node ", id))
		}
	})
	if len(late) == 0 {
		return nil
	}
	slices.Sort(late)
	return notInForce{codec.Errorf(codec.CodeUnknownOutcome, "the change is made, but is not yet in force on %s; see to the disk there, or stop the node",
		strings.Join(late, " and "))}
}

// ErrNotInForce matches the error of a change that is made, and which some node has yet to put in force.
var ErrNotInForce = errors.New("the change is not in force on all nodes")

type notInForce struct{ error }

func (e notInForce) Unwrap() []error { return []error{e.error, ErrNotInForce} }

// awaitEnforced is done once a node that has no clients yet has the change, as it puts all in force before it serves.
// One that is being closed has no clients left.
func (n *Node) awaitEnforced(ctx context.Context, _ mesh.ID, revision uint64) (none, error) {
	if n.news.await(ctx, func() bool {
		return n.shared.revision() >= revision && n.broker.Load() == nil || n.enforced.Load() >= revision || n.life.Err() != nil
	}) {
		return none{}, nil
	}
	return none{}, ctx.Err()
}

// enforce puts the catalog in force, unless it is. It is for one goroutine at a time.
func (n *Node) enforce() {
	v, broker := n.shared.view.Load(), *n.broker.Load()
	if v.Revision == n.enforced.Load() {
		return
	}
	if v.Roster != n.announced {
		n.announced = v.Roster
		broker.Announce(v.Roster.clientAddresses())
	}
	broker.Enforce()
	n.enforced.Store(v.Revision)
	n.news.ring()
}
