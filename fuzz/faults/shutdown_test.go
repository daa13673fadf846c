//go:build system

package faults

import (
	"errors"
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/gannetmq/gannet/client"
	"github.com/gannetmq/gannet/codec"
	"github.com/gannetmq/gannet/fuzz/rig"
)

const jobBytes = kib

func TestTerminatedBrokerFinishesWorkRefusesMoreAndExitsOnTime(t *testing.T) {
	t.Parallel()
	const backlog, deadline, margin = 3000, 10 * time.Second, 5 * time.Second
	broker, address := serve(t, "--shutdown-timeout", deadline.String())

	frozen := startSubscriber(t, address, "feed", jobBytes)
	frozen.freeze()
	publishSpan(t, connect(t, address), "feed", 0, backlog, jobBytes)
	// Having given no credit, this one is not closed before the deadline either.
	latecomer := rig.Greet(t, address)
	latecomer.Subscribe(1, "feed.late")
	publishSpan(t, connect(t, address), "feed.late", 0, 1, jobBytes)

	workers := make([]*idler, 3)
	for i := range workers {
		workers[i] = newIdler(t, address, "jobs")
	}
	publisher := connect(t, address)
	publishSpan(t, publisher, "jobs", 0, backlog, jobBytes, client.Any())

	terminated := time.Now()
	broker.signal(syscall.SIGTERM)
	accepted := publishUntilRefused(t, publisher, backlog)
	latecomer.Await(codec.TypeClosing)
	latecomer.Send(codec.AppendBare(nil, codec.DefaultClass, codec.AppendSubject(nil, "jobs"), rig.Numbered(accepted, jobBytes)))
	if refusal := latecomer.AwaitError(); refusal.Code != codec.CodeShuttingDown {
		t.Errorf("a publisher that ignores the warning got %q", refusal)
	}
	if admits(t, address) {
		t.Error("a new client was admitted")
	}

	// Nearly all jobs are still in the broker, and leave only if it goes on taking credit.
	checkComplete(t, finishWork(t, workers), accepted)

	status, took := broker.awaitExit(), time.Since(terminated)
	t.Logf("the broker exited with status %d after %v", status, took)
	if status != 0 || took < deadline || took > deadline+margin {
		t.Errorf("want status 0 after %v", deadline)
	}
	frozen.thaw()
	frozen.awaitExactLoss(backlog)
}

// publishUntilRefused publishes jobs from first on, and returns the first that is not confirmed.
func publishUntilRefused(t *testing.T, publisher *client.Conn, first int) int {
	t.Helper()
	ctx := rig.Context(t)
	for n := first; ; n++ {
		err := publisher.Publish(ctx, "jobs", rig.Numbered(n, jobBytes), client.Any(), client.Confirm())
		if errors.Is(err, client.ErrShuttingDown) || errors.Is(err, codec.CodeShutDown) {
			return n
		}
		rig.Check(t, err)
	}
}

// finishWork lets workers run until the broker dismisses them, and returns all their jobs, sorted.
func finishWork(t *testing.T, workers []*idler) (jobs []int) {
	t.Helper()
	for _, w := range workers {
		w.Resume()
	}
	for i, w := range workers {
		rig.Until(t, "the worker is dismissed", func() bool { return w.conn.Err() != nil })
		own := intact(t, w.Await(0), jobBytes)
		if !errors.Is(w.conn.Err(), codec.CodeShutDown) || w.Lost() > 0 || !slices.IsSorted(own) {
			t.Errorf("worker %d ended with %q, %d lost, and the jobs %v", i, w.conn.Err(), w.Lost(), own)
		}
		jobs = append(jobs, own...)
	}
	slices.Sort(jobs)
	return jobs
}
