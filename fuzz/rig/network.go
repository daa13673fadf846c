package rig

import (
	"context"
	"errors"
	"math/rand/v2"
	"net"
	"slices"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/gannetmq/gannet/internal/tcp"
)

// Network carries the connections between the nodes of a cluster, as one that a test controls.
// Nodes are known by their indexes. Each end has a real socket, as an event loop may take it over.
type Network struct {
	t      testing.TB
	relays sync.WaitGroup

	mu      sync.Mutex
	changed sync.Cond
	random  *rand.Rand
	nodes   map[string]int // by address
	ways    map[way]condition
	wires   map[*wire]bool
	closed  bool
}

// way is one direction between two nodes.
type way struct{ from, to int }

func (w way) back() way { return way{w.to, w.from} }

type condition struct {
	cut, stalled, hopsStalled bool
	delay                     time.Duration
}

// NewNetwork returns one without faults. The seed decides the delays.
func NewNetwork(t testing.TB, seed uint64) *Network {
	n := &Network{
		t: t, random: rand.New(rand.NewPCG(seed, 0)),
		nodes: map[string]int{}, ways: map[way]condition{}, wires: map[*wire]bool{},
	}
	n.changed.L = &n.mu
	t.Cleanup(func() {
		n.change(func() {
			n.closed = true
			n.reset(func(way) bool { return true })
		})
		n.relays.Wait()
	})
	return n
}

func (n *Network) change(f func()) {
	n.mu.Lock()
	defer n.mu.Unlock()
	f()
	n.changed.Broadcast()
}

// Name says which node listens at an address. It also holds for connections that are open already.
func (n *Network) Name(node int, address string) { n.change(func() { n.nodes[address] = node }) }

// Stall keeps back all that one node sends to another, and closes nothing, as if the packets
// were lost. When it heals, what a connection that is still open has sent meanwhile arrives.
func (n *Network) Stall(from, to int) {
	n.alter(way{from, to}, func(c *condition) { c.stalled = true })
}

// StallHops is Stall for the connections of non-persistent messages alone, so that the node
// still counts as up. It cannot tell them under TLS.
func (n *Network) StallHops(from, to int) {
	n.alter(way{from, to}, func(c *condition) { c.hopsStalled = true })
}

// Isolate stalls all traffic between some nodes and the rest.
func (n *Network) Isolate(nodes ...int) {
	n.change(func() {
		for _, other := range n.nodes {
			for _, node := range nodes {
				if w := (way{node, other}); !slices.Contains(nodes, other) {
					n.ways[w], n.ways[w.back()] = condition{stalled: true}, condition{stalled: true}
				}
			}
		}
	})
}

// Delay makes what one node sends to another late by between half of some time and all of it.
func (n *Network) Delay(from, to int, most time.Duration) {
	n.alter(way{from, to}, func(c *condition) { c.delay = most })
}

// Reset closes the connections between two nodes, and drops what is on its way.
func (n *Network) Reset(a, b int) {
	n.change(func() { n.reset(func(w way) bool { return w == way{a, b} || w == way{b, a} }) })
}

// Cut is Reset, and refuses new connections until Heal.
func (n *Network) Cut(a, b int) {
	for _, w := range []way{{a, b}, {b, a}} {
		n.alter(w, func(c *condition) { c.cut = true })
	}
	n.Reset(a, b)
}

// Heal ends all faults.
func (n *Network) Heal() { n.change(func() { clear(n.ways) }) }

func (n *Network) alter(w way, f func(*condition)) {
	n.change(func() {
		c := n.ways[w]
		f(&c)
		n.ways[w] = c
	})
}

func (n *Network) reset(matches func(way) bool) {
	for w := range n.wires {
		if matches(n.wayOf(w)) {
			n.sever(w)
		}
	}
}

// Dialer returns a node's ClusterConfig.Dial.
func (n *Network) Dialer(node int) func(context.Context, string) (net.Conn, error) {
	return func(ctx context.Context, address string) (net.Conn, error) {
		far, err := dialLoopback(ctx, address)
		if err != nil {
			return nil, err
		}
		own, near, err := socketPair(ctx)
		if err != nil {
			return nil, errors.Join(err, far.Close())
		}
		if !n.carry(&wire{caller: func() int { return node }, callee: address, near: near, far: far}) {
			return nil, errors.Join(syscall.ECONNREFUSED, own.Close())
		}
		return own, nil
	}
}

// Carry relays a connection that a process has opened. Caller and callee are addresses, as for Name.
func (n *Network) Carry(caller, callee string, near, far net.Conn) {
	n.carry(&wire{caller: func() int { return n.nodeAt(caller) }, callee: callee, near: near, far: far})
}

func dialLoopback(ctx context.Context, address string) (net.Conn, error) {
	return (&net.Dialer{Control: tcp.Control}).DialContext(ctx, "tcp", address)
}

// socketPair returns the two ends of a TCP connection.
func socketPair(ctx context.Context) (a, b net.Conn, err error) {
	listener, err := (&net.ListenConfig{Control: tcp.Control}).Listen(ctx, "tcp", "127.0.0.1:0")
	if err != nil {
		return nil, nil, err
	}
	defer func() { _ = listener.Close() }()
	if a, err = dialLoopback(ctx, listener.Addr().String()); err != nil {
		return nil, nil, err
	}
	// The port may have been that of a broker whose clients are still looking for it.
	for b, err = listener.Accept(); err == nil && b.RemoteAddr().String() != a.LocalAddr().String(); b, err = listener.Accept() {
		_ = b.Close()
	}
	if err != nil {
		return nil, nil, errors.Join(err, a.Close())
	}
	return a, b, nil
}
