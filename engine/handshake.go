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

// handshakes is the TLS handshakes under way. Each has a goroutine, and only a few compute at a time.
type handshakes struct {
	all     sync.WaitGroup
	count   atomic.Int64
	workers chan struct{}
}

// shakeHands takes a new socket to its loop, with TLS if it asks for that. One that
// does not is told at its login if it has to.
func (b *Broker) shakeHands(socket *net.TCPConn, config *tls.Config) {
	h := &b.handshakes
	if limit := max(b.trust.Load().config.MaxConnections, leastHandshakes); h.count.Load() >= int64(limit) {
		b.config.Logger.Warn("closing a connection, as too many are shaking hands", "peer", socket.RemoteAddr().String(), "limit", limit)
		_ = socket.Close()
		return
	}
	h.count.Add(1)
	h.all.Go(func() {
		defer h.count.Add(-1)
		session, err := h.run(b.life, socket, config)
		if err == nil {
			err = b.newConn().enroll(socket, session)
		}
		if err == nil {
			return
		}
		if _ = socket.Close(); !errors.Is(err, io.EOF) && b.life.Err() == nil { // not for a probe of the port
			b.config.Logger.Warn("a TLS handshake has failed", "peer", socket.RemoteAddr().String(), "error", err)
		}
	})
}

func (h *handshakes) run(ctx context.Context, socket *net.TCPConn, config *tls.Config) (s *tlsStream, err error) {
	ctx, cancel := context.WithTimeout(ctx, helloTimeout)
	defer cancel()
	stop := context.AfterFunc(ctx, func() { _ = socket.Close() })
	defer func() {
		if !stop() {
			err = codec.Errorf(codec.CodeTimeout, "it took more than %v", helloTimeout)
		}
	}()
	if wanted, err := asksForTLS(socket); !wanted {
		return nil, err
	}
	s = &tlsStream{wire: wire{Conn: yielding{socket, h.workers}}}
	s.session = tls.Server(&s.wire, config)
	h.workers <- struct{}{}
	defer func() { <-h.workers }()
	err = s.session.HandshakeContext(context.Background())
	s.wire.Conn = nil
	return s, err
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
