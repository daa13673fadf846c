package engine

import (
	"time"

	"golang.org/x/sys/unix"
)

func pollForInput(poller, socket int, on bool) error {
	event := unix.EpollEvent{Fd: int32(socket)}
	if on {
		event.Events = unix.EPOLLIN | unix.EPOLLPRI
	}
	return unix.EpollCtl(poller, unix.EPOLL_CTL_MOD, socket, &event)
}

// peerRoom returns how much the peer's window takes beyond all that has been written, and the round trip.
func peerRoom(socket int) (bytes int, roundTrip time.Duration, err error) {
	info, err := unix.GetsockoptTCPInfo(socket, unix.IPPROTO_TCP, unix.TCP_INFO)
	if err != nil {
		return 0, 0, err
	}
	queued, err := unix.IoctlGetInt(socket, unix.SIOCOUTQ)
	return int(info.Snd_wnd) - queued, time.Duration(info.Min_rtt) * time.Microsecond, err
}
