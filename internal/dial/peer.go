package dial

import (
	"cmp"
	"net"
	"net/netip"
	"strings"
)

// Peer returns the server with the address of another node of its cluster, unless that cannot be dialled.
// An IP address is seldom in a certificate, so a peer that has one must show the name that the server had to.
func (s Server) Peer(address string) (peer Server, ok bool) {
	parsed, err := parseServer(address)
	if err != nil || parsed != (Server{Scheme: TCP, Address: address}) {
		return s, false
	}
	name := s.certificateName()
	s.Address, s.name = address, ""
	if ip, err := netip.ParseAddr(hostOf(address)); err == nil {
		if _, err := netip.ParseAddr(name); err != nil {
			s.name = name
		}
		return s, !ip.IsUnspecified()
	}
	return s, true
}

func (s Server) certificateName() string { return cmp.Or(s.name, hostOf(s.Address)) }

// IsLocal reports whether a host:port is, by its spelling, of the machine that dials it.
func IsLocal(address string) bool {
	host := hostOf(address)
	ip, _ := netip.ParseAddr(host)
	return ip.IsLoopback() || strings.EqualFold(host, "localhost")
}

func hostOf(address string) string {
	host, _, _ := net.SplitHostPort(address)
	return host
}
