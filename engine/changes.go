package engine

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"

	"github.com/gannetmq/gannet/engine/internal/catalog"
	"github.com/gannetmq/gannet/engine/internal/cluster"
)

// changes takes requests to the catalog, and puts in force whatever that has become.
type changes struct {
	// asking is held from checking one of this broker's requests until its change is in force.
	asking sync.Mutex
	// asker is the connection, if any, whose request that is.
	asker atomic.Pointer[conn]
	// enforcing is held to put changes in force.
	enforcing sync.Mutex
}

// change returns once a request's change is on disk and in force. The connection may be nil.
func (b *Broker) change(ctx context.Context, asker *conn, request catalog.Request) error {
	if b.isNode() { // not under the lock, or without a majority each request would wait for those before it
		if err := b.node.CatchUp(ctx); err != nil {
			return err
		}
	}
	b.changes.asking.Lock()
	defer b.changes.asking.Unlock()
	b.changes.asker.Store(asker)
	defer b.changes.asker.Store(nil)
	if b.isNode() {
		return b.node.Change(ctx, request)
	}
	defer b.enforce()
	return b.accounts.catalog.Make(request)
}

// enforce puts all changes so far in force on this broker.
func (b *Broker) enforce() {
	b.changes.enforcing.Lock()
	defer b.changes.enforcing.Unlock()
	news := b.accounts.catalog.TakeNews()
	if news.UsersAdded || news.UsersChanged { // a node may have met what a new user has made before the user
		b.links.reviewRights()
		b.reviewShadows()
		b.withStore(storage.ReviewAccess)
	}
	if news.UsersChanged {
		b.reviewConnections(b.changes.asker.Load())
	}
	b.topics.review(news.Topics)
	b.links.review(news.Links)
}

// checkAdmin asks again whether a requester may make a change, as it can have lost that right while it waited.
func (r requester) checkAdmin() error {
	if r.conn != nil && !r.isAdmin() {
		return r.notAdmin("the change")
	}
	return nil
}

// isMade reports whether a change has been made, even if some node has yet to put it in force.
func isMade(err error) bool { return err == nil || errors.Is(err, cluster.ErrNotInForce) }
