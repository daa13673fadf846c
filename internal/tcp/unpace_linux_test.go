package tcp_test

import (
	"net"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/gannetmq/gannet/fuzz/rig"
	"github.com/gannetmq/gannet/internal/tcp"
)

func TestBothEndsOfALoopbackConnectionUseReno(t *testing.T) {
	listener, err := (&net.ListenConfig{Control: tcp.Control}).Listen(t.Context(), "tcp", "127.0.0.1:0")
	rig.Check(t, err)
	defer func() { rig.Check(t, listener.Close()) }()
	dialed, err := (&net.Dialer{Control: tcp.Control}).DialContext(t.Context(), "tcp", listener.Addr().String())
	rig.Check(t, err)
	accepted, err := listener.Accept()
	rig.Check(t, err)

	for _, end := range []net.Conn{dialed, accepted} {
		socket, err := end.(*net.TCPConn).SyscallConn()
		rig.Check(t, err)
		rig.Check(t, socket.Control(func(fd uintptr) {
			if name, err := unix.GetsockoptString(int(fd), unix.IPPROTO_TCP, unix.TCP_CONGESTION); name != "reno" {
				t.Errorf("got %q, %v", name, err)
			}
		}))
		rig.Check(t, end.Close())
	}
}
