package rig

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"io"
	"net"
	"net/netip"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/gannetmq/gannet/client"
	"github.com/gannetmq/gannet/codec/datagram"
	"github.com/gannetmq/gannet/engine"
	"github.com/gannetmq/gannet/internal/udp"
)

// The values of GANNET_TEST_TRANSPORT. The default is TCP.
const (
	TCP = "tcp"
	TLS = "tls"
	UDP = "udp"
)

// Transport returns what the clients, proxies and brokers of this run speak.
func Transport(t testing.TB) string {
	// The cache of go test sees only the variables that are read during a test.
	name := cmp.Or(os.Getenv("GANNET_TEST_TRANSPORT"), TCP)
	if name != TCP && name != TLS && name != UDP {
		t.Fatalf("GANNET_TEST_TRANSPORT is %q, and must be %s, %s or %s", name, TCP, TLS, UDP)
	}
	return name
}

// OwnTransport is the first call of a test that is about TCP, or sets up TLS or UDP
// itself. Such a test is part of the TCP run alone, in which the rig changes nothing.
func OwnTransport(t testing.TB) {
	if t.Helper(); Transport(t) != TCP {
		t.Skip("it has a transport of its own")
	}
}

// WithTransport returns the settings of a broker for this run. Unless that is over
// TCP, the broker refuses plain TCP, so no client can fall back to it unnoticed.
func WithTransport(t testing.TB, config engine.Config) engine.Config {
	t.Helper()
	switch transport := Transport(t); {
	case transport == TCP:
	case config.TLS != engine.TLSConfig{} || config.UDP != engine.UDPAuto:
		t.Fatal("a test that sets a broker's transports must call rig.OwnTransport")
	case transport == TLS:
		config.TLS = commonAuthority(t).Broker()
	default:
		config.TLS, config.UDP = NewAuthority(t).Broker(), engine.UDPOn // which no client trusts
	}
	return config
}

var common struct {
	once        sync.Once
	certificate tls.Certificate
}

// commonAuthority is the one that all clients of a run over TLS trust.
func commonAuthority(t testing.TB) *Authority {
	common.once.Do(func() { common.certificate = NewAuthority(t).own })
	return &Authority{own: common.certificate, t: t}
}

// TryConnect is client.Connect over the run's transport, for URLs that name no other than TCP.
func TryConnect(t testing.TB, urls string, options ...client.ConnectOption) (*client.Conn, error) {
	t.Helper()
	if transport := Transport(t); transport != TCP {
		if strings.Contains(urls, "gannet+") {
			t.Fatal("a test that names a client's transport must call rig.OwnTransport")
		}
		list := strings.Split(urls, ",")
		for i, url := range list {
			list[i] = "gannet+" + transport + "://" + strings.TrimPrefix(strings.TrimSpace(url), "gannet://")
		}
		if urls = strings.Join(list, ","); transport == TLS {
			options = append([]client.ConnectOption{client.TLS(commonAuthority(t).Client(""))}, options...)
		}
	}
	if Nodes(t) > 1 { // or else it would get round a proxy
		options = append(slices.Clip(options), client.NoDiscovery())
	}
	return client.Connect(Context(t), Next(urls), options...)
}

// dial opens a stream of frames over a transport.
func dial(t testing.TB, transport, address string) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(context.Background(), Patience)
	defer cancel()
	switch address = Next(address); transport {
	case TLS:
		config := commonAuthority(t).Client("")
		config.DynamicRecordSizingDisabled = true // so that what is sent at once is read at once
		return (&tls.Dialer{Config: config}).DialContext(ctx, "tcp", address)
	case UDP:
		return udp.Dial(ctx, address, datagram.DefaultBytes)
	}
	return new(net.Dialer).DialContext(ctx, "tcp", address)
}

// udpPort plays a broker's event loop for UDP sessions, and makes streams of them.
type udpPort struct {
	epoch   time.Time
	mu      sync.Mutex // guards the station, its peers and their sessions
	changed sync.Cond
}

// listenUDP calls serve for each session, on a goroutine of its own, until the test ends.
func listenUDP(t testing.TB, serve func(io.ReadWriteCloser)) (address string) {
	listener, err := udp.Listen(netip.MustParseAddrPort("127.0.0.1:0"), datagram.DefaultBytes)
	Check(t, err)
	var running sync.WaitGroup
	p, bell, done := &udpPort{epoch: time.Now()}, make(chan struct{}, 1), make(chan struct{})
	p.changed.L = &p.mu
	station := udp.NewStation(func() {
		select {
		case bell <- struct{}{}:
		default:
		}
	}, func(peer *udp.Peer) udp.Owner {
		s := &udpSession{port: p, peer: peer}
		running.Go(func() { serve(s) })
		return s
	})
	listener.Serve(station)
	running.Go(func() { p.run(station, bell, done) })
	t.Cleanup(func() {
		close(done)
		running.Wait()
		Check(t, listener.Close())
	})
	return listener.Addr().String()
}

func (p *udpPort) run(station *udp.Station, bell, done <-chan struct{}) {
	for {
		select {
		case <-done:
			return
		case <-bell:
		}
		p.mu.Lock()
		station.Collect(time.Since(p.epoch))
		station.Report(time.Since(p.epoch))
		p.changed.Broadcast()
		p.mu.Unlock()
	}
}

type udpSession struct {
	port   *udpPort
	peer   *udp.Peer
	unread bytes.Buffer
	ended  bool
}

func (s *udpSession) Receive(frames []byte) { s.unread.Write(frames) }
func (s *udpSession) Drained()              {}

func (s *udpSession) End(error) {
	s.ended = true
	s.peer.Close()
	s.port.changed.Broadcast()
}

func (s *udpSession) Read(p []byte) (int, error) {
	s.port.mu.Lock()
	defer s.port.mu.Unlock()
	for s.unread.Len() == 0 && !s.ended {
		s.port.changed.Wait()
	}
	return s.unread.Read(p)
}

func (s *udpSession) Write(p []byte) (int, error) {
	s.port.mu.Lock()
	defer s.port.mu.Unlock()
	for s.peer.Write(p, time.Since(s.port.epoch)); s.peer.Unsent() > 0; {
		s.port.changed.Wait()
	}
	if s.ended {
		return 0, net.ErrClosed
	}
	return len(p), nil
}

func (s *udpSession) Close() error {
	s.port.mu.Lock()
	defer s.port.mu.Unlock()
	s.End(nil)
	return nil
}
