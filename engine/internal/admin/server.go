package admin

import (
	"context"
	"log/slog"
	"net"
	"net/http"
	"net/netip"
	"sync"

	"golang.org/x/sync/singleflight"
)

// Config is what a Server serves.
type Config struct {
	Broker Broker
	// Hosts are the names under which it may be asked, besides IP addresses, localhost and those of its TLS certificate.
	Hosts  []string
	Logger *slog.Logger
}

// Server is a running HTTP server.
type Server struct {
	config Config
	http   http.Server
	// routes has them by path, and then by method.
	routes   map[string]map[string]*route
	sessions sessions
	pool     pool
	probes   singleflight.Group

	sockets, requests, tails, peeks, largeBodies *quota

	// open has, for each socket, what gives its place back.
	open   map[net.Conn]func()
	openMu sync.Mutex

	stop    context.CancelFunc
	running sync.WaitGroup
}

// Serve answers requests until Close, which closes the listener too.
func Serve(listener net.Listener, config Config) *Server {
	life, stop := context.WithCancel(context.Background())
	s := &Server{
		config: config, routes: byPath(routes()), stop: stop, open: map[net.Conn]func(){},
		sessions:    sessions{cookie: cookieName(listener.Addr()), all: map[string]*session{}},
		sockets:     newQuota("connections", maxSockets, maxSocketsEach),
		requests:    newQuota("requests", maxRequests, maxRequestsEach),
		tails:       newQuota("tails", maxTails, maxTailsEach),
		peeks:       newQuota("requests for stored messages", maxPeeks, maxPeeksEach),
		largeBodies: newQuota("requests with a large body", maxLargeBodies, maxLargeBodiesEach),
	}
	s.http = http.Server{
		Handler:           http.HandlerFunc(s.serve),
		BaseContext:       func(net.Listener) context.Context { return life },
		ConnState:         s.track,
		ReadHeaderTimeout: headerTime, ReadTimeout: requestTime, WriteTimeout: answerTime, IdleTimeout: idleTime,
		MaxHeaderBytes: maxHeaderBytes, DisableGeneralOptionsHandler: true,
		Protocols: new(http.Protocols),
		ErrorLog:  slog.NewLogLogger(config.Logger.Handler(), slog.LevelDebug), // which any peer can fill, with failed handshakes
	}
	s.http.Protocols.SetHTTP1(true) // in which a request ends before its socket does, so that Close need only wait for those
	s.running.Go(func() {
		if err := s.http.Serve(listener); life.Err() == nil {
			config.Logger.Error("no longer serving HTTP", "error", err)
		}
	})
	return s
}

// Close ends all requests, and waits for them.
func (s *Server) Close() {
	s.stop()
	_ = s.http.Close()
	s.running.Wait()
	s.sessions.endAll()
	s.pool.close()
}

// track counts the sockets, and closes at once one that is too many.
func (s *Server) track(socket net.Conn, state http.ConnState) {
	s.openMu.Lock()
	defer s.openMu.Unlock()
	switch state {
	case http.StateNew:
		s.running.Add(1)
		if release, err := s.sockets.take(peerOf(socket.RemoteAddr().String()).Addr().String()); err != nil {
			_ = socket.Close()
		} else {
			s.open[socket] = release
		}
	case http.StateClosed:
		if release, found := s.open[socket]; found {
			delete(s.open, socket)
			release()
		}
		s.running.Done()
	default:
	}
}

func peerOf(address string) netip.AddrPort {
	peer, _ := netip.ParseAddrPort(address) // which is TCP's
	return netip.AddrPortFrom(peer.Addr().Unmap(), peer.Port())
}
