package admin

import (
	"log/slog"
	"net"
	"net/http"
	"time"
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
	http   *http.Server
	served chan struct{}
}

// Serve answers requests until Close, which closes the listener too.
func Serve(listener net.Listener, config Config) *Server {
	mux := http.NewServeMux()
	for path, f := range files() {
		mux.Handle("GET "+path, f)
	}
	s := &Server{served: make(chan struct{}), http: &http.Server{
		Handler: mux, ReadHeaderTimeout: 10 * time.Second, ErrorLog: slog.NewLogLogger(config.Logger.Handler(), slog.LevelDebug),
	}}
	go func() {
		defer close(s.served)
		_ = s.http.Serve(listener)
	}()
	return s
}

// Close ends all requests, and waits for them.
func (s *Server) Close() {
	_ = s.http.Close()
	<-s.served
}
