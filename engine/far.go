package engine

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"
	"time"

	"github.com/gannetmq/gannet/codec"
	"github.com/gannetmq/gannet/internal/dial"
)

// farTimeout bounds one attempt to reach another broker and log in.
const farTimeout = 5 * time.Second

// farBroker is how to reach the other broker of a link.
type farBroker struct {
	servers []dial.Server
	tls     *tls.Config
	hello   codec.Hello
	target  codec.Address
}

// newFarBroker checks a link's URL and certificates. Its errors quote no secret.
func newFarBroker(l *codec.Link) (*farBroker, error) {
	servers, err := dial.Parse(l.Remote)
	if err != nil {
		return nil, codec.Errorf(codec.CodeOutOfRange, "%v", err)
	}
	f := &farBroker{
		servers: servers, target: codec.AppendSubject(nil, l.To), tls: &tls.Config{MinVersion: tls.VersionTLS12},
		hello: codec.Hello{PacketBytes: codec.MaxPacketBytes, Keepalive: uplinkKeepalive, Name: "link to " + l.To},
	}
	for _, s := range servers {
		switch err := s.Login(f.hello).Check(); {
		case err != nil:
			return nil, err
		case s.Scheme == dial.UDP:
			return nil, codec.Errorf(codec.CodeUnsupported, "a link goes over %s:// or %s://", dial.TCP, dial.TLS)
		case s.Scheme != dial.TLS && l.TLS != codec.LinkTLS{}:
			return nil, codec.Errorf(codec.CodeOutOfRange, "TLS settings are given, but %s would be reached without TLS; start its URL with %s://", s.Address, dial.TLS)
		}
	}
	if l.TLS.CA != "" {
		if f.tls.RootCAs = x509.NewCertPool(); !f.tls.RootCAs.AppendCertsFromPEM([]byte(l.TLS.CA)) {
			return nil, codec.Errorf(codec.CodeOutOfRange, "the link's authorities hold no certificate in PEM")
		}
	}
	if l.TLS.Cert+l.TLS.Key != "" {
		pair, err := tls.X509KeyPair([]byte(l.TLS.Cert), []byte(l.TLS.Key))
		if err != nil {
			return nil, codec.Errorf(codec.CodeOutOfRange, "the link's certificate and key are no pair: %v", err)
		}
		f.tls.Certificates = []tls.Certificate{pair}
	}
	return f, nil
}

// withSecretsOf returns a checked link with the login and the certificates of an old one with the same
// ends, where it has none. TLS is never turned off.
func withSecretsOf(l codec.Link, old *codec.Link) codec.Link {
	servers, _ := dial.Parse(l.Remote)
	before, _ := dial.Parse(old.Remote)
	if len(servers) == 0 || len(servers) != len(before) {
		return l
	}
	for i := range servers {
		s := &servers[i]
		if s.Password == "" && cmp.Or(s.User, before[i].User) == before[i].User {
			s.User, s.Password = before[i].User, before[i].Password
		}
		if s.Scheme == dial.TCP {
			s.Scheme = before[i].Scheme
		}
	}
	if l.Remote = dial.URL(servers); servers[0].Scheme == dial.TLS {
		if l.TLS.CA = cmp.Or(l.TLS.CA, old.TLS.CA); l.TLS.Cert == "" {
			l.TLS.Cert, l.TLS.Key = old.TLS.Cert, old.TLS.Key
		}
	}
	return l
}

// farSocket is a socket on which the other broker has sent WELCOME.
type farSocket struct {
	net.Conn
	session *tlsStream // nil without TLS
}

// connect logs in at the first server that takes it.
func (f *farBroker) connect(ctx context.Context) (socket *farSocket, failures error) {
	for _, s := range f.servers {
		socket, err := f.connectTo(ctx, s)
		if err == nil {
			return socket, nil
		}
		failures = errors.Join(failures, fmt.Errorf("%s: %w", s.Address, dial.Cause(err)))
	}
	return nil, failures
}

func (f *farBroker) connectTo(ctx context.Context, s dial.Server) (*farSocket, error) {
	ctx, cancel := context.WithTimeout(ctx, farTimeout)
	defer cancel()
	raw, err := s.Open(ctx)
	if err != nil {
		return nil, err
	}
	socket, stop := &farSocket{Conn: raw}, context.AfterFunc(ctx, func() { _ = raw.Close() })
	if err = f.greet(ctx, s, socket); !stop() {
		return nil, fmt.Errorf("no answer to the greeting: %w", ctx.Err())
	} else if err != nil {
		_ = raw.Close()
		return nil, err
	}
	return socket, nil
}

func (f *farBroker) greet(ctx context.Context, s dial.Server, socket *farSocket) (err error) {
	var stream io.ReadWriter = socket
	if s.Scheme == dial.TLS {
		t := &tlsStream{wire: wire{Conn: socket.Conn}}
		if t.session, err = s.Secure(ctx, &t.wire, f.tls); err != nil {
			return err
		}
		socket.session, stream = t, t.session
	}
	greeting, err := dial.Greet(stream, s.Login(f.hello))
	return cmp.Or(err, f.checkRules(greeting.Writes))
}

// checkRules refuses write rules, which may be nil, under which nothing can cross.
func (f *farBroker) checkRules(writes *codec.Filter) error {
	if writes != nil && writes.Reach(f.target) == codec.Nothing {
		return codec.Errorf(codec.CodeForbidden, "the link's user at the other broker may not write %s", f.target)
	}
	return nil
}

// isRefusal reports whether a failure to connect will last until somebody mends it.
func isRefusal(err error) bool {
	if failure, coded := errors.AsType[*codec.Error](err); coded {
		return slices.Contains([]codec.Code{codec.CodeLogin, codec.CodeForbidden, codec.CodeNeedsTLS, codec.CodeLicence, codec.CodeVersion, codec.CodeMalformed, codec.CodeProtocol}, failure.Code)
	}
	_, distrusted := errors.AsType[*tls.CertificateVerificationError](err)
	op, _ := errors.AsType[*net.OpError](err)
	return distrusted || errors.Is(err, dial.ErrNoTLS) || op != nil && op.Op == "remote error" // which is how crypto/tls reports an alert
}
