package engine

import (
	"errors"
	"net"
	"os"
	"syscall"
)

// socketPair returns two sockets that are connected to each other.
func socketPair() (a, b net.Conn, err error) {
	// The lock keeps a child process from inheriting the descriptors.
	syscall.ForkLock.RLock()
	fds, err := syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_STREAM, 0)
	if err == nil {
		syscall.CloseOnExec(fds[0])
		syscall.CloseOnExec(fds[1])
	}
	if syscall.ForkLock.RUnlock(); err != nil {
		return nil, nil, os.NewSyscallError("socketpair", err)
	}
	a, aErr := connOf(fds[0])
	b, bErr := connOf(fds[1])
	if err = errors.Join(aErr, bErr); err == nil {
		return a, b, nil
	}
	for _, socket := range [...]net.Conn{a, b} {
		if socket != nil {
			_ = socket.Close()
		}
	}
	return nil, nil, err
}

func connOf(descriptor int) (net.Conn, error) {
	file := os.NewFile(uintptr(descriptor), "socket pair")
	defer func() { _ = file.Close() }() // the result has a copy
	return net.FileConn(file)
}
