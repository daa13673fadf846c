package engine

import (
	"fmt"
	"slices"
	"time"

	"github.com/gannetmq/gannet/codec"
	"github.com/gannetmq/gannet/engine/internal/mesh"
	"github.com/gannetmq/gannet/queue"
)

// hopKeepalive is how often an inlet asks for a sign of life. The mesh finds a node that has fallen silent much sooner.
const hopKeepalive = 5 * time.Second

// hop is one end of a connection that carries messages from one node to another. It lives on
// a loop like a client's connection, but is not among the loop's conns.
type hop struct {
	nodes  *nodes
	socket *mesh.Conn
	conn   *conn
	ended  chan struct{}
	// finished says that the other node has shut down, and has passed on all that it had.
	finished bool
}

// hopEnd is what an inlet and an outlet each do in their own way, on their loop.
type hopEnd interface {
	// hear handles a frame. It returns only errors that are fatal.
	hear(codec.Frame) error
	tick()
	// flush is part of each flush of an open connection.
	flush()
	release()
}

// hopEnd returns nil for a client's connection.
func (c *conn) hopEnd() hopEnd {
	switch {
	case c.inlet != nil:
		return c.inlet
	case c.outlet != nil:
		return c.outlet
	}
	return nil
}

func (n *nodes) newHop(socket *mesh.Conn) hop {
	c := n.broker.newConn()
	c.name = fmt.Sprintf("node %d", socket.Peer)
	return hop{nodes: n, socket: socket, conn: c, ended: make(chan struct{})}
}

// run hands the socket to the loop, and returns when that has given it up.
func (h *hop) run() {
	c, secure := h.conn, new(tlsStream)
	a := &arrival{conn: c}
	if secure.wire.Conn, secure.session = h.socket.Detach(&secure.wire); secure.session != nil {
		a.session = secure
	}
	if err := a.enroll(secure.wire.Conn); err != nil {
		_ = secure.wire.Close() // unless that is done
		return
	}
	select {
	case <-h.ended:
		return
	case <-h.socket.Done():
	case <-h.nodes.life.Done():
	}
	c.loop.call(func(*loop) {
		if c.state != closed {
			c.hangUp()
		}
	})
}

// openHop takes the place of a login.
func (c *conn) openHop() {
	l := c.loop
	l.hops = append(l.hops, c)
	l.broker.connections.Add(1)
	l.broker.ownConnections.Add(1)
	c.state, c.keepalive, c.packetBytes = open, hopKeepalive, codec.MaxPacketBytes
	c.lastRead, c.window, c.measured = l.now, queue.NewWindow(l.now), true // by its PINGs
	if c.sendCredit(); c.inlet != nil {
		c.inlet.open()
	}
}

// releaseHop follows all else that a connection gives up.
func (h *hop) releaseHop() {
	l := h.conn.loop
	l.hops = slices.DeleteFunc(l.hops, func(c *conn) bool { return c == h.conn })
	close(h.ended)
}

// hearNode is handleFrames for a hop.
func (c *conn) hearNode(end hopEnd, data []byte) ([]byte, error) {
	g := &c.loop.gathering
	defer g.dispatch()
	for c.state == open {
		frame, err := codec.Next(data)
		if frame == nil {
			return data, err
		}
		if !frame.Type().IsMessage() {
			g.dispatch()
		}
		if err := end.hear(frame); err != nil {
			return nil, err
		}
		length := len(frame)
		if g.head != nil {
			length += g.takeRepeats(data[length:])
		}
		if data = data[length:]; frame.Type().IsData() {
			c.window.Consumed += uint64(length)
		}
	}
	return nil, nil
}

// hearOther handles the frames that both ends send.
func (h *hop) hearOther(frame codec.Frame) error {
	switch frame.Type() {
	case codec.TypeCredit:
		return h.conn.credit(frame)
	case codec.TypeError:
		_, failure, err := codec.ParseError(frame)
		if err == nil {
			h.end(failure)
		}
		return err
	}
	return codec.Errorf(codec.CodeProtocol, "a node may not send a frame of type 0x%02x here", uint8(frame.Type()))
}

// end follows the other node's last frame.
func (h *hop) end(cause *codec.Error) {
	if h.finished = cause.Code == codec.CodeShutDown; !h.finished {
		h.conn.log().Warn("another node has closed a connection", "error", cause)
	}
	h.conn.hangUp()
}

// heed parses a frame, and has it handled unless that fails.
func heed[T any](frame codec.Frame, parse func(codec.Frame) (T, error), handle func(T)) error {
	parsed, err := parse(frame)
	if err == nil {
		handle(parsed)
	}
	return err
}

func (l *loop) tickHops() {
	for _, c := range l.hops {
		if c.patrol(); c.state == open {
			c.hopEnd().tick()
		}
	}
}

// wakeHops has those inlets flushed that have something new to tell.
func (l *loop) wakeHops() {
	for _, c := range l.hops {
		if c.inlet != nil && c.inlet.hasNews.Load() {
			c.markDirty()
		}
	}
}

// closeInlets has the other nodes send no more than they have accepted.
func (l *loop) closeInlets() {
	for _, c := range l.hops {
		if c.inlet != nil && c.state == open {
			c.put(codec.AppendClosing(c.reserveControl()))
		}
	}
}
