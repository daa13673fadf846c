package engine

import (
	"context"
	"slices"
	"time"

	"github.com/gannetmq/gannet/codec"
	"github.com/gannetmq/gannet/engine/internal/mesh"
	"github.com/gannetmq/gannet/engine/internal/partition"
)

// inletPatience is how long a node that is up, but has no inlet, is waited for.
const inletPatience = time.Second

// syncs are numbered in the order of their calls. An inlet's PING stands for all that were asked for before it.
type syncs struct {
	asked uint64
	// waiting has those that are not concluded, and so ends with number asked.
	waiting []func()
	bell    partition.Bell
}

// sync calls done, on any goroutine, once every node that is up knows this node's subscriptions as they
// are now, and what those nodes had accepted for it before has come. Any goroutine may call it.
// A node that has not answered within the stall limit is passed over until it does.
func (n *nodes) sync(done func()) {
	if !n.ask(done) {
		done()
	}
}

// ask reports whether there are hops, and so whether done will be called.
func (n *nodes) ask(done func()) bool {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.neighbours == nil {
		return false
	}
	for _, p := range n.neighbours {
		if p.inlet == nil {
			continue
		}
		if p.inlet.wake(); p.synced == n.asked && p.inlet.answered {
			p.deadline = time.Now().Add(n.broker.config.StallLimit)
		}
	}
	if n.asked, n.waiting = n.asked+1, append(n.waiting, done); len(n.waiting) == 1 {
		n.bell.Ring()
	}
	return true
}

// syncAside is sync for a loop whose done would wait for it.
func (n *nodes) syncAside(done func()) {
	if !n.ask(done) {
		go done()
	}
}

// await is sync for a caller that waits.
func (n *nodes) await(ctx context.Context) {
	done := make(chan struct{})
	n.sync(func() { close(done) })
	select {
	case <-done:
	case <-ctx.Done():
	}
}

// concludeSyncs makes the calls that sync has promised, in order. At close none waits any longer.
func (n *nodes) concludeSyncs() {
	for closed := false; !closed; {
		closed = n.life.Err() != nil
		concluded, deadline := n.takeConcluded()
		for _, done := range concluded {
			done()
		}
		select {
		case <-n.bell:
		case <-deadline:
		case <-n.life.Done():
		}
	}
}

// takeConcluded also returns when the others should be looked at again, if there are any.
func (n *nodes) takeConcluded() (concluded []func(), deadline <-chan time.Time) {
	n.mu.Lock()
	defer n.mu.Unlock()
	left, soonest := 0, n.broker.config.StallLimit
	for _, p := range n.neighbours {
		if patience := time.Until(p.deadline); p.synced < n.asked && patience > 0 {
			left, soonest = max(left, int(min(n.asked-p.synced, uint64(len(n.waiting))))), min(soonest, patience)
		}
	}
	count := len(n.waiting) - left
	if concluded, n.waiting = slices.Clip(n.waiting[:count]), n.waiting[count:]; left == 0 {
		n.waiting = nil
		return concluded, nil
	}
	return concluded, time.After(soonest)
}

// neighbour makes one if need be. The caller holds the lock.
func (n *nodes) neighbour(id mesh.ID) *neighbour {
	if n.neighbours[id] == nil {
		n.neighbours[id] = new(neighbour)
	}
	return n.neighbours[id]
}

// expect has syncs wait a little for the inlet of a node that has come up, and not for one that is down.
func (n *nodes) expect(id mesh.ID, up bool) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.neighbours == nil {
		return
	}
	switch p := n.neighbour(id); {
	case p.inlet != nil && p.inlet.answered:
	case up:
		p.deadline = time.Now().Add(inletPatience)
	case p.inlet == nil:
		delete(n.neighbours, id)
	}
	n.bell.Ring()
}

// synced takes the answer to the inlet's PING.
func (in *inlet) synced(codec.OK) {
	c, n := in.conn, in.nodes
	c.loop.post() // what came before it is at the subscribers' loops before any sync is concluded
	c.window.MeasureRoundTrip(c.loop.now - in.pingedAt)
	n.mu.Lock()
	defer n.mu.Unlock()
	if p := n.neighbours[in.socket.Peer]; p != nil && p.inlet == in {
		p.synced, p.deadline = in.asked, time.Now().Add(n.broker.config.StallLimit)
	}
	if in.pinging, in.answered = false, true; in.asked < n.asked {
		in.wake()
	}
	if len(n.waiting) > 0 {
		n.bell.Ring()
	}
}

// leave takes an inlet that has ended from its neighbour.
func (in *inlet) leave() {
	n, id := in.nodes, in.socket.Peer
	n.mu.Lock()
	if p := n.neighbours[id]; p != nil && p.inlet == in {
		p.inlet, p.deadline = nil, time.Time{}
	}
	n.mu.Unlock()
	n.expect(id, in.isCutOff() && n.mesh.IsUp(id))
}

// drainAfar puts off a drain until the subscription has had all that other nodes have for it.
func (s *subscription) drainAfar(request codec.Unsubscribe) {
	c, b := s.conn, s.conn.loop.broker
	s.awaitsNodes = true
	// The first sync brings what they have accepted, or word of its loss, and the second what they have picked it for since.
	b.nodes.syncAside(func() {
		b.nodes.withdraw(s, false)
		b.nodes.sync(func() {
			b.onLoop(c.loop, func(*loop) {
				if c.state == open {
					c.leave(s, request)
				}
			})
		})
	})
}
