package udp

import "golang.org/x/sys/unix"

// tune forbids fragments, asks for batches, and learns what the kernel grants.
// The option of the other IP version fails, and so does GRO on an old kernel.
func (s *socket) tune() {
	_ = unix.SetsockoptInt(s.fd, unix.IPPROTO_IP, unix.IP_MTU_DISCOVER, unix.IP_PMTUDISC_DO)
	_ = unix.SetsockoptInt(s.fd, unix.IPPROTO_IPV6, unix.IPV6_MTU_DISCOVER, unix.IPV6_PMTUDISC_DO)
	_ = unix.SetsockoptInt(s.fd, unix.SOL_UDP, unix.UDP_GRO, 1)
	_, err := unix.GetsockoptInt(s.fd, unix.SOL_UDP, unix.UDP_SEGMENT)
	s.segments = err == nil
	if granted, err := unix.GetsockoptInt(s.fd, unix.SOL_SOCKET, unix.SO_RCVBUF); err == nil {
		s.bufferBytes = granted
	}
}

// hasMore reports whether a read would not wait.
func (s *socket) hasMore() bool {
	waiting, _ := unix.IoctlGetUint32(s.fd, unix.SIOCINQ)
	return waiting > 0
}
