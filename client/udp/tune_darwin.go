package udp

import "golang.org/x/sys/unix"

// tune forbids fragments. The option of the other IP version fails.
func (s *socket) tune() {
	_ = unix.SetsockoptInt(s.fd, unix.IPPROTO_IP, unix.IP_DONTFRAG, 1)
	_ = unix.SetsockoptInt(s.fd, unix.IPPROTO_IPV6, unix.IPV6_DONTFRAG, 1)
}
