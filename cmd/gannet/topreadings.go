package main

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/gannetmq/gannet/client"
)

// Queues and durables can only be listed whole, so after that top rests from it for so many times as long as it took.
const (
	backlogRest        = 20
	longestBacklogRest = time.Minute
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

// backlogs is the deepest queues and durables.
type backlogs struct {
	queues   []client.QueueInfo
	durables []client.DurableInfo
	listed   bool
	took     time.Duration
}

func (backlogs) next(ctx context.Context, conn *client.Conn) (backlogs, error) {
	// This waits out an outage, whose length would otherwise count as the listing's.
	if _, err := conn.Store(ctx); errors.Is(err, client.ErrUnsupported) {
		return backlogs{listed: true}, nil
	}
	began := time.Now()
	queues, err := conn.Queues(ctx)
	if err != nil {
		return backlogs{}, err
	}
	durables, err := conn.Durables(ctx)
	return backlogs{
		queues:   deepest(queues, func(q client.QueueInfo) int { return q.Owed + q.DeadLetters }),
		durables: deepest(durables, func(d client.DurableInfo) int { return d.Owed }),
		listed:   true, took: time.Since(began),
	}, err
}

func (b backlogs) rest(interval time.Duration) time.Duration {
	if !b.listed {
		return 0
	}
	return max(interval, min(backlogRest*b.took, longestBacklogRest))
}

func deepest[T any](all []T, depth func(T) int) []T {
	slices.SortStableFunc(all, func(a, b T) int { return cmp.Compare(depth(b), depth(a)) })
	return slices.Clone(all[:min(len(all), topRows)])
}
