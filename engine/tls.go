package engine

import (
	"crypto/tls"
	"errors"
	"io"
	"net"
	"os"
)

// tlsStream is TLS on a loop. Once the handshake is done, crypto/tls reads and
// writes only memory, and so never waits.
type tlsStream struct {
	stream
	session *tls.Conn
	wire    wire
}

// wire is what a session takes for its socket.
type wire struct {
	// Conn is the real one, until loop is set.
	net.Conn
	loop *loop
	// in is borrowed from the loop's last read.
	in []byte
}

// errDry is a temporary error, after which crypto/tls can go on.
var errDry = os.ErrDeadlineExceeded

func (w *wire) Read(p []byte) (int, error) {
	switch {
	case w.loop == nil:
		return w.Conn.Read(p)
	case len(w.in) == 0:
		return 0, errDry
	}
	n := copy(p, w.in)
	w.in = w.in[n:]
	return n, nil
}

func (w *wire) Write(p []byte) (int, error) {
	if w.loop == nil {
		return w.Conn.Write(p)
	}
	w.loop.enciphered = append(w.loop.enciphered, p...)
	return len(p), nil
}

// read deciphers as much as it can before it passes it on, so that runs get as long as without TLS.
func (s *tlsStream) read(c *conn, data []byte) {
	l := c.loop
	if l.deciphered == nil {
		l.deciphered = make([]byte, readBytes)
	}
	var err error
	for s.wire.in = data; err == nil && c.state < lingering; {
		filled := 0
		for err == nil && filled < len(l.deciphered) {
			var n int
			n, err = s.session.Read(l.deciphered[filled:])
			filled += n
		}
		if len(l.enciphered) > 0 { // the answer to a change of keys, or an alert
			s.flush()
			c.checkUnsent()
		}
		if filled > 0 {
			c.receive(l.deciphered[:filled])
		}
	}
	switch s.wire.in = nil; {
	case err == nil || errors.Is(err, errDry) || c.state == closed:
	case !errors.Is(err, io.EOF):
		c.log().Warn("closing a connection", "error", err)
		c.hangUp()
	case c.mqtt != nil && c.mqtt.stalled && c.state < lingering:
		c.mqtt.finished = true
	default:
		c.hangUp()
	}
}

func (s *tlsStream) secured() *tls.Conn { return s.session }

func (s *tlsStream) write(frames []byte) {
	_, _ = s.session.Write(frames) // it fails only after a read has
	s.flush()
}

func (s *tlsStream) flush() {
	l := s.wire.loop
	records := l.enciphered
	l.enciphered = records[:0]
	s.stream.write(records)
}
