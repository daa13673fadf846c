package engine

import (
	"errors"
	"net"
	"sync/atomic"

	"github.com/panjf2000/gnet/v2"
)

// doorbell wakes a loop from any goroutine. It is a socket pair, with one end in
// the loop, because gnet's own ways to wake a loop allocate.
type doorbell struct {
	button net.Conn
	rung   atomic.Bool
}

var chime = []byte{1}

func (d *doorbell) open(poller *gnet.Client) (gnet.EventLoop, error) {
	bell, button, err := socketPair()
	if err != nil {
		return nil, err
	}
	enrolled, err := poller.Enroll(bell)
	if err != nil {
		return nil, errors.Join(err, button.Close())
	}
	d.button = button
	return enrolled.EventLoop(), nil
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
