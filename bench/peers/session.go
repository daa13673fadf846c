package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/gannetmq/gannet/bench"
)

// A session is connections to a store that fail and close together.
type session struct {
	ctx   context.Context
	fail  context.CancelCauseFunc // the first cause is the session's error
	conns []bench.StoreConn
}

// withSession calls use with so many connections, and closes them afterwards.
func withSession(ctx context.Context, driver bench.Driver, connections int, use func(*session) error) error {
	s := new(session)
	s.ctx, s.fail = context.WithCancelCause(ctx)
	defer s.close()
	events := bench.Events{
		Lost:   func(count uint64) { s.fail(fmt.Errorf("%d stored messages were reported lost", count)) },
		Failed: s.fail,
	}
	for range connections {
		conn, err := bench.ConnectStore(s.ctx, driver, events)
		if err != nil {
			return err
		}
		s.conns = append(s.conns, conn)
	}
	err := use(s)
	if cause := context.Cause(s.ctx); !errors.Is(err, cause) {
		// A call that a failure cut short may know only that it was cancelled.
		return cmp.Or(cause, err)
	}
	return err
}

func (s *session) close() {
	s.fail(nil)
	for _, conn := range s.conns {
		_ = conn.Close() // the outcome is already decided
	}
}

// confirmAll waits for the confirmations of all that conn has published, and
// checks that the durables are owed just that many.
func confirmAll(conn bench.StoreConn, published int, durables ...bench.Durable) error {
	if err := conn.Flush(); err != nil {
		return err
	}
	owed, err := conn.Owed(durables...)
	if err != nil {
		return err
	}
	if confirmed := conn.Confirmed(); confirmed != uint64(published) || owed != confirmed {
		return fmt.Errorf("%w: of %d published, %d were confirmed and %d are owed", bench.ErrUnaccounted, published, confirmed, owed)
	}
	return nil
}
