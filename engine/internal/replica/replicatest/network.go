// Package replicatest is a network in memory that loses, delays and repeats frames, for tests of replicated machines.
package replicatest

import (
	"context"
	"errors"
	"log/slog"
	"math/rand/v2"
	"net"
	"os"
	"slices"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/gannetmq/gannet/engine/internal/mesh"
	"github.com/gannetmq/gannet/engine/internal/replica"
)

// Tick is the pace of its hosts.
const Tick = 10 * time.Millisecond

// Network connects hosts. The seed decides what it does to each frame, though not which frames there are.
type Network struct {
	t       testing.TB
	workers sync.WaitGroup

	mu     sync.Mutex
	random *rand.Rand
	// One frame in this many is lost, another is late and a third comes twice, unless it is 0.
	mishaps   int
	hosts     map[mesh.ID]*replica.Host
	isolated  map[mesh.ID]bool
	links     map[link]chan []byte
	transfers int
	closed    bool
}

type link struct {
	from, to mesh.ID
	lane     replica.Lane
}

// New returns a network that ends with the test.
func New(t testing.TB, seed uint64) *Network {
	n := &Network{
		t: t, random: rand.New(rand.NewPCG(seed, 0)),
		hosts: map[mesh.ID]*replica.Host{}, isolated: map[mesh.ID]bool{}, links: map[link]chan []byte{},
	}
	t.Cleanup(func() {
		n.locked(func() {
			n.closed = true
			for _, frames := range n.links {
				close(frames)
			}
		})
		n.workers.Wait()
	})
	return n
}

func (n *Network) locked(f func()) {
	n.mu.Lock()
	defer n.mu.Unlock()
	f()
}

// Host adds a node, or brings it back.
func (n *Network) Host(id mesh.ID, logger *slog.Logger) *replica.Host {
	return replica.NewHostOn(end{n, id}, Tick, logger)
}

// Unplug takes a node away as if its process had died.
func (n *Network) Unplug(id mesh.ID) {
	var others []*replica.Host
	n.locked(func() {
		delete(n.hosts, id)
		for _, h := range n.hosts {
			others = append(others, h)
		}
	})
	for _, h := range others {
		h.Broken(id)
	}
}

// Isolate leaves some nodes in touch only with each other, without a word to any. With none, it heals the network.
func (n *Network) Isolate(ids ...mesh.ID) {
	n.locked(func() {
		clear(n.isolated)
		for _, id := range ids {
			n.isolated[id] = true
		}
	})
}

// Disturb has each kind of mishap befall one frame in so many, or with 0 none.
func (n *Network) Disturb(oneIn int) { n.locked(func() { n.mishaps = oneIn }) }

// Transfers returns how many have been begun.
func (n *Network) Transfers() (count int) {
	n.locked(func() { count = n.transfers })
	return count
}

// reach returns a host, or nil if there is no way to it. The caller holds the lock.
func (n *Network) reach(from, to mesh.ID) *replica.Host {
	if n.closed || n.hosts[from] == nil || n.isolated[from] != n.isolated[to] {
		return nil
	}
	return n.hosts[to]
}

func (n *Network) carry(l link, frames <-chan []byte) {
	for frame := range frames {
		var (
			host  *replica.Host
			times = 1
			delay time.Duration
		)
		n.locked(func() {
			if host = n.reach(l.from, l.to); n.mishaps == 0 {
				return
			}
			switch n.random.IntN(n.mishaps) {
			case 0:
				times = 0
			case 1:
				times = 2
			case 2:
				delay = time.Duration(n.random.Int64N(int64(3 * Tick)))
			}
		})
		time.Sleep(delay)
		for ; host != nil && times > 0; times-- {
			if err := host.Receive(l.from, frame); err != nil {
				n.t.Errorf("node %d refuses a frame of node %d: %v", l.to, l.from, err)
			}
		}
	}
}

// end is the network as one node has it.
type end struct {
	*Network
	self mesh.ID
}

func (e end) Self() mesh.ID { return e.self }

func (e end) Serve(h *replica.Host) { e.locked(func() { e.hosts[e.self] = h }) }

func (e end) IsUp(id mesh.ID) (up bool) {
	e.locked(func() { up = e.reach(e.self, id) != nil })
	return up
}

func (e end) Send(to mesh.ID, lane replica.Lane, parts ...[]byte) bool {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.closed || e.hosts[to] == nil {
		return false
	}
	l := link{e.self, to, lane}
	if e.links[l] == nil {
		frames := make(chan []byte, 1024)
		e.links[l] = frames
		e.workers.Go(func() { e.carry(l, frames) })
	}
	select {
	case e.links[l] <- slices.Concat(parts...):
		return true
	default:
		return false
	}
}

func (e end) Dial(_ context.Context, to mesh.ID) (net.Conn, error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	host := e.reach(e.self, to)
	if host == nil {
		return nil, syscall.EHOSTUNREACH
	}
	near, far, err := socketPair()
	if err != nil {
		return nil, err
	}
	e.transfers++
	e.workers.Go(func() {
		host.Take(e.self, far)
		_ = far.Close()
	})
	return near, nil
}

// socketPair has buffers, which net.Pipe lacks.
func socketPair() (near, far net.Conn, err error) {
	descriptors, err := syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_STREAM, 0)
	if err != nil {
		return nil, nil, err
	}
	open := func(descriptor int) net.Conn {
		file := os.NewFile(uintptr(descriptor), "")
		conn, openErr := net.FileConn(file)
		err = errors.Join(err, openErr, file.Close())
		return conn
	}
	near, far = open(descriptors[0]), open(descriptors[1])
	return near, far, err
}
