//go:build system

package faults

import (
	"errors"
	"strings"
	"testing"

	"github.com/gannetmq/gannet/client"
	"github.com/gannetmq/gannet/fuzz/rig"
)

const smallDiskBytes = 64 * mib

func TestFullDiskRefusesWritesServesOnAndRecoversUnaided(t *testing.T) {
	d := newDisk(t, smallDiskBytes)
	s := newSite(t, d.data()).start()
	var feeds []*feed
	for _, name := range []string{"first", "second", "third", "last"} {
		s.register(name)
		f := newFeed(name+".x", 4*kib)
		f.publish(t, s.connect(), 200)
		feeds = append(feeds, f)
	}
	last := feeds[3]

	// Whatever the broker frees for itself is taken again before each restart.
	for i, restart := range []func(){func() {}, func() { s.kill(); d.fill(); s.start() }, func() { s.stop(); d.fill(); s.start() }} {
		d.fill()
		restart()
		publishUntilFull(t, s.connect(), last)
		checkServes(t, s.address)
		name, _, _ := strings.Cut(feeds[i].subject, ".")
		feeds[i].check(t, 0, s.drain(name).of(feeds[i]))
	}

	d.free()
	awaitWritable(t, s.connect(), last)
	s.cutPower(d)
	last.check(t, 0, s.start().drain("last").of(last))
	s.stop()
	s.checkIntact()
}

func TestStoreThatOutgrowsItsDiskRecoversByBeingDrained(t *testing.T) {
	d := newDisk(t, smallDiskBytes)
	s := newSite(t, d.data(), "--store-limit", "1GiB").start()
	s.register("orders")
	orders, audited := newFeed("orders.new", 16*kib), 0
	for range 2 {
		publishUntilFull(t, s.connect(), orders)
		s.kill()
		orders.check(t, audited, s.start().drain("orders").of(orders))
		if stored := len(orders.answers) - audited; stored*orders.size < smallDiskBytes/4 {
			t.Fatalf("the disk was full after only %d messages", stored)
		}
		audited = len(orders.answers)
		awaitWritable(t, s.connect(), orders)
	}
	s.cutPower(d)
	orders.check(t, audited, s.start().drain("orders").of(orders))
}

// publishUntilFull publishes until a refusal, which must give the cause.
func publishUntilFull(t *testing.T, c *client.Conn, f *feed) {
	t.Helper()
	var err error
	for ctx := rig.Context(t); err == nil; {
		err = f.try(ctx, c, 32)
	}
	checkNoSpace(t, err)
}

func checkNoSpace(t *testing.T, err error) {
	t.Helper()
	typed := errors.Is(err, client.ErrDiskFailed) || errors.Is(err, client.ErrStoreFull)
	if !typed || !strings.Contains(err.Error(), "no space left") {
		t.Fatalf("want a refusal for lack of space, got: %v", err)
	}
}

// awaitWritable waits until a megabyte is confirmed without a refusal.
func awaitWritable(t *testing.T, c *client.Conn, f *feed) {
	t.Helper()
	ctx := rig.Context(t)
	rig.Until(t, "writes have resumed", func() bool {
		err := f.try(ctx, c, mib/f.size)
		if err != nil {
			checkNoSpace(t, err)
		}
		return err == nil
	})
}
