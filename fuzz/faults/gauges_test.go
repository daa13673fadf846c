//go:build system

package faults

import (
	"testing"
	"time"

	"github.com/gannetmq/gannet/client"
	"github.com/gannetmq/gannet/engine"
	"github.com/gannetmq/gannet/fuzz/rig"
)

func TestGaugesReturnToZeroAfterOverflowExpiryAndDisconnects(t *testing.T) {
	t.Parallel()
	const count, small, split = 1000, kib, 10 * kib
	broker := rig.Broker(t, engine.Config{OutboxBytes: 256 * kib, StallLimit: time.Hour, UnfinishedTimeout: time.Hour})
	network := rig.NewProxy(t, broker.Addr())
	publisher := connect(t, broker.Addr())

	overflowing := newIdler(t, broker.Addr(), "overflow")
	publishSpan(t, publisher, "overflow", 0, count/2, small, client.QoS(0))
	publishSpan(t, publisher, "overflow", count/2, count, split, client.QoS(1))

	expiring := newIdler(t, broker.Addr(), "expiry")
	publishSpan(t, publisher, "expiry", 0, count/2, small, client.QoS(0))
	// Only these expire, and the TTL leaves them ample time to reach the broker.
	publishSpan(t, publisher, "expiry", count/2, count, small, client.QoS(0), client.TTL(5*time.Second))
	rig.Until(t, "messages have expired", func() bool { return broker.Stats().Expired > 0 })

	// Two clients vanish: one while it paces a publisher, one in the middle of a message.
	rig.Greet(t, network.Addr()).Subscribe(1, "vanishing")
	paced := connect(t, broker.Addr())
	pacedDone, ctx := make(chan error, 1), rig.Context(t)
	go func() {
		var err error
		for n := 0; n < count && err == nil; n++ {
			err = paced.Publish(ctx, "vanishing", rig.Numbered(n, split))
		}
		pacedDone <- err
	}()
	rig.Greet(t, network.Addr()).Send(append(announcement(mib), firstPacket()...))
	rig.Until(t, "every gauge is up", func() bool {
		s := broker.Stats()
		return s.Jammed >= 2 && s.Paced == 1 && s.Waiting > 0 && s.OutboxBytes > 0 && s.UnfinishedBytes > 0
	})
	network.Cut()
	rig.Check(t, <-pacedDone)
	rig.Check(t, paced.Close())

	var delivered, dropped, expired uint64
	for _, v := range []*idler{overflowing, expiring} {
		numbers := intact(t, v.All(), small, split)
		checkAccounted(t, numbers, v.dropped.Load()+v.expired.Load(), count)
		delivered, dropped, expired = delivered+uint64(len(numbers)), dropped+v.dropped.Load(), expired+v.expired.Load()
		rig.Check(t, v.conn.Close())
	}
	rig.Check(t, publisher.Close())
	rig.Until(t, "all clients have left", func() bool { return broker.Stats().Connections == 0 })

	got := rig.Settled(t, broker)
	// The subscriber that vanished gave no credit, so all that it was offered was dropped.
	vanished := got.Offered - 2*count
	want := engine.Stats{
		Published: 3 * count, Offered: got.Offered,
		Delivered: delivered, Dropped: dropped + vanished, Expired: expired,
	}
	if got != want || dropped == 0 || expired == 0 || vanished == 0 {
		t.Fatalf("the broker counts\n%+v, and its clients\n%+v", got, want)
	}
}
