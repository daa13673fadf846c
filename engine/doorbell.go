package engine

import (
	"errors"
	"net"
	"os"
	"sync/atomic"
	"syscall"

	"github.com/panjf2000/gnet/v2"
)

// doorbell wakes a loop from any goroutine. It is a socket pair, with one end in
// the loop, because gnet's own ways to wake a loop allocate.
type doorbell struct {
	button *os.File
	rung   atomic.Bool
}

var chime = []byte{1}

func (d *doorbell) open(poller *gnet.Client) (gnet.EventLoop, error) {
	bell, button, err := socketPair()
	if err != nil {
		return nil, err
	}
	defer func() { _ = bell.Close() }() // the loop gets a copy
	d.button = button
	socket, err := net.FileConn(bell)
	if err != nil {
		return nil, errors.Join(err, button.Close())
	}
	enrolled, err := poller.Enroll(socket)
	if err != nil {
		return nil, errors.Join(err, button.Close())
	}
	return enrolled.EventLoop(), nil
}

func socketPair() (a, b *os.File, err error) {
	// The lock keeps a child process from inheriting the descriptors.
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	fds, err := syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_STREAM, 0)
	if err != nil {
		return nil, nil, os.NewSyscallError("socketpair", err)
	}
	syscall.CloseOnExec(fds[0])
	syscall.CloseOnExec(fds[1])
	return os.NewFile(uintptr(fds[0]), "doorbell"), os.NewFile(uintptr(fds[1]), "doorbell"), nil
}

// ring makes the loop take a turn soon. At most one byte is ever on its way, so
// the write cannot block, and it fails only when the loop has stopped.
func (d *doorbell) ring() {
	if d.rung.CompareAndSwap(false, true) {
		_, _ = d.button.Write(chime)
	}
}

// answer is called by the loop before it looks for work, so that work that
// comes later rings again.
func (d *doorbell) answer() { d.rung.Store(false) }

func (d *doorbell) close() { _ = d.button.Close() }
