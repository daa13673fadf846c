//go:build unix

package udp

import (
	"io"
	"net/netip"
	"slices"

	"github.com/gannetmq/gannet/codec/datagram"
	"github.com/gannetmq/gannet/queue"
)

// Owner is the broker's side of a Peer. Only Station.Collect calls it.
type Owner interface {
	// Receive borrows whole frames.
	Receive(frames []byte)
	// Drained says that Unsent has fallen to 0.
	Drained()
	// End asks for a call of Close. The reason is io.EOF, unless the client has broken the protocol.
	End(reason error)
}

// Peer is a broker's end of a session. While idle it owns no buffer.
type Peer struct {
	// These are set before the station knows of the peer.
	listener *Listener
	station  *Station
	address  netip.AddrPort
	join     datagram.Login
	secret   datagram.Secret

	activity activity // the listener's

	// The rest is the station's.
	session                     *datagram.Session // nil once closed
	route                       route
	owner                       Owner
	isHeard, isSending, leaving bool
}

// Addr returns the client's address.
func (p *Peer) Addr() netip.AddrPort {
	return netip.AddrPortFrom(p.address.Addr().Unmap(), p.address.Port())
}

// Write sends frames, and keeps a copy of what the path has no room for.
func (p *Peer) Write(frames []byte, now queue.Time) {
	if p.session != nil {
		p.session.Write(frames)
		p.send(now)
	}
}

// Unsent returns how many bytes that is.
func (p *Peer) Unsent() int {
	if p.session == nil {
		return 0
	}
	return p.session.Unsent()
}

// CloseWrite ends the session once the client has all that was written.
func (p *Peer) CloseWrite() { p.leaving = true }

// Close ends the session, and tells the client.
func (p *Peer) Close() {
	if p.session == nil {
		return
	}
	p.station.heldBytes -= p.session.Held()
	p.session.Release()
	p.session = nil
	delete(p.station.peers, p)
	p.listener.forget(p)
	// If this is lost, the listener answers the client's next datagram with another.
	_ = p.route.send(datagram.AppendClose(nil, p.secret), p.join.Size)
}

func (p *Peer) begin() {
	p.session = datagram.NewSession(p.secret, p.join.Size)
	p.station.peers[p] = struct{}{}
	p.owner = p.station.open(p)
}

func (p *Peer) receive(a *arrival, now queue.Time) {
	s, session := p.station, p.session
	if session == nil {
		return
	}
	session.SetWindow(a.window)
	session.SetFrugal(s.heldBytes >= maxHeldBytes)
	frames, held := s.frames[:0], session.Held()
	var err error
	for d := range slices.Chunk(a.datagrams.B, a.size) {
		if frames, err = session.Receive(frames, d, now); err != nil {
			break
		}
	}
	s.heldBytes += session.Held() - held
	if s.frames = frames; session.Unsent() > 0 && err == nil {
		if p.send(now); session.Unsent() == 0 {
			p.owner.Drained()
		}
	}
	if len(frames) > 0 {
		p.owner.Receive(frames)
	}
	switch {
	case p.session == nil:
	case err != nil:
		p.owner.End(err)
	case p.leaving && session.Deadline() == 0:
		p.owner.End(io.EOF)
	case !p.isHeard:
		p.isHeard, s.heard = true, append(s.heard, p)
	}
}

// send sends all that is due. To the session a failure is a loss like any other.
func (p *Peer) send(now queue.Time) {
	if p.session == nil {
		return
	}
	batch := &p.station.batch
	for datagrams := p.session.Send(batch, now); len(datagrams) > 0; datagrams = p.session.Send(batch, now) {
		_ = p.route.send(datagrams, p.join.Size)
	}
	if deadline := p.session.Deadline(); deadline != 0 {
		p.station.watch(p, deadline, now)
	}
}
