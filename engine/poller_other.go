//go:build !linux

package engine

import "golang.org/x/sys/unix"

func pollForInput(poller, socket int, on bool) error {
	change, flags := make([]unix.Kevent_t, 1), unix.EV_DISABLE
	if on {
		flags = unix.EV_ENABLE
	}
	unix.SetKevent(&change[0], socket, unix.EVFILT_READ, flags)
	_, err := unix.Kevent(poller, change, nil, nil)
	return err
}
