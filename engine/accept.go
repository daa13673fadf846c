package engine

import (
	"errors"
	"net"
	"time"

	"github.com/panjf2000/gnet/v2"
)

const (
	// acceptRetry is the pause after a failed accept, as when descriptors run out.
	acceptRetry = 50 * time.Millisecond
	// connCountBits is the part of a connection's ID in which a node counts.
	connCountBits = 24
)

// accept takes new connections until the listener is closed.
func (b *Broker) accept(listener net.Listener, speaks protocol) {
	for failing := false; ; {
		socket, err := listener.Accept()
		if errors.Is(err, net.ErrClosed) {
			return
		}
		if config := b.trust.Load().tls; err == nil && (config != nil || speaks == mqttOverWebSocket) {
			b.shakeHands(socket.(*net.TCPConn), config, speaks)
		} else if err == nil {
			err = b.newArrival(speaks).enroll(socket)
		}
		if err != nil {
			if !failing {
				b.config.Logger.Error("cannot accept connections; still trying", "error", err)
			}
			time.Sleep(acceptRetry)
		} else if failing {
			b.config.Logger.Info("accepting connections again")
		}
		failing = err != nil
	}
}

// newConn deals a connection out to a loop.
func (b *Broker) newConn() *conn {
	id := b.newConnID()
	return &conn{id: id, loop: b.loops[id%uint32(len(b.loops))]}
}

// newConnID puts the node in the top byte. A single broker counts in all four.
func (b *Broker) newConnID() uint32 {
	id := b.lastConnection.Add(1)
	if b.isNode() {
		id = uint32(b.nodeByte)<<connCountBits | id%(1<<connCountBits)
	}
	if id != 0 {
		return id
	}
	return b.newConnID()
}

// arrival is a socket on its way to a loop.
type arrival struct {
	conn    *conn
	session *tlsStream // nil without TLS
	// early is what came with a WebSocket's upgrade.
	early []byte
}

func (b *Broker) newArrival(speaks protocol) *arrival {
	c := b.newConn()
	if speaks != native {
		c.mqtt = &mqttConn{conn: c}
	}
	if speaks == mqttOverWebSocket {
		c.mqtt.web = &webStream{loop: c.loop}
	}
	return &arrival{conn: c}
}

func (a *arrival) enroll(socket net.Conn) error {
	_, err := a.conn.loop.poller.EnrollContext(socket, a)
	return err
}

func (a *arrival) open(socket gnet.Conn) {
	c := a.conn
	var s stream = tcpStream{socket}
	if c.mqtt != nil {
		s = c.mqtt.stream.open(c, socket)
	} else if c.inside != nil {
		s = insideStream{tcpStream{socket}, c.inside.peer}
	}
	if a.session != nil {
		a.session.stream, a.session.wire.loop, s = s, c.loop, a.session
	}
	if c.mqtt != nil && c.mqtt.web != nil {
		c.mqtt.web.stream, s = s, c.mqtt.web
	}
	if c.open(s); len(a.early) > 0 {
		c.receive(a.early)
	}
	if a.session != nil {
		a.session.read(c, nil) // what came with the end of the handshake
	}
}
