package engine

import (
	"time"

	"golang.org/x/sys/unix"
)

func pollForInput(poller, socket int, on bool) error {
	change, flags := make([]unix.Kevent_t, 1), unix.EV_DISABLE
	if on {
		flags = unix.EV_ENABLE
	}
	unix.SetKevent(&change[0], socket, unix.EVFILT_READ, flags)
	_, err := unix.Kevent(poller, change, nil, nil)
	return err
}

// peerRoom returns how much the peer's window takes beyond all that has been written, and the round trip.
func peerRoom(socket int) (bytes int, roundTrip time.Duration, err error) {
	info, err := unix.GetsockoptTCPConnectionInfo(socket, unix.IPPROTO_TCP, unix.TCP_CONNECTION_INFO)
	if err != nil {
		return 0, 0, err
	}
	return int(info.Snd_wnd) - int(info.Snd_sbbytes), time.Duration(info.Srtt) * time.Millisecond, nil
}
