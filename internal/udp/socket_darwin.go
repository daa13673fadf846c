package udp

import "golang.org/x/sys/unix"

// tune forbids fragments. The option of the other IP version fails.
func (s *socket) tune() {
	_ = unix.SetsockoptInt(s.fd, unix.IPPROTO_IP, unix.IP_DONTFRAG, 1)
	_ = unix.SetsockoptInt(s.fd, unix.IPPROTO_IPV6, unix.IPV6_DONTFRAG, 1)
}

// hasMore reports whether a read would not wait.
func (s *socket) hasMore() bool {
	waiting, _ := unix.GetsockoptInt(s.fd, unix.SOL_SOCKET, unix.SO_NREAD)
	return waiting > 0
}
