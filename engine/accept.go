package engine

import (
	"context"
	"errors"
	"fmt"
	"net"
	"time"

	"github.com/gannetmq/gannet/client/tcp"
)

// ErrNotLoopback is why Start refuses an address that other machines can reach,
// unless Config.AllowAnonymous is set.
var ErrNotLoopback = errors.New("not a loopback address, and the broker has no users to keep strangers out")

// acceptRetry is the pause after a failed accept, as when descriptors run out.
const acceptRetry = 50 * time.Millisecond

// listen opens the port. gnet's own acceptor is not used, because it stops the
// whole engine when descriptors run out, and does not tell which port 0 became.
func listen(config Config) (net.Listener, error) {
	address, err := net.ResolveTCPAddr("tcp", config.Listen)
	if err != nil {
		return nil, fmt.Errorf("cannot listen on %s: %w", config.Listen, err)
	}
	if !address.IP.IsLoopback() && !config.AllowAnonymous {
		return nil, fmt.Errorf("cannot listen on %s: %w", config.Listen, ErrNotLoopback)
	}
	// The protocol has a keepalive of its own.
	return (&net.ListenConfig{KeepAlive: -1, Control: tcp.Control}).Listen(context.Background(), "tcp", address.String())
}

// accept deals new connections out to the loops until the listener is closed.
func (b *Broker) accept() {
	defer close(b.acceptorDone)
	var lastID uint32
	for failing := false; ; {
		socket, err := b.listener.Accept()
		if errors.Is(err, net.ErrClosed) {
			return
		}
		if err == nil {
			lastID = max(lastID+1, 1)
			l := b.loops[lastID%uint32(len(b.loops))]
			_, err = l.poller.EnrollContext(socket, &conn{id: lastID, loop: l})
		}
		if err != nil {
			if !failing {
				b.config.Logger.Error("cannot accept connections; still trying", "error", err)
			}
			time.Sleep(acceptRetry)
		} else if failing {
			b.config.Logger.Info("accepting connections again")
		}
		failing = err != nil
	}
}
