package replica

import (
	"cmp"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gannetmq/gannet/engine/internal/mesh"
)

// All times are counted in ticks. A process that is stalled misses ticks, and so does not take that for the silence of others.
const (
	defaultTick    = 50 * time.Millisecond
	heartbeatTicks = 2
	// A follower waits between one and two times this long for its leader.
	electionTicks = 20
)

// maxTransfers is how many partitions a node sends at a time.
const maxTransfers = 2

// Host carries the messages of a node's copies, and is their clock.
type Host struct {
	network Network
	self    mesh.ID
	tick    time.Duration
	logger  *slog.Logger
	groups  [int(CatalogGroup) + 1]atomic.Pointer[Group]

	transfers chan struct{}
	stop      chan struct{}
	workers   sync.WaitGroup
}

// NewHost returns the host of a mesh that has been identified.
func NewHost(m *mesh.Mesh, logger *slog.Logger) *Host {
	return NewHostOn(&meshNetwork{Mesh: m}, defaultTick, logger)
}

// NewHostOn is NewHost with another network and another pace.
func NewHostOn(network Network, tick time.Duration, logger *slog.Logger) *Host {
	h := &Host{
		network: network, self: network.Self(), tick: tick, logger: cmp.Or(logger, slog.New(slog.DiscardHandler)),
		transfers: make(chan struct{}, maxTransfers), stop: make(chan struct{}),
	}
	network.Serve(h)
	h.workers.Go(h.tickUntilClosed)
	return h
}

// Close follows that of all groups.
func (h *Host) Close() {
	close(h.stop)
	h.workers.Wait()
}

func (h *Host) all(yield func(*Group) bool) {
	for i := range h.groups {
		if g := h.groups[i].Load(); g != nil && !yield(g) {
			return
		}
	}
}

func (h *Host) tickUntilClosed() {
	for ticks, count := time.Tick(h.tick), 0; ; count++ {
		select {
		case <-ticks:
		case <-h.stop:
			return
		}
		for g := range h.all {
			g.tick(count)
		}
	}
}

// Receive takes a frame, which is borrowed. An error should end its connection.
func (h *Host) Receive(from mesh.ID, data []byte) error {
	f, err := parseFrame(data, from)
	if err != nil {
		h.logger.Warn("a node has sent what cannot be read", "node", from, "error", err)
		return err
	}
	if g := h.groups[f.group].Load(); g != nil {
		g.input(func() { g.receive(from, &f) })
	}
	return nil
}

// Broken says that a connection from a node has ended.
func (h *Host) Broken(from mesh.ID) {
	for g := range h.all {
		g.input(func() { g.lostContact(from) })
	}
}
