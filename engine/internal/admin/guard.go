package admin

import (
	"crypto/tls"
	"crypto/x509"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"

	"github.com/gannetmq/gannet/codec"
)

// protectiveHeaders go with every answer. They keep other sites from framing, embedding or reading it.
var protectiveHeaders = http.Header{
	"Content-Security-Policy": {"default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
		"base-uri 'none'; form-action 'self'; frame-ancestors 'none'"},
	"X-Content-Type-Options":       {"nosniff"},
	"Cross-Origin-Resource-Policy": {"same-origin"},
	"Referrer-Policy":              {"same-origin"},
	"Cache-Control":                {"no-store"},
}

var crossOrigin http.CrossOriginProtection

func (s *Server) checkPeer(peer netip.AddrPort) error {
	if !peer.Addr().IsLoopback() && !s.config.Broker.HasUsers() {
		return codec.Errorf(codec.CodeForbidden, "a broker without users serves HTTP only to its own machine; add a user there first")
	}
	return nil
}

// checkHost stops DNS rebinding, by which a foreign page has its own name lead to this server, and so becomes of the same origin.
func (s *Server) checkHost(r *http.Request) error {
	host := canonicalHost((&url.URL{Host: r.Host}).Hostname())
	if _, err := netip.ParseAddr(host); err == nil || host == "localhost" ||
		slices.ContainsFunc(s.config.Hosts, func(known string) bool { return canonicalHost(known) == host }) ||
		covers(r.TLS, host) {
		return nil
	}
	return wrongHost.because("this server does not go by the name %.255q; use its IP address, or start it with --http-host", host)
}

// covers reports whether the server has shown a certificate for a host. It does so in each handshake, as the broker resumes no session.
func covers(secured *tls.ConnectionState, host string) bool {
	if secured == nil || len(secured.LocalCertificate) == 0 {
		return false
	}
	leaf, err := x509.ParseCertificate(secured.LocalCertificate[0])
	return err == nil && leaf.VerifyHostname(host) == nil
}

func canonicalHost(host string) string { return strings.ToLower(strings.TrimSuffix(host, ".")) }

// checkSite refuses what a foreign page has asked for. Reading counts as changing
// does, as it takes up tails and connections, and may show in how long it takes.
func checkSite(r *http.Request) error {
	asChange := *r
	asChange.Method = http.MethodPost
	if crossOrigin.Check(&asChange) != nil {
		return crossSite.because("the request comes from a page of another origin")
	}
	return nil
}

// challenge says how to log in. A page's script is told of a scheme for which browsers have no dialog.
// They send Sec-Fetch-Dest only over TLS and to loopback, so elsewhere the Referer shows that it is one.
func challenge(r *http.Request) string {
	if r.Header.Get("Sec-Fetch-Dest") == "empty" || r.Referer() != "" {
		return `Session realm="gannet"`
	}
	return `Basic realm="gannet", charset="UTF-8"`
}
