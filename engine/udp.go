package engine

import (
	"errors"
	"io"
	"net/netip"

	"github.com/gannetmq/gannet/codec"
	"github.com/gannetmq/gannet/internal/udp"
)

// gnet does not read the UDP socket, as it allocates for each datagram. The
// listener's goroutine does, and rings the doorbell of the session's loop.

var errLost = codec.Errorf(codec.CodeLost, "the message did not reach the broker")

func (b *Broker) serveUDP() {
	if b.udp == nil {
		return
	}
	var stations []*udp.Station
	for _, l := range b.loops {
		stations = append(stations, l.station)
	}
	b.udp.Serve(stations...)
}

func (b *Broker) closeUDP() error {
	if b.udp == nil {
		return nil
	}
	return b.udp.Close()
}

// udpSession is a transport to its connection, and an Owner to its peer.
type udpSession struct {
	*udp.Peer
	conn *conn
}

func (l *loop) openSession(peer *udp.Peer) udp.Owner {
	s := &udpSession{peer, &conn{id: l.broker.newConnID(), loop: l}}
	s.conn.open(s)
	return s
}

func (s *udpSession) write(frames []byte)  { s.Write(frames, s.conn.loop.now) }
func (s *udpSession) unsent() int          { return s.Unsent() }
func (s *udpSession) closeWrite()          { s.CloseWrite() }
func (s *udpSession) peer() netip.AddrPort { return s.Addr() }

func (s *udpSession) close() {
	s.Close()
	s.conn.closed()
}

func (s *udpSession) Receive(frames []byte) { s.conn.receive(frames) }
func (s *udpSession) Drained()              { s.conn.markDirty() }

func (s *udpSession) End(reason error) {
	if errors.Is(reason, io.EOF) {
		s.close()
	} else {
		s.conn.fail(reason)
	}
}

// mend handles a frame that the session has put in place of what did not arrive.
func (s *udpSession) mend(frame codec.Frame) error {
	c := s.conn
	if frame.Type() == codec.TypeLost {
		lost, err := codec.ParseLost(frame)
		if c.loop.stats.Lost += uint64(lost.Count); lost.Token != 0 {
			c.answer(lost.Token, errLost)
		} else {
			c.put(codec.Missed{Count: lost.Count}.Append(c.reserveControl()))
		}
		return err
	}
	patch, err := codec.ParsePatch(frame)
	switch c.window.Consumed += uint64(patch.Bytes); {
	case len(patch.Frame) == 0:
		return err
	case patch.Frame.Type() == codec.TypeAbort:
		return c.abort(patch.Frame)
	}
	return codec.Errorf(codec.CodeProtocol, "a client may not give its messages an origin")
}
