package mesh

import (
	"context"
	"crypto/tls"
	"net"
)

// Conn is a connection with another node. It is closed when that falls silent or leaves the cluster.
type Conn struct {
	net.Conn
	// Peer is 0 if either end is no member yet.
	Peer ID

	// run is that of the process which was dialled.
	run     string
	socket  *socket
	session *tls.Conn // nil without TLS
	// life ends with Close, or with contact.
	life, contact context.Context
	end           context.CancelFunc
	// keepOpen keeps the end of life from closing the socket.
	keepOpen func() bool
}

// socket is what a TLS session is on, which Detach exchanges.
type socket struct{ net.Conn }

// newConn returns a connection that ends with a context. Secure is tls.Client or tls.Server.
func (m *Mesh) newConn(contact context.Context, raw net.Conn, secure func(net.Conn, *tls.Config) *tls.Conn) *Conn {
	c := &Conn{Conn: raw, socket: &socket{raw}}
	if m.config.TLS != nil {
		c.session = secure(c.socket, m.config.TLS)
		c.Conn = c.session
	}
	c.endWith(contact)
	return c
}

func (c *Conn) endWith(contact context.Context) {
	if c.keepOpen != nil {
		c.keepOpen()
		c.end()
	}
	raw := c.socket.Conn
	c.contact = contact
	c.life, c.end = context.WithCancel(contact)
	c.keepOpen = context.AfterFunc(c.life, func() { _ = raw.Close() })
}

// Close closes the socket without a word, as a TLS alert could wait for a peer that does not read.
func (c *Conn) Close() error {
	c.end()
	return nil
}

// Done is closed once the connection is, from this end.
func (c *Conn) Done() <-chan struct{} { return c.life.Done() }

// Detach hands the socket over. If there is a TLS session, it reads and writes under from
// now on, and may have input buffered. The new owner closes the socket, at the latest on Done.
func (c *Conn) Detach(under net.Conn) (raw net.Conn, session *tls.Conn) {
	c.keepOpen()
	raw, c.socket.Conn = c.socket.Conn, under
	return raw, c.session
}
