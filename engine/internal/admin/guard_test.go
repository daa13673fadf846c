package admin_test

import (
	"cmp"
	"context"
	"crypto/tls"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/gannetmq/gannet/codec"
	"github.com/gannetmq/gannet/engine"
	"github.com/gannetmq/gannet/engine/internal/admin"
	"github.com/gannetmq/gannet/fuzz/rig"
)

func TestForeignPagesAndNamesAreRefused(t *testing.T) {
	t.Parallel()
	anonymous := start(t, engine.Config{HTTP: engine.HTTPConfig{Hosts: []string{"Broker.example"}}})
	try := func(c caller) {
		foreigners := []caller{c.with("Sec-Fetch-Site", "cross-site"), c.with("Sec-Fetch-Site", "same-site"), c.with("Origin", "http://evil.example"), c.with("Origin", "null")}
		for i, r := range admin.Routes() {
			c.with("Host", "evil.example:7421").do(lineOf(r)).refused(421, "host", "evil.example")
			if foreign := foreigners[i%len(foreigners)].do(lineOf(r)); isPublic(r) && r.Path != api+"/session" {
				foreign.is(http.StatusOK)
			} else {
				foreign.refused(403, "cross_site", "origin")
			}
		}
		for _, own := range []caller{c.with("Sec-Fetch-Site", "same-origin"), c.with("Sec-Fetch-Site", "none"), c.with("Origin", c.base)} {
			own.do("POST /publish?subject=x").is(http.StatusOK)
		}
		for _, host := range []string{"localhost", "LOCALHOST.:80", "[::1]:7421", "192.0.2.1", "broker.example:443"} {
			c.with("Host", host).do("GET /status").is(http.StatusOK)
		}
		for _, host := range []string{"localhost.evil.example", "127.0.0.1.evil.example", "a.broker.example", ":80"} {
			c.with("Host", host).do("GET /status").refused(421, "host", "--http-host")
		}
	}
	try(anonymous)
	try(anonymous.addRoot())
}

func TestTheConsoleIsServedStrictly(t *testing.T) {
	t.Parallel()
	c := start(t, engine.Config{})
	index := c.do("GET //").is(http.StatusOK)
	same(t, index.Header.Get("Content-Type"), "text/html; charset=utf-8")
	same(t, c.do("HEAD //scripts/main.js").is(http.StatusOK).Header.Get("Content-Type"), "text/javascript; charset=utf-8")
	c.with("If-None-Match", index.Header.Get("ETag")).do("GET //").is(http.StatusNotModified)
	c.with("If-None-Match", index.Header.Get("ETag")).do("GET //icon.svg").is(http.StatusOK)
	for _, a := range []*answer{index, c.do("GET /status"), c.do("GET //scripts/").is(http.StatusNotFound)} {
		policy := a.Header.Get("Content-Security-Policy")
		if !strings.HasPrefix(policy, "default-src 'none';") || !strings.Contains(policy, "frame-ancestors 'none'") || strings.Contains(policy, "unsafe") {
			t.Errorf("the policy is %q", policy)
		}
		same(t, a.Header.Get("X-Content-Type-Options"), "nosniff")
		same(t, a.Header.Get("Cross-Origin-Resource-Policy"), "same-origin")
	}
}

func TestTheDefaultMuxHasNoProfiles(t *testing.T) {
	t.Parallel()
	_, pattern := http.DefaultServeMux.Handler(httptest.NewRequest(http.MethodGet, "/debug/pprof/heap", nil))
	same(t, pattern, "")
}

// mock is a broker for what a real one on loopback cannot show. It takes any login.
type mock struct {
	admin.Login
	hasUsers atomic.Bool
	obstacle error
}

func (m *mock) LogIn(context.Context, netip.AddrPort, string, string) (admin.Login, error) {
	return m, nil
}
func (m *mock) HasUsers() bool              { return m.hasUsers.Load() }
func (*mock) Alive()                        {}
func (m *mock) Ready() error                { return m.obstacle }
func (*mock) User() string                  { return "root" }
func (*mock) Role() (admin.Role, error)     { return admin.Administrator, nil }
func (*mock) Namespaces() []codec.Namespace { return nil }

// serve returns the address.
func (m *mock) serve(t *testing.T, wrap func(net.Listener) net.Listener) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	rig.Check(t, err)
	t.Cleanup(admin.Serve(wrap(listener), admin.Config{Broker: m, Logger: slog.New(slog.DiscardHandler)}).Close)
	return listener.Addr().String()
}

// afar says that its sockets come from another machine.
type afar struct{ net.Listener }

type farSocket struct{ net.Conn }

func (l afar) Accept() (net.Conn, error) {
	socket, err := l.Listener.Accept()
	return farSocket{socket}, err
}

func (farSocket) RemoteAddr() net.Addr { return &net.TCPAddr{IP: net.IPv4(192, 0, 2, 1), Port: 1} }

func TestWithoutUsersOnlyLoopbackIsServed(t *testing.T) {
	t.Parallel()
	m := &mock{obstacle: codec.Errorf(codec.CodeDiskFailed, "/a/private/path")}
	c := callerOf(t, "http://"+m.serve(t, func(l net.Listener) net.Listener { return afar{l} }), &http.Transport{})
	for _, r := range admin.Routes() {
		c.with("X-Forwarded-For", "127.0.0.1").do(lineOf(r)).refused(403, "forbidden", "without users")
	}
	m.hasUsers.Store(true)
	c.do("GET //healthz").is(http.StatusOK)
	same(t, c.do("GET //readyz").is(http.StatusServiceUnavailable).text, `{"error":{"code":"not_ready","cause":"disk error"}}`+"\n")
}

func TestOverTLS(t *testing.T) {
	t.Parallel()
	donor := httptest.NewTLSServer(nil) // whose certificate is for example.com
	defer donor.Close()
	address := new(mock).serve(t, func(l net.Listener) net.Listener {
		return tls.NewListener(l, &tls.Config{Certificates: donor.TLS.Certificates, SessionTicketsDisabled: true})
	})
	c := callerOf(t, "https://"+address, donor.Client().Transport.(*http.Transport))
	same(t, c.with("Host", "example.com:7421").send("POST /session", "{}").is(http.StatusOK).Cookies()[0].Secure, true)
	c.with("Host", "example.org").do("GET /session").refused(421, "host", "example.org")
}

func TestAnAddressHasOnlySoManySockets(t *testing.T) {
	t.Parallel()
	c := start(t, engine.Config{})
	var first, last net.Conn
	for range 256 + 1 {
		socket, err := net.Dial("tcp", c.broker.HTTPAddr())
		rig.Check(t, err)
		t.Cleanup(func() { _ = socket.Close() })
		first, last = cmp.Or(first, socket), socket
	}
	const probe = "GET /healthz HTTP/1.0\r\nHost: localhost\r\n\r\n"
	ask := func(socket net.Conn) bool {
		_, _ = io.WriteString(socket, probe) // what is read tells
		text, _ := io.ReadAll(socket)
		return strings.HasSuffix(string(text), "ok\n")
	}
	same(t, ask(last), false)
	same(t, ask(first), true)
	rig.Until(t, "its place is free", func() bool {
		socket, err := net.Dial("tcp", c.broker.HTTPAddr())
		rig.Check(t, err)
		defer func() { _ = socket.Close() }()
		return ask(socket)
	})
}
