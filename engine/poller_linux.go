package engine

import "golang.org/x/sys/unix"

func pollForInput(poller, socket int, on bool) error {
	event := unix.EpollEvent{Fd: int32(socket)}
	if on {
		event.Events = unix.EPOLLIN | unix.EPOLLPRI
	}
	return unix.EpollCtl(poller, unix.EPOLL_CTL_MOD, socket, &event)
}
