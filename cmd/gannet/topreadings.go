package main

import (
	"context"
	"errors"
	"time"

	"github.com/gannetmq/gannet/client"
)

// sample is the status at two times, and the connections that are furthest behind.
type sample struct {
	now, before client.Status
	connections []client.ConnectionInfo
	// taken is by this machine's clock.
	taken time.Time
}

func (s sample) next(ctx context.Context, conn *client.Conn) (next sample, err error) {
	if next.now, err = conn.Status(ctx); err != nil {
		return next, err
	}
	if next.before = s.now; !next.now.Started.Equal(s.now.Started) { // so all has been counted from 0
		next.before = client.Status{Time: next.now.Started}
	}
	next.connections, err = conn.Connections(ctx, client.Page{Limit: topRows})
	next.taken = time.Now()
	return next, err
}

func (sample) rest(interval time.Duration) time.Duration { return interval }

// backlogs is the deepest queues and durables. They are asked for apart, as a store in trouble may be slow to answer.
type backlogs struct {
	queues   []client.QueueInfo
	durables []client.DurableInfo
	listed   bool
}

func (backlogs) next(ctx context.Context, conn *client.Conn) (next backlogs, err error) {
	next.listed = true
	if next.queues, err = conn.DeepestQueues(ctx, topRows); err == nil {
		next.durables, err = conn.DeepestDurables(ctx, topRows)
	}
	if errors.Is(err, client.ErrUnsupported) || errors.Is(err, client.ErrNoMajority) { // which the store's failure tells
		return next, nil
	}
	return next, err
}

func (b backlogs) rest(interval time.Duration) time.Duration {
	if !b.listed {
		return 0
	}
	return interval
}
