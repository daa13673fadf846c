//go:build unix

package udp

import (
	"net"
	"net/netip"

	"golang.org/x/net/ipv4"
	"golang.org/x/net/ipv6"
	"golang.org/x/sys/unix"
)

// askForDestinations has each read say which of the machine's addresses it was
// sent to. The option of the other IP version fails.
func (s *socket) askForDestinations() {
	_ = ipv4.NewPacketConn(s.UDPConn).SetControlMessage(ipv4.FlagDst, true)
	_ = ipv6.NewPacketConn(s.UDPConn).SetControlMessage(ipv6.FlagDst, true)
}

// routeBack returns the route to where a batch came from. It starts at the address
// that the batch was sent to, as a client takes nothing from another.
//
// Its writes go past package net, which would wait for a full socket and have
// the loops take turns. What finds no room is lost, and the sender backs off.
func (s *socket) routeBack(b batch) route {
	to := socketAddress(b.from)
	return s.newRoute(func(datagrams, control []byte) error {
		return unix.Sendmsg(s.fd, datagrams, control, to, 0)
	}, sourceControl(b.control))
}

func sourceControl(received []byte) []byte {
	var four ipv4.ControlMessage
	var six ipv6.ControlMessage
	switch {
	case four.Parse(received) == nil && four.Dst != nil:
		return (&ipv4.ControlMessage{Src: four.Dst}).Marshal()
	case six.Parse(received) != nil || six.Dst == nil:
		return nil
	case six.Dst.To4() != nil:
		return (&ipv4.ControlMessage{Src: six.Dst}).Marshal()
	}
	return (&ipv6.ControlMessage{Src: six.Dst}).Marshal()
}

func socketAddress(a netip.AddrPort) unix.Sockaddr {
	if a.Addr().Is4() {
		return &unix.SockaddrInet4{Addr: a.Addr().As4(), Port: int(a.Port())}
	}
	to := &unix.SockaddrInet6{Addr: a.Addr().As16(), Port: int(a.Port())}
	if zone := a.Addr().Zone(); zone != "" {
		if link, err := net.InterfaceByName(zone); err == nil {
			to.ZoneId = uint32(link.Index)
		}
	}
	return to
}
