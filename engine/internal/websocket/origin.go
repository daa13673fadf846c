package websocket

import (
	"cmp"
	"fmt"
	"net/netip"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"unicode"
)

const anyOrigin = "*"

// Policy says which web pages may connect, beside those on loopback and those on the IP
// address that the request is for. A request without an Origin is from no web page.
type Policy struct {
	// Origins have each passed CheckOrigin.
	Origins []string
	// NamesAreSafe admits the pages on the host name that the request is for. Any page can
	// point its own name at the broker, so that takes a certificate or a login to stop it.
	NamesAreSafe bool
}

// CheckOrigin reports why a Policy cannot list this origin.
func CheckOrigin(origin string) error {
	if _, ok := parseOrigin(origin); ok || origin == anyOrigin {
		return nil
	}
	if strings.Contains(origin, "@") { // not quoted, as it may have a password
		origin = "..." + origin[strings.LastIndex(origin, "@"):]
	}
	return fmt.Errorf("the origin %.200q must be SCHEME://HOST or SCHEME://HOST:PORT in ASCII, as in https://app.example.com, or a lone * for all", origin)
}

// site is an origin in the one spelling by which it is compared.
type site struct {
	scheme, host string
	port         uint64
}

var defaultPorts = map[string]string{"http": "80", "https": "443"}

func parseOrigin(origin string) (site, bool) {
	u, err := url.Parse(origin)
	if err != nil || u.Hostname() == "" || !strings.EqualFold(strings.TrimSuffix(origin, "/"), u.Scheme+"://"+u.Host) ||
		strings.ContainsFunc(u.Host, func(r rune) bool { return r > unicode.MaxASCII || r == '*' || r == ',' }) {
		return site{}, false
	}
	port, err := strconv.ParseUint(cmp.Or(u.Port(), defaultPorts[u.Scheme], "0"), 10, 16)
	return site{u.Scheme, hostOf(u), port}, err == nil
}

func hostOf(u *url.URL) string {
	if ip, err := netip.ParseAddr(u.Hostname()); err == nil {
		return ip.String()
	}
	return strings.ToLower(u.Hostname())
}

// admits takes the values of a request's Origin and Host headers.
func (p Policy) admits(origin, host string) bool {
	page, ok := parseOrigin(origin)
	if !ok { // such as "null", which any page can have by way of a sandboxed frame
		return slices.Contains(p.Origins, anyOrigin)
	}
	ip, _ := netip.ParseAddr(page.host)
	switch {
	case page.host == "localhost", ip.IsLoopback():
		return true
	case page.host == hostOf(&url.URL{Host: host}) && (ip.IsValid() || p.NamesAreSafe):
		return true
	}
	return slices.ContainsFunc(p.Origins, func(origin string) bool {
		listed, _ := parseOrigin(origin)
		return origin == anyOrigin || listed == page
	})
}
