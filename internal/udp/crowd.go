//go:build unix

package udp

import (
	"time"

	"github.com/gannetmq/gannet/codec/datagram"
)

// crowd shares a socket's buffer among the peers that are busy: those that have
// sent more than a first window in this period or the last. After a longer
// pause a sender goes back to the first window by itself.
type crowd struct {
	period           int64
	busy, busyBefore int
}

// activity is what a crowd knows of one peer.
type activity struct {
	period    int64
	datagrams int
}

// share counts a peer's batch, and returns its window. Half of the capacity is
// left for those that start, and for windows that have yet to shrink.
func (c *crowd) share(peer *Peer, b batch, capacity int, now time.Duration) int {
	if period := int64(now / datagram.RestTime); period == c.period+1 {
		*c = crowd{period: period, busyBefore: c.busy}
	} else if period != c.period {
		*c = crowd{period: period}
	}
	a := &peer.activity
	if a.period != c.period {
		*a = activity{period: c.period}
	}
	if kind, _ := datagram.Label(b.data); kind == datagram.KindData && a.datagrams <= datagram.FirstWindow {
		if a.datagrams += (len(b.data) + b.size - 1) / b.size; a.datagrams > datagram.FirstWindow {
			c.busy++
		}
	}
	return capacity / 2 / max(c.busy, c.busyBefore, 1)
}
