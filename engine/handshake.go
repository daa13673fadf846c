package engine

import (
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"sync"
	"sync/atomic"
	"syscall"

	"github.com/gannetmq/gannet/codec"
)

// leastHandshakes may be under way whatever the limit on connections, so that one beyond it can be told so.
const leastHandshakes = 1024

// handshakes is those of TLS and WebSocket that are under way. Each has a goroutine, and only a few compute at a time.
type handshakes struct {
	all     sync.WaitGroup
	count   atomic.Int64
	workers chan struct{}
}

// shakeHands takes a new socket to its loop, with TLS if it asks for that. One that
// does not is told at its login if it has to. The config may be nil.
func (b *Broker) shakeHands(socket *net.TCPConn, config *tls.Config, speaks protocol) {
	h := &b.handshakes
	if limit := max(b.trust.Load().config.MaxConnections, leastHandshakes); h.count.Load() >= int64(limit) {
		b.config.Logger.Warn("closing a connection, as too many are shaking hands", "peer", socket.RemoteAddr().String(), "limit", limit)
		_ = socket.Close()
		return
	}
	h.count.Add(1)
	h.all.Go(func() {
		defer h.count.Add(-1)
		a := b.newArrival(speaks)
		err := b.prepare(a, socket, config)
		if err == nil {
			err = a.enroll(socket)
		}
		if err == nil {
			return
		}
		if _ = socket.Close(); !errors.Is(err, io.EOF) && b.life.Err() == nil { // not for a probe of the port
			b.config.Logger.Warn("a handshake has failed", "peer", socket.RemoteAddr().String(), "error", err)
		}
	})
}

func (b *Broker) prepare(a *arrival, socket *net.TCPConn, config *tls.Config) (err error) {
	ctx, cancel := context.WithTimeout(b.life, helloTimeout)
	defer cancel()
	stop := context.AfterFunc(ctx, func() { _ = socket.Close() })
	defer func() {
		if !stop() {
			err = codec.Errorf(codec.CodeTimeout, "it took more than %v", helloTimeout)
		}
	}()
	var stream io.ReadWriter = socket
	if config != nil {
		a.session, err = b.handshakes.secure(socket, config)
	}
	if a.session != nil {
		a.session.wire.Conn, stream = socket, a.session.session
		defer func() { a.session.wire.Conn = nil }()
	}
	if m := a.conn.mqtt; err == nil && m != nil && m.web != nil {
		a.early, err = b.upgrade(stream, a.session != nil)
	}
	return err
}

// secure returns nil for a socket that does not ask for TLS.
func (h *handshakes) secure(socket *net.TCPConn, config *tls.Config) (*tlsStream, error) {
	if wanted, err := asksForTLS(socket); !wanted {
		return nil, err
	}
	s := &tlsStream{wire: wire{Conn: yielding{socket, h.workers}}}
	s.session = tls.Server(&s.wire, config)
	h.workers <- struct{}{}
	defer func() { <-h.workers }()
	return s, s.session.HandshakeContext(context.Background())
}

// asksForTLS looks at a socket's first bytes, and leaves them there. A TLS record
// begins like a HELLO frame of 790 bytes, which the fourth byte tells apart.
func asksForTLS(socket *net.TCPConn) (bool, error) {
	const handshakeRecord = 22
	raw, err := socket.SyscallConn()
	if err != nil {
		return false, err
	}
	var (
		start [4]byte
		n     int
	)
	readErr := raw.Read(func(fd uintptr) bool {
		n, _, err = syscall.Recvfrom(int(fd), start[:], syscall.MSG_PEEK)
		return !errors.Is(err, syscall.EAGAIN) && !errors.Is(err, syscall.EINTR) && (n <= 0 || n == len(start) || start[0] != handshakeRecord)
	})
	if readErr == nil && n <= 0 {
		return false, io.EOF
	}
	return readErr == nil && start[0] == handshakeRecord && start[3] != 'G', readErr
}

// yielding is a socket that gives up its place among the workers while it waits.
type yielding struct {
	net.Conn
	workers chan struct{}
}

func (y yielding) Read(p []byte) (int, error)  { return y.wait(y.Conn.Read, p) }
func (y yielding) Write(p []byte) (int, error) { return y.wait(y.Conn.Write, p) }

func (y yielding) wait(transfer func([]byte) (int, error), p []byte) (int, error) {
	<-y.workers
	defer func() { y.workers <- struct{}{} }()
	return transfer(p)
}
