package engine

import (
	"context"
	"errors"
	"fmt"
	"net"
	"syscall"
	"time"

	"github.com/panjf2000/gnet/v2"

	"github.com/gannetmq/gannet/client/tcp"
	"github.com/gannetmq/gannet/client/udp"
	"github.com/gannetmq/gannet/engine/internal/catalog"
)

// ErrNotLoopback is why Start refuses an address that other machines can reach,
// unless there are users or Config.AllowAnonymous is set.
var ErrNotLoopback = errors.New("not a loopback address, and the broker has no users to keep strangers out")

// acceptRetry is the pause after a failed accept, as when descriptors run out.
const acceptRetry = 50 * time.Millisecond

// listen opens the port, for UDP too if the broker takes that. gnet's own acceptor is not used, because
// it stops the whole engine when descriptors run out, and does not tell which port 0 became.
func listen(config *Config) (net.Listener, *udp.Listener, error) {
	address, err := config.address()
	if err != nil {
		return nil, nil, err
	}
	for {
		// The protocol has a keepalive of its own.
		streams, err := (&net.ListenConfig{KeepAlive: -1, Control: tcp.Control}).Listen(context.Background(), "tcp", address.String())
		if err != nil || !config.takesUDP() {
			return streams, nil, err
		}
		datagrams, err := udp.Listen(streams.Addr().(*net.TCPAddr).AddrPort(), config.DatagramBytes)
		if err == nil {
			return streams, datagrams, nil
		}
		if _ = streams.Close(); address.Port != 0 || !errors.Is(err, syscall.EADDRINUSE) {
			return nil, nil, err
		}
	}
}

// address returns where to listen, unless it is plain already that strangers would get in.
func (c Config) address() (*net.TCPAddr, error) {
	address, err := net.ResolveTCPAddr("tcp", c.Listen)
	if err == nil && !address.IP.IsLoopback() && !c.AllowAnonymous && !catalog.Exists(c.Store.Dir) {
		err = ErrNotLoopback
	}
	if err != nil {
		return nil, fmt.Errorf("cannot listen on %s: %w", c.Listen, err)
	}
	return address, nil
}

// accept takes new connections until the listener is closed.
func (b *Broker) accept() {
	defer close(b.acceptorDone)
	for failing := false; ; {
		socket, err := b.listener.Accept()
		if errors.Is(err, net.ErrClosed) {
			return
		}
		if config := b.trust.Load().tls; err == nil && config != nil {
			b.shakeHands(socket.(*net.TCPConn), config)
		} else if err == nil {
			err = b.newConn().enroll(socket, nil)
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

func (b *Broker) newConnID() uint32 {
	if id := b.lastConnection.Add(1); id != 0 {
		return id
	}
	return b.newConnID()
}

// arrival is a socket on its way to a loop.
type arrival struct {
	conn    *conn
	session *tlsStream // nil without TLS
}

func (c *conn) enroll(socket net.Conn, session *tlsStream) error {
	_, err := c.loop.poller.EnrollContext(socket, &arrival{c, session})
	return err
}

func (a *arrival) open(socket gnet.Conn) {
	if a.session == nil {
		a.conn.open(tcpStream{socket})
		return
	}
	a.session.tcpStream, a.session.wire.loop = tcpStream{socket}, a.conn.loop
	a.conn.open(a.session)
	a.session.read(a.conn, nil) // what came with the end of the handshake
}
