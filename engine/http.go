package engine

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"sync"
	"syscall"

	"github.com/gannetmq/gannet/engine/internal/admin"
	"github.com/gannetmq/gannet/internal/tcp"
)

// DefaultHTTP is the usual address of the console and the HTTP API.
const DefaultHTTP = "127.0.0.1:7421"

// HTTPConfig opens a port for the console, the HTTP API and the metrics.
type HTTPConfig struct {
	// Listen is the address, or "" for none. Beyond loopback it needs users, and has TLS if the broker has a certificate.
	Listen string
	// Hosts is the names by which it may be asked for, beside IP addresses, localhost and those of the certificate.
	Hosts []string
	// IfFree has the broker start without it if another program has the port.
	IfFree bool
}

// web is the broker's HTTP port. The zero value has none.
type web struct {
	listener net.Listener
	server   *admin.Server
	closing  sync.Once
}

var errHTTPNeedsUsers = errors.New("without users, HTTP is served on loopback only; make the first user, or give a loopback address")

func (c *Config) httpAddress() (*net.TCPAddr, error) {
	if c.HTTP.Listen == "" {
		return nil, nil
	}
	address, err := net.ResolveTCPAddr("tcp", c.HTTP.Listen)
	if err == nil && !address.IP.IsLoopback() && !c.mayHaveUsers() {
		err = errHTTPNeedsUsers
	}
	if err != nil {
		return nil, fmt.Errorf("cannot listen on %s: %w", c.HTTP.Listen, err)
	}
	return address, nil
}

func (w *web) listen(config *Config) error {
	address, err := config.httpAddress()
	if address == nil {
		return err
	}
	w.listener, err = (&net.ListenConfig{Control: tcp.Control}).Listen(context.Background(), "tcp", address.String())
	if config.HTTP.IfFree && errors.Is(err, syscall.EADDRINUSE) {
		config.Logger.Warn("starting without the console and the HTTP API, as their port is taken", "address", config.HTTP.Listen)
		return nil
	}
	return err
}

// isExposed reports whether other machines can reach it.
func (w *web) isExposed() bool { return w.listener != nil && !onLoopback(w.listener) }

func (w *web) serve(b *Broker) {
	listener := w.listener
	if listener == nil {
		return
	}
	if w.isExposed() && b.trust.Load().tls != nil {
		listener = tls.NewListener(listener, &tls.Config{GetConfigForClient: func(*tls.ClientHelloInfo) (*tls.Config, error) { return b.trust.Load().tls, nil }})
	} else if w.isExposed() {
		b.config.Logger.Warn("the console and the HTTP API take passwords without TLS; give the broker a certificate, or put a proxy with one in front", "address", listener.Addr().String())
	}
	w.server = admin.Serve(listener, admin.Config{Broker: (*backOffice)(b), Hosts: b.config.HTTP.Hosts, Logger: b.config.Logger})
	b.errands.Go(func() { b.history.record(b) })
	b.errands.Go(func() {
		<-b.life.Done()
		b.onEachLoop((*loop).dismissLookers)
	})
}

func (w *web) close() {
	w.closing.Do(func() {
		if w.server != nil {
			w.server.Close()
		} else if w.listener != nil {
			_ = w.listener.Close() // which is open
		}
	})
}

// HTTPAddr returns the host and port of the console and the HTTP API, or "".
func (b *Broker) HTTPAddr() string {
	if b.web.listener == nil {
		return ""
	}
	return b.web.listener.Addr().String()
}
