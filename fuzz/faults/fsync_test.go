//go:build system

package faults

import (
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/gannetmq/gannet/client"
	"github.com/gannetmq/gannet/fuzz/rig"
)

func TestBatchWhoseFsyncFailsIsNeverConfirmed(t *testing.T) {
	// It takes another fsync to cut the batch off the log.
	for failures, want := range map[int64]error{1: client.ErrDiskFailed, 5: client.ErrUnknownOutcome} {
		t.Run(fmt.Sprintf("%d in a row", failures), func(t *testing.T) {
			d := newDisk(t, smallDiskBytes)
			s := newSite(t, d.data()).startGated()
			s.register("orders")
			c, orders, live := s.connect(), newFeed("orders.new", kib), new(reader)
			live.subscribe(t, c, "orders.>")
			orders.publish(t, c, 100)

			var failed atomic.Int64
			written := commitOf(orders)
			s.gate.set(func(c call) verdict {
				if n := failed.Load(); n == 0 && written(c) || n > 0 && n < failures && c.isCommit() {
					failed.Add(1)
					return fail
				}
				return pass
			})
			if err := orders.try(rig.Context(t), c, 1); !errors.Is(err, want) || !strings.Contains(err.Error(), "input/output error") {
				t.Fatalf("the answer is %v, want %q with its cause", err, want)
			}
			s.awaitLog("input/output error")

			ctx := rig.Context(t)
			rig.Until(t, "writes have resumed", func() bool { return orders.try(ctx, c, 1) == nil })
			orders.publish(t, c, 100)
			live.await(t, orders.count(answer.confirmed))
			orders.check(t, 0, live.of(orders))
			s.cutPower(d)
			orders.check(t, 0, s.start().drain("orders").of(orders))
		})
	}
}

func TestAFailingDiskIsReportedUntilAWriteSucceeds(t *testing.T) {
	s := newSite(t, t.TempDir()).startGated()
	c, orders, ctx := s.connect(), newFeed("orders.new", kib), rig.Context(t)
	failure := func() string {
		info, err := c.Store(ctx)
		rig.Check(t, err)
		return info.Failure
	}
	s.gate.set(func(c call) verdict {
		if c.isCommit() {
			return fail
		}
		return pass
	})
	if orders.try(ctx, c, 1) == nil {
		t.Fatal("it was confirmed")
	}
	time.Sleep(300 * time.Millisecond) // for retries, which have nothing to write
	if got := failure(); !strings.Contains(got, "input/output error") {
		t.Errorf("the store's failure is %q", got)
	}
	s.gate.set(func(call) verdict { return pass })
	rig.Until(t, "writes have resumed", func() bool { return orders.try(ctx, c, 1) == nil })
	if got := failure(); got != "" {
		t.Errorf("after a write, the store's failure is %q", got)
	}
}

func TestFailedFsyncUnderLoadLosesNothing(t *testing.T) {
	d := newDisk(t, 512*mib)
	s := newSite(t, d.data(), loadFlags...).startGated()
	l := newLoad(t, s)
	l.diskMayFail = true
	isCleanupFsync := func(c call) bool { return c.isFsync() && c.isCleanup() }
	for n := 1; n <= 6; n++ {
		l.begin()
		rig.Until(t, "a commit has failed", s.gate.at(10*n, call.isCommit, fail))
		rig.Until(t, "an fsync of the cleanup has failed", s.gate.at(n, isCleanupFsync, fail))
		rig.Until(t, "the cleanup has gone on", s.gate.at(n, isCleanupFsync, pass))
		s.cutPower(d)
		l.halt()
		s.start()
		l.settle()
		l.audit()
	}
	confirmed, refused := l.end()
	t.Logf("%d messages confirmed and %d refused", confirmed, refused)
}
