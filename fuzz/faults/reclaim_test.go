//go:build system

package faults

import (
	"testing"
	"time"

	"github.com/gannetmq/gannet/client"
	"github.com/gannetmq/gannet/fuzz/rig"
)

func TestShortTTLBehindLongOneExpiresOnTimeAndFreesItsShare(t *testing.T) {
	t.Parallel()
	// The store has room for one such batch, and not for two.
	const count, size, ttl, margin = 1200, 8 * kib, 3 * time.Second, 10 * time.Second
	s := newSite(t, t.TempDir(), "--store-limit", "16MiB").start()
	s.register("orders")
	c, orders := s.connect(), newFeed("orders.new", size, client.TTL(time.Hour))
	orders.publish(t, c, 1)

	began := time.Now()
	newFeed(orders.subject, size, client.TTL(ttl)).publish(t, c, count)
	published := time.Now()
	rig.Until(t, "a message has expired", func() bool { return durable(t, c, "orders").Expired > 0 })
	if early := ttl - time.Since(began); early > time.Millisecond {
		t.Errorf("a message expired %v early", early)
	}
	rig.Until(t, "all short-lived messages have expired", func() bool { return durable(t, c, "orders").Expired >= count })
	if late := time.Since(published) - ttl; late > margin {
		t.Errorf("the last message expired %v late", late)
	}
	if d := durable(t, c, "orders"); d.Owed != 1 || d.Expired != count {
		t.Errorf("%d messages are owed and %d have expired, want 1 and %d", d.Owed, d.Expired, count)
	}

	rig.Until(t, "their space is free", func() bool {
		store, err := c.Store(rig.Context(t))
		rig.Check(t, err)
		return store.Bytes < count*size/2
	})
	orders.publish(t, c, count)
	s.kill()
	orders.check(t, 0, s.start().drain("orders").of(orders))
}

func TestUnacknowledgedMessageSurvivesGigabytesAndPinsNoDisk(t *testing.T) {
	const size, batch, total = 64 * kib, 64, 2 * gib
	const limit, reserve, overshoot = 64 * mib, 8 * mib, 8 * mib
	s := newSite(t, t.TempDir(), "--store-limit", "64MiB", "--ack-timeout", "1h").start()
	stuck, bulk, r := newFeed("orders.stuck", kib), newFeed("orders.bulk", size), new(reader)
	receiver := s.connect()
	_, err := receiver.Subscribe(rig.Context(t), "orders.>", func(m *client.Message) error {
		if err := r.handle(m); err != nil || m.Subject() == stuck.subject {
			return err
		}
		return m.Ack()
	}, client.Durable("orders"), client.ManualAck())
	rig.Check(t, err)

	c := s.connect()
	stuck.publish(t, c, 1)
	var peak int64
	for len(bulk.answers)*size < total {
		bulk.publish(t, c, batch)
		r.await(t, 1+len(bulk.answers))
		peak = max(peak, diskUsage(t, s.dir))
	}
	t.Logf("the directory had at most %d MiB", peak/mib)
	if peak > limit+reserve+overshoot {
		t.Errorf("want at most %d MiB", (limit+reserve+overshoot)/mib)
	}
	bulk.check(t, 0, r.of(bulk))
	rig.Until(t, "only one message is owed", func() bool { return durable(t, c, "orders").Owed == 1 })

	s.kill()
	after := s.start().drain("orders")
	stuck.check(t, 0, after.of(stuck))
	if deliveries := after.of(stuck)[0].deliveries; deliveries < 2 || after.len() != 1 {
		t.Errorf("it came as delivery %d, with %d others; want a redelivery, alone", deliveries, after.len()-1)
	}
}
