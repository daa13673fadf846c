package tcp

import "syscall"

// unpace ignores failure, which costs only speed. Linux always has Reno, and lets anyone choose it.
func unpace(socket uintptr) {
	_ = syscall.SetsockoptString(int(socket), syscall.IPPROTO_TCP, syscall.TCP_CONGESTION, "reno")
}
