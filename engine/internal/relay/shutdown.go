package relay

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/gannetmq/gannet/engine/internal/catalog"
	"github.com/gannetmq/gannet/engine/internal/courier"
	"github.com/gannetmq/gannet/engine/internal/mesh"
	"github.com/gannetmq/gannet/internal/dial"
)

const (
	settleCall = "settle"
	// settleTime is how long a node that shuts down waits for the others to settle.
	settleTime = time.Second
)

// Settle begins a shutdown, and waits until what the loops of all nodes have sent to leaders has taken effect.
// The others may be shutting down too, and could not store it once this node has gone.
func (r *Relay) Settle() {
	ctx, cancel := context.WithTimeout(r.life, settleTime)
	defer cancel()
	r.config.Mesh.WithEachUp(func(node mesh.ID) {
		_, _ = mesh.Call[none, none](ctx, r.config.Mesh, node, settleCall, none{}) // at worst some messages come again
	})
}

// settle is one node's part of that: a barrier from each front.
func (r *Relay) settle(ctx context.Context, _ mesh.ID, _ none) (none, error) {
	passed := make(chan none, len(r.fronts))
	r.tellAll(func(f *front) {
		c := f.clientOf(f.port.NewClient(nil, courier.Identity{Session: catalog.LinkSession()}))
		f.start(&errand{client: c, request: courier.Request{Kind: courier.ToAwait}, left: f.all, done: func(*errand) { passed <- none{} }})
		f.forget(c)
	})
	for range r.fronts {
		select {
		case <-passed:
		case <-ctx.Done():
		case <-r.life.Done():
		}
	}
	return none{}, nil
}

// Quiesce is for a shutdown, once the loops take no more messages. When it returns all
// are answered, and only plain subscriptions get more.
func (r *Relay) Quiesce() {
	r.awaitProposals()
	if r.life.Err() == nil && !r.closing.Swap(true) {
		var told sync.WaitGroup
		told.Add(len(r.fronts))
		r.tellAll(func(f *front) {
			f.windDown()
			told.Done()
		})
		told.Wait()
	}
}

// Dismiss does nothing, as no front holds claims.
func (r *Relay) Dismiss() {}

// Close waits for what the loops have sent last, and ends all links. The loops still run.
func (r *Relay) Close() error {
	r.awaitProposals()
	r.end()
	r.worker.Wait()
	return nil
}

// awaitProposals gives up on those that have no leader to go to.
func (r *Relay) awaitProposals() {
	ctx, cancel := context.WithTimeout(r.life, Patience)
	defer cancel()
	for slices.ContainsFunc(r.fronts, func(f *front) bool { return f.hopeful.Load() }) && dial.Pause(ctx, time.Millisecond) { //nolint:revive // it only waits
	}
}
