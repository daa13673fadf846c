// Package udp holds the sockets of the UDP transport, for both ends: Dial gives a
// client a net.Conn, and a Listener feeds a broker's event loops. What is sent,
// and when, is up to package datagram.
//
// On Linux one system call moves up to 64 datagrams of a peer (GSO and GRO), and
// allocates nothing. The batch calls of golang.org/x/net allocate an address for
// each datagram.
package udp

import (
	"errors"
	"net"
	"net/netip"
	"slices"
	"syscall"
)

const (
	// wantedBufferBytes is what a socket asks for, each way. The system may give less.
	wantedBufferBytes = 4 << 20
	readBytes         = 64 << 10
	controlBytes      = 256
)

// socket is the reading side of a UDP socket.
type socket struct {
	*net.UDPConn
	fd          int
	bufferBytes int
	// segments says that the system can cut a write into datagrams.
	segments bool

	data    [readBytes]byte
	control [controlBytes]byte
}

func newSocket(conn *net.UDPConn) (*socket, error) {
	s := &socket{UDPConn: conn, bufferBytes: wantedBufferBytes}
	// Linux cuts down a size that is too large, and others refuse it.
	for errors.Join(conn.SetReadBuffer(s.bufferBytes), conn.SetWriteBuffer(s.bufferBytes)) != nil && s.bufferBytes > readBytes {
		s.bufferBytes /= 2
	}
	raw, err := conn.SyscallConn()
	if err == nil {
		err = raw.Control(func(fd uintptr) {
			s.fd = int(fd)
			s.tune()
		})
	}
	if err != nil {
		return nil, errors.Join(err, conn.Close())
	}
	return s, nil
}

// capacity returns how many datagrams of a size the socket can hold. The system
// counts a datagram at up to twice its size, and Linux frees a quarter of the buffer late.
func (s *socket) capacity(datagramBytes int) int {
	const overheadBytes = 512
	return s.bufferBytes * 3 / 4 / (2*datagramBytes + overheadBytes)
}

// batch is datagrams from one address, back to back. All but the last have the same size.
type batch struct {
	data    []byte
	size    int
	from    netip.AddrPort
	control []byte
}

// read waits for a batch, which is good until the next call.
func (s *socket) read() (batch, error) {
	n, controlLength, _, from, err := s.ReadMsgUDPAddrPort(s.data[:], s.control[:])
	if err != nil {
		return batch{}, err
	}
	b := batch{data: s.data[:n], from: from, control: s.control[:controlLength]}
	if b.size = segmentSize(b.control); b.size == 0 {
		b.size = max(n, 1)
	}
	return b, nil
}

// route is the way to one peer.
type route struct {
	write func(datagrams, control []byte) error
	// control is what every write has. It has room for a segment size.
	control []byte
	// oneByOne says that the system cannot cut up a batch on this route.
	oneByOne bool
}

func (s *socket) newRoute(write func(datagrams, control []byte) error, control []byte) route {
	const segmentSizeBytes = 24
	return route{write, slices.Grow(control, segmentSizeBytes), !s.segments}
}

// send sends a batch.
func (r *route) send(datagrams []byte, size int) error {
	if len(datagrams) > size && !r.oneByOne {
		err := r.write(datagrams, appendSegmentSize(r.control, size))
		// It is refused where the device computes no checksums, and under IPsec.
		if r.oneByOne = errors.Is(err, syscall.EIO) || errors.Is(err, syscall.EINVAL); !r.oneByOne {
			return err
		}
	}
	for datagram := range slices.Chunk(datagrams, size) {
		if err := r.write(datagram, r.control); err != nil {
			return err
		}
	}
	return nil
}
