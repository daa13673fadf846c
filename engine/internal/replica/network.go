package replica

import (
	"context"
	"net"
	"sync"

	"github.com/gannetmq/gannet/engine/internal/mesh"
)

// Lane is one of the two ways to each node. Entries have one to themselves, so that they never stand before a heartbeat.
type Lane uint8

// The lanes.
const (
	Control Lane = iota
	Entries
)

// Network is what a Host needs of the other nodes.
type Network interface {
	Self() mesh.ID
	IsUp(mesh.ID) bool
	// Serve has what comes passed to the host's Receive, Broken and Take.
	Serve(*Host)
	// Send copies a frame from its parts, and never blocks. It returns false if it knows that the frame is lost.
	Send(to mesh.ID, lane Lane, parts ...[]byte) bool
	// Dial opens a connection for a transfer.
	Dial(ctx context.Context, to mesh.ID) (net.Conn, error)
}

// maxBacklogBytes is how much may wait for a slow node, for all groups together.
const maxBacklogBytes = 32 << 20

const transferPurpose = "raft-transfer"

var lanePurposes = [...]string{Control: "raft-control", Entries: "raft-entries"}

// meshNetwork sends on the connections that it has opened, and receives on those of the others.
type meshNetwork struct {
	*mesh.Mesh
	lines sync.Map // by way
}

type way struct {
	to   mesh.ID
	lane Lane
}

func (n *meshNetwork) Serve(h *Host) {
	n.Accept(transferPurpose, func(c *mesh.Conn) { h.Take(c.Peer, c) })
	for lane, purpose := range lanePurposes {
		n.Accept(purpose, func(c *mesh.Conn) {
			defer h.Broken(c.Peer)
			_ = mesh.NewLine(c).Receive(func(frame []byte) error { return h.Receive(c.Peer, frame) }) // the other end dials again
		})
		n.Keep(purpose, func(c *mesh.Conn) {
			line, to := mesh.NewLine(c), way{c.Peer, Lane(lane)}
			n.lines.Store(to, line)
			defer n.lines.CompareAndDelete(to, line)
			_ = line.Receive(func([]byte) error { return errFrame }) // nothing comes but the end
		})
	}
}

func (n *meshNetwork) Send(to mesh.ID, lane Lane, parts ...[]byte) bool {
	found, _ := n.lines.Load(way{to, lane})
	line, _ := found.(*mesh.Line)
	if line == nil || line.Backlog() > maxBacklogBytes {
		return false
	}
	line.Send(parts...)
	return true
}

func (n *meshNetwork) Dial(ctx context.Context, to mesh.ID) (net.Conn, error) {
	c, err := n.Mesh.Dial(ctx, to, transferPurpose)
	if err != nil {
		return nil, err
	}
	return c, nil
}
