package engine

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gannetmq/gannet/engine/internal/mesh"
	"github.com/gannetmq/gannet/engine/internal/partition"
	"github.com/gannetmq/gannet/internal/dial"
)

// Non-persistent messages go straight from the publisher's node to those that have a subscriber.
// Each node has two hops with each other node, one for either direction.
//
//	publish ─ route ─ shadow ─ outlet ═══ inlet ─ route ─ subscription
//
//	node_interest.go  tell the other nodes of subscriptions
//	node_shadow.go    route to theirs
//	node_outlet.go    send them messages
//	node_inlet.go     deliver theirs
//	node_pacing.go    let their receivers hold back a publisher
//	node_loss.go      report what is lost on the way
//	node_sync.go      wait until they have caught up

const (
	streamPurpose = "stream"
	// openingTime is the longest that a starting node waits for its hops.
	openingTime = 2 * time.Second
)

// nodes is what a broker has of the other nodes of its cluster, for non-persistent messages.
type nodes struct {
	broker  *Broker
	mesh    *mesh.Mesh
	life    context.Context
	end     context.CancelFunc
	workers sync.WaitGroup
	// outlets has those that are open. A change makes a new list.
	outlets atomic.Pointer[[]*outlet]
	// serving says that clients can have published.
	serving atomic.Bool

	// mu guards the rest. No loop and no other lock is waited for under it.
	mu sync.Mutex
	// neighbours is nil before open, and after close.
	neighbours map[mesh.ID]*neighbour
	interests
	syncs
}

// neighbour is another node that is up, or has a hop.
type neighbour struct {
	inlet *inlet
	// synced is the last sync that it has answered. It is waited for until the deadline.
	synced   uint64
	deadline time.Time
}

// open keeps hops with the other nodes from now on. The loops must be running.
func (n *nodes) open(b *Broker, m *mesh.Mesh) {
	n.mu.Lock()
	n.broker, n.mesh, n.neighbours, n.bell = b, m, map[mesh.ID]*neighbour{}, partition.NewBell()
	n.toldUpTo = map[mesh.ID]uint32{}
	n.life, n.end = context.WithCancel(context.Background())
	n.workers.Go(n.concludeSyncs)
	n.mu.Unlock()

	m.Watch(n.expect)
	m.Accept(streamPurpose, n.serveInlet)
	m.Keep(streamPurpose, n.serveOutlet)
	mesh.Handle(m, streamPurpose, func(ctx context.Context, from mesh.ID, _ struct{}) (struct{}, error) {
		ctx, cancel := context.WithTimeout(ctx, openingTime)
		defer cancel()
		return struct{}{}, n.awaitOutlet(ctx, from)
	})
	n.awaitHops()
	n.serving.Store(true)
}

func (n *nodes) isOpen() bool {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.neighbours != nil
}

// awaitHops keeps the first clients from missing those of the nodes that were there before this one.
// Those answer the call once they have their outlets.
func (n *nodes) awaitHops() {
	ctx, cancel := context.WithTimeout(n.broker.life, openingTime)
	defer cancel()
	var all sync.WaitGroup
	for _, id := range n.mesh.Peers() {
		all.Go(func() {
			if _, err := mesh.Call[struct{}, struct{}](ctx, n.mesh, id, streamPurpose, struct{}{}); err == nil {
				_ = n.awaitOutlet(ctx, id) // a node serves without the others too
			}
		})
	}
	all.Wait()
}

// close ends the hops. The loops must still be running.
func (n *nodes) close() {
	n.mu.Lock()
	wasOpen := n.neighbours != nil
	n.neighbours = nil
	n.mu.Unlock()
	if wasOpen {
		n.end()
	}
	n.workers.Wait()
}

func (n *nodes) serveOutlet(socket *mesh.Conn) {
	o := newOutlet(n.newHop(socket))
	n.serve(&o.hop)
}

// serveInlet first ends the node's last inlet, so that no message overtakes those that are still in it.
func (n *nodes) serveInlet(socket *mesh.Conn) {
	if old := n.inletOf(socket.Peer); old != nil {
		_ = old.socket.Close() // which cannot fail
		<-old.ended
	}
	in := newInlet(n.newHop(socket))
	n.serve(&in.hop)
}

func (n *nodes) inletOf(id mesh.ID) *inlet {
	n.mu.Lock()
	defer n.mu.Unlock()
	if p := n.neighbours[id]; p != nil {
		return p.inlet
	}
	return nil
}

// serve runs a hop. A broker that is shutting down then keeps the mesh from making another.
func (n *nodes) serve(h *hop) {
	n.mu.Lock()
	isOpen := n.neighbours != nil && n.broker.life.Err() == nil
	if isOpen {
		n.workers.Add(1)
	}
	n.mu.Unlock()
	if isOpen {
		h.run()
		n.workers.Done()
	}
	if n.broker.life.Err() != nil || n.life.Err() != nil {
		<-h.socket.Done()
	}
}

// openOutlets returns a list that nobody changes.
func (n *nodes) openOutlets() []*outlet {
	if list := n.outlets.Load(); list != nil {
		return *list
	}
	return nil
}

// changeOutlets replaces the list by what change makes of a copy.
func (n *nodes) changeOutlets(change func([]*outlet) []*outlet) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.outlets.Store(new(change(slices.Clone(n.openOutlets()))))
}

// awaitOutlet returns once this node knows the subscriptions of another.
func (n *nodes) awaitOutlet(ctx context.Context, to mesh.ID) error {
	for {
		for _, o := range n.openOutlets() {
			if o.socket.Peer == to {
				return nil
			}
		}
		if !dial.Pause(ctx, time.Millisecond) {
			return ctx.Err()
		}
	}
}
