//go:build unix

package udp

import (
	"errors"
	"net"
	"net/netip"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gannetmq/gannet/codec/datagram"
)

// Listener is a broker's socket. One goroutine reads it, sees to logins, and
// passes each session's datagrams to the Station that owns the session.
type Listener struct {
	socket   *socket
	size     int
	epoch    time.Time
	refusing atomic.Bool
	reading  sync.WaitGroup

	// These are the goroutine's alone.
	gate     *datagram.Gate
	stations []*Station
	joined   int
	crowd    crowd

	mu    sync.Mutex
	peers map[netip.AddrPort]*Peer
}

// Listen opens a port, for datagrams of at most datagramBytes.
func Listen(address netip.AddrPort, datagramBytes int) (*Listener, error) {
	conn, err := net.ListenUDP("udp", net.UDPAddrFromAddrPort(address))
	if err != nil {
		return nil, err
	}
	s, err := newSocket(conn)
	if err != nil {
		return nil, err
	}
	if !address.Addr().IsValid() || address.Addr().IsUnspecified() {
		s.askForDestinations()
	}
	return &Listener{socket: s, size: datagramBytes, epoch: time.Now(), gate: datagram.NewGate(datagramBytes), peers: map[netip.AddrPort]*Peer{}}, nil
}

// Addr returns the address that the listener has.
func (l *Listener) Addr() netip.AddrPort { return l.socket.LocalAddr().(*net.UDPAddr).AddrPort() }

// Serve starts to deal new sessions out to the stations.
func (l *Listener) Serve(stations ...*Station) {
	l.stations = stations
	l.reading.Go(func() {
		for {
			b, err := l.socket.read()
			if errors.Is(err, os.ErrDeadlineExceeded) {
				return
			}
			l.sort(b) // any other error is about one datagram, and leaves none
		}
	})
}

// Refuse turns new clients away from now on.
func (l *Listener) Refuse() { l.refusing.Store(true) }

// Close ends all sessions, tells their clients, and frees the port. The stations
// must be out of use.
func (l *Listener) Close() error {
	_ = l.socket.SetReadDeadline(l.epoch) // which ends the reading, and leaves the socket for the farewells
	l.reading.Wait()
	for _, s := range l.stations {
		s.close()
	}
	return l.socket.Close()
}

// sort deals with a batch. It keeps nothing, and sends no more than it got, for
// an address that has not proved itself.
func (l *Listener) sort(b batch) {
	now := time.Since(l.epoch)
	for len(b.data) > 0 {
		l.mu.Lock()
		peer := l.peers[b.from]
		l.mu.Unlock()
		first := b.data[:min(b.size, len(b.data))]
		switch kind, secret := datagram.Label(first); {
		case kind < datagram.KindData:
			l.logIn(first, b, peer, now)
		case peer != nil && secret == peer.secret:
			peer.station.pass(peer, b.data, b.size, l.crowd.share(peer, b, l.socket.capacity(l.size), now))
			return
		case peer == nil && kind < datagram.KindClose: // its broker has been restarted, or has given it up
			l.reply(b, datagram.AppendClose(nil, secret))
		}
		b.data = b.data[len(first):]
	}
}

// logIn answers a step of a login, from an address that may have a session.
func (l *Listener) logIn(request []byte, b batch, peer *Peer, now time.Duration) {
	login, ok := datagram.ParseLogin(request)
	switch {
	case !ok || login.Kind == datagram.KindCookie || login.Kind == datagram.KindAccept:
	case l.refusing.Load():
		l.reply(b, datagram.AppendClose(nil, login.Nonce))
	case login.Kind == datagram.KindKnock:
		l.reply(b, l.gate.Cookie(login, b.from, now).Append(nil))
	case !l.gate.Admits(login, b.from, now):
	case peer != nil && login == peer.join: // the answer was lost
		l.reply(b, login.Accept(peer.secret).Append(nil))
	case peer == nil || login.Value > peer.join.Value:
		l.admit(login, b, peer)
	}
}

// admit starts a session, in place of an older one if the port has a new user.
func (l *Listener) admit(join datagram.Login, b batch, older *Peer) {
	station := l.stations[l.joined%len(l.stations)]
	if l.joined++; station.isFull() {
		return
	}
	if older != nil {
		older.station.pass(older, datagram.AppendClose(nil, older.secret), older.join.Size, 0)
	}
	peer := &Peer{listener: l, station: station, address: b.from, join: join, secret: datagram.NewSecret(), route: l.socket.routeBack(b)}
	l.mu.Lock()
	l.peers[b.from] = peer
	l.mu.Unlock()
	l.reply(b, join.Accept(peer.secret).Append(nil))
	station.push(arrival{peer: peer})
}

func (l *Listener) reply(to batch, answer []byte) {
	back := l.socket.routeBack(to)
	_ = back.send(answer, len(answer)) // the client asks again
}

func (l *Listener) forget(peer *Peer) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.peers[peer.address] == peer {
		delete(l.peers, peer.address)
	}
}
