package engine

import (
	"crypto/tls"
	"net"
	"net/netip"
	"syscall"

	"github.com/panjf2000/gnet/v2"
)

// transport moves a connection's bytes, and knows nothing of what they mean. Its
// methods are for the connection's loop, and never wait.
type transport interface {
	// write takes whole frames, and keeps a copy of what cannot leave yet. A failure
	// closes the connection.
	write(frames []byte)
	// unsent returns how many bytes that is.
	unsent() int
	// closeWrite tells the peer that nothing more will come.
	closeWrite()
	// close calls conn.closed before it returns.
	close()
	peer() netip.AddrPort
}

// stream is a transport over a socket that the loop reads.
type stream interface {
	transport
	// read passes on the bytes of one read.
	read(c *conn, data []byte)
	// secured returns nil without TLS.
	secured() *tls.Conn
}

type tcpStream struct{ socket gnet.Conn }

func (tcpStream) read(c *conn, data []byte) { c.receive(data) }

func (tcpStream) secured() *tls.Conn { return nil }

func (s tcpStream) write(frames []byte) { _, _ = s.socket.Write(frames) }

func (s tcpStream) unsent() int { return s.socket.OutboundBuffered() }

func (s tcpStream) closeWrite() {
	_ = syscall.Shutdown(s.socket.Fd(), syscall.SHUT_WR) // if it fails, the peer has left
}

func (s tcpStream) close() { _ = s.socket.EventLoop().Close(s.socket) }

func (s tcpStream) peer() netip.AddrPort {
	address, _ := s.socket.RemoteAddr().(*net.TCPAddr)
	return netip.AddrPortFrom(address.AddrPort().Addr().Unmap(), address.AddrPort().Port())
}
