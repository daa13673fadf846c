package client

import (
	"cmp"
	"context"
	"crypto/tls"
	"net"
	"sync"

	"github.com/gannetmq/gannet/internal/dial"
)

// tlsSocket is a TLS connection that gives all records of one write to the socket at once.
type tlsSocket struct {
	*tls.Conn
	wire *wire
}

// wire is the socket under a session. It gathers what is written between hold and release.
type wire struct {
	net.Conn
	// mu is needed because a read may write too, as to answer a change of keys.
	mu      sync.Mutex
	holding bool
	held    []byte
}

// secure shakes hands over a socket, or closes it.
func secure(ctx context.Context, socket net.Conn, to dial.Server, config *tls.Config) (net.Conn, error) {
	w := &wire{Conn: socket}
	session, err := to.Secure(ctx, w, config)
	if err != nil {
		_ = socket.Close()
		return nil, err
	}
	return tlsSocket{session, w}, nil
}

func (s tlsSocket) Write(p []byte) (int, error) {
	s.wire.hold()
	n, err := s.Conn.Write(p)
	return n, cmp.Or(s.wire.release(), err)
}

// Close does not wait to say goodbye in TLS. Frames tell whether anything is missing.
func (s tlsSocket) Close() error { return s.wire.Close() }

func (w *wire) hold() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.holding = true
}

func (w *wire) release() error {
	w.mu.Lock()
	defer w.mu.Unlock()
	_, err := w.Conn.Write(w.held)
	w.holding, w.held = false, w.held[:0]
	return err
}

func (w *wire) Write(p []byte) (int, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if !w.holding {
		return w.Conn.Write(p)
	}
	w.held = append(w.held, p...)
	return len(p), nil
}
