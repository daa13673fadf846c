package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/gannetmq/gannet/codec"
	"github.com/gannetmq/gannet/engine/internal/route"
	"github.com/gannetmq/gannet/internal/dial"
)

// The pause between a link's attempts to connect doubles from the first to the longest.
const (
	firstLinkPause   = 20 * time.Millisecond
	longestLinkPause = time.Second
)

// remote keeps a link connected to its other broker.
type remote struct {
	*farBroker
	broker  *Broker
	space   route.Name
	traffic *route.Traffic
	log     *slog.Logger
	// It carries the non-persistent messages, or those that a partition stores, or both.
	streams, stores bool
	partition       int
	// renew replaces the link by one with another identity. It does not wait.
	renew func()

	// down is why it has no connection, and refusal why that stores nothing at present.
	down    atomic.Pointer[error]
	refusal *atomic.Pointer[codec.Error]
	// waiting counts the non-persistent messages in its outbox.
	waiting atomic.Int64

	stop context.CancelFunc
	// tried is closed after the first attempt, and done after the last, which has made last.
	tried, done chan struct{}
	last        *conn
}

var errConnecting = errors.New("it is connecting")

// start connects, with a socket that is logged in already if first is not nil.
func (r *remote) start(first *farSocket) {
	var ctx context.Context
	ctx, r.stop = context.WithCancel(r.broker.life)
	r.down.CompareAndSwap(nil, &errConnecting)
	go func() {
		defer close(r.done)
		for pause, socket := firstLinkPause, first; ; pause, socket = min(2*pause, longestLinkPause), nil {
			began := time.Now()
			err := r.serve(ctx, socket)
			if ctx.Err() != nil {
				return
			}
			if r.setDown(err); time.Since(began) > longestLinkPause {
				pause = firstLinkPause
			}
			// A renewal ends ctx, unless it fails.
			if errors.Is(err, errUsurped) && dial.Pause(ctx, longestLinkPause/4) {
				r.renew()
				pause = farTimeout
			}
			if !dial.Pause(ctx, pause) {
				return
			}
		}
	}()
}

// awaitAttempt returns once it is known whether it can connect.
func (r *remote) awaitAttempt(ctx context.Context) {
	select {
	case <-r.tried:
	case <-r.done:
	case <-ctx.Done():
	}
}

// serve has one connection, until that or ctx ends.
func (r *remote) serve(ctx context.Context, socket *farSocket) (err error) {
	if socket == nil {
		if socket, err = r.connect(ctx); err != nil {
			return err
		}
	}
	c, u := r.broker.newConn(), &uplink{remote: r, ready: make(chan struct{}), ended: make(chan struct{})}
	if c.uplink = u; ctx.Err() != nil {
		return socket.Close()
	}
	if err := (&arrival{conn: c, session: socket.session}).enroll(socket.Conn); err != nil {
		return errors.Join(err, socket.Close())
	}
	r.last = c
	for ready := u.ready; ; ready = nil {
		select {
		case <-ready:
			r.setDown(nil)
		case <-u.ended:
			return fmt.Errorf("the connection was lost: %w", cmp.Or(u.cause, io.EOF))
		case <-ctx.Done():
			return nil
		}
	}
}

func (r *remote) setDown(err error) {
	var next *error
	if err != nil {
		next = &err
	}
	switch before := r.down.Swap(next); {
	case err == nil:
		r.log.Info("a link is up")
	case before == nil || before == &errConnecting || isRefusal(err) && (*before).Error() != err.Error():
		r.log.Warn("a link is down, and keeps trying", "error", err)
	}
	r.refusal.Store(nil)
	select {
	case <-r.tried:
	default:
		close(r.tried)
	}
}

func (r *remote) setRefusal(refusal *codec.Error) {
	if refusal == nil && r.refusal.Load() == nil {
		return
	}
	if r.refusal.Swap(refusal) == nil {
		r.log.Warn("the other broker refuses a link's persistent messages, which wait", "error", refusal)
	}
}

// close ends the connection. All that it has asked of the courier is on its way when this returns.
func (r *remote) close() {
	r.stop()
	if <-r.done; r.last != nil {
		r.broker.onLoop(r.last.loop, func(*loop) {
			if r.last.state != closed {
				r.last.hangUp()
			}
		})
	}
}
