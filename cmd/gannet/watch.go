package main

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/gannetmq/gannet/client"
)

// watch runs a command on a connection that outlasts outages. SIGINT or SIGTERM ends its context, and is no failure.
func (f brokerFlag) watch(run func(context.Context, *client.Conn) error, options ...client.ConnectOption) error {
	conn, err := f.connect(options...)
	if err != nil {
		return err
	}
	defer func() { _ = conn.Close() }() // it has sent only questions
	interrupted, _ := interruptions()
	if err := run(interrupted, conn); err != nil && interrupted.Err() == nil {
		return cmp.Or(conn.Err(), err)
	}
	return nil
}

// isOutage reports whether a question has failed for want of a broker, which the connection is still looking for.
func isOutage(conn *client.Conn, err error) bool {
	return errors.Is(err, client.ErrDisconnected) && conn.Err() == nil
}

// pause reports whether the context has lasted.
func pause(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}
