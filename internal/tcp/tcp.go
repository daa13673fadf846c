// Package tcp holds the socket settings that both ends of a connection share.
package tcp

import (
	"net/netip"
	"syscall"
)

// Control is for net.Dialer and net.ListenConfig.
//
// Loopback has no congestion to control, yet where BBR is the system's default
// it paces every segment with a timer, which halves the rate of large messages.
// Loopback sockets therefore get plain Reno. Others keep the system's choice.
func Control(_, address string, socket syscall.RawConn) error {
	if to, _ := netip.ParseAddrPort(address); !to.Addr().IsLoopback() {
		return nil
	}
	return socket.Control(unpace)
}
