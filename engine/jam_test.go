package engine_test

import (
	"fmt"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/gannetmq/gannet/client"
	"github.com/gannetmq/gannet/engine"
	"github.com/gannetmq/gannet/fuzz/rig"
	"github.com/gannetmq/gannet/queue"
)

const smallOutbox = 1 << 20

// jam uses up the credit of the stuck subscribers to ">", and leaves their
// outboxes with a few messages that have waited long enough to count as a jam.
func jam(t *testing.T, b *engine.Broker, p *client.Conn) {
	t.Helper()
	for rig.Stats(b).Waiting == 0 {
		publish(t, p, "filler", 0, 1, 3000)
	}
	time.Sleep(queue.JamTime)
}

func TestWhatWaitsLeavesByPriority(t *testing.T) {
	b := rig.Broker(t, engine.Config{})
	in, p := stuck(t, b.Addr(), ">"), rig.Connect(t, b.Addr())
	jam(t, b, p)
	for n, priority := range []int{2, 9, 2, 15, 9, 3} {
		publish(t, p, "s", n, n+1, []int{8, 50_000}[n%2], client.Priority(priority), client.QoS(n%4))
	}
	wantNumbers(t, "by priority, then by arrival", on("s", in.All()), []int{3, 1, 4, 5, 0, 2})
}

func TestPriorityLeavesTheOrderOfAReceiverThatKeepsUp(t *testing.T) {
	b := rig.Broker(t, engine.Config{})
	in, p := rig.Subscribe(t, rig.Connect(t, b.Addr()), "s"), rig.Connect(t, b.Addr())
	rig.Check(t, p.Flush(rig.Context(t))) // by now it has credit
	for n := range 60 {
		rig.Check(t, p.Publish(rig.Context(t), "s", rig.Numbered(n, 8), client.Priority(1+n%15)))
	}
	wantNumbers(t, "by arrival", rig.Numbers(in.Await(60)), rig.Span(0, 60))
}

func TestAFullOutboxDropsTheLeastValuable(t *testing.T) {
	b := rig.Broker(t, engine.Config{OutboxBytes: smallOutbox})
	var reported atomic.Uint64
	in := stuck(t, b.Addr(), ">", client.OnLoss(func(loss client.Loss) {
		if loss.Reason == client.Dropped {
			reported.Add(loss.Count)
		}
	}))
	p := rig.Connect(t, b.Addr())
	jam(t, b, p)
	// Each batch is about 0.3 of the outbox.
	publish(t, p, "qos1.high", 0, 100, 3000, client.QoS(1), client.Priority(9))
	publish(t, p, "qos0.high", 0, 100, 3000, client.QoS(0), client.Priority(15))
	publish(t, p, "qos1.low", 0, 100, 3000, client.QoS(1), client.Priority(2))
	publish(t, p, "qos2", 0, 200, 3000, client.QoS(2))
	publish(t, p, "qos0.late", 0, 100, 3000, client.QoS(0), client.Priority(15))

	all := in.All()
	wantNumbers(t, "the highest QoS", on("qos2", all), rig.Span(0, 200))
	wantNumbers(t, "the higher priority", on("qos1.high", all), rig.Span(0, 100))
	wantNumbers(t, "the lowest QoS", on("qos0.high", all), nil)
	wantNumbers(t, "what could displace nothing", on("qos0.late", all), nil)
	low := on("qos1.low", all)
	if len(low) == 0 || len(low) == 100 {
		t.Fatalf("%d of the lower priority came; want a part", len(low))
	}
	wantNumbers(t, "the newest of the lower priority", low, rig.Span(100-len(low), 100))

	lost, stats := uint64(300-len(low)), rig.Settled(t, b)
	if in.Lost() != lost || reported.Load() != lost || stats.Dropped != lost || stats.Delivered != uint64(len(all)) {
		t.Errorf("%d were lost; Lost says %d, OnLoss %d, the broker %+v", lost, in.Lost(), reported.Load(), stats)
	}
}

func TestLossIsCountedForEachSubscription(t *testing.T) {
	b := rig.Broker(t, engine.Config{OutboxBytes: smallOutbox})
	c, p := rig.Connect(t, b.Addr()), rig.Connect(t, b.Addr())
	first, second := rig.Subscribe(t, c, "a"), rig.Subscribe(t, c, "*")
	first.Pause()
	publish(t, p, "a", 0, 2000, 1000, client.QoS(0))
	publish(t, p, "b", 0, 500, 1000, client.QoS(0))
	for i, in := range []*rig.Inbox{first, second} {
		got, offered := in.All(), 2000+500*i
		if in.Lost() == 0 || len(got)+int(in.Lost()) != offered {
			t.Errorf("%s: %d came and %d were lost, of %d", in.Pattern(), len(got), in.Lost(), offered)
		}
	}
}

func TestExpiredMessagesAreReportedAndNotSent(t *testing.T) {
	b := rig.Broker(t, engine.Config{})
	var expired atomic.Uint64
	in := stuck(t, b.Addr(), ">", client.OnLoss(func(loss client.Loss) {
		if loss.Reason == client.Expired {
			expired.Add(loss.Count)
		}
	}))
	p := rig.Connect(t, b.Addr())
	jam(t, b, p)
	publish(t, p, "s", 0, 3, 100, client.TTL(time.Hour))
	publish(t, p, "s", 3, 6, 100, client.TTL(time.Second))
	publish(t, p, "s", 6, 7, 100_000, client.TTL(time.Second))
	publish(t, p, "s", 7, 8, 100)
	rig.Until(t, "they expire, with the receiver still stuck", func() bool { return rig.Stats(b).Expired == 4 })

	wantNumbers(t, "the rest", on("s", in.All()), []int{0, 1, 2, 7})
	if expired.Load() != 4 {
		t.Errorf("%d were reported as expired, want 4", expired.Load())
	}
	rig.Settled(t, b)
}

func TestUnsubscribingFreesWhatWaits(t *testing.T) {
	b := rig.Broker(t, engine.Config{})
	in, p := stuck(t, b.Addr(), "s"), rig.Connect(t, b.Addr())
	publish(t, p, "s", 0, 1000, 1000)
	in.Await(1)
	rig.Check(t, in.Unsubscribe(rig.Context(t)))
	if stats := rig.Settled(t, b); stats.Subscriptions != 0 || stats.Offered != 1000 {
		t.Errorf("%+v", stats)
	}
}

func TestStuckReceiversShareTheBudget(t *testing.T) {
	rig.Alone(t, "each node has a budget")
	const budget = 8 << 20
	b := rig.Broker(t, engine.Config{OutboxBytes: budget / 2, BudgetBytes: budget, MaxPayloadBytes: 1 << 20})
	var inboxes []*rig.Inbox
	subjects := []string{"a", "b", "c", "d", "e", "f", "g", "h"}
	for _, subject := range subjects {
		inboxes = append(inboxes, stuck(t, b.Addr(), subject))
	}
	p := rig.Connect(t, b.Addr())
	for _, subject := range subjects {
		publish(t, p, subject, 0, 100, 40_000, client.QoS(0))
		rig.Until(t, "the outboxes are inside the budget", func() bool { return rig.Stats(b).OutboxBytes <= budget })
	}
	for _, in := range inboxes {
		got := rig.Numbers(in.All())
		if !slices.IsSorted(got) || !slices.Contains(got, 99) || len(got)+int(in.Lost()) != 100 {
			t.Errorf("%s got %v and lost %d; want the newest in order, and 100 in all", in.Pattern(), got, in.Lost())
		}
	}
	rig.Settled(t, b)
}

// Small messages on alternating routes make an entry each, which is larger than they are.
func TestSmallMessagesStayInsideTheBudget(t *testing.T) {
	rig.Alone(t, "the limit is for each node")
	const budget, receivers = 4 << 20, 100
	b, ctx := rig.Broker(t, engine.Config{OutboxBytes: budget / 2, BudgetBytes: budget, MaxPayloadBytes: 1 << 20}), rig.Context(t)
	for n := range receivers {
		rig.Greet(t, b.Addr()).Subscribe(1, fmt.Sprint(n))
	}
	p := rig.Connect(t, b.Addr())
	for n := range 100_000 {
		rig.Check(t, p.Publish(ctx, fmt.Sprint(n%receivers), nil, client.QoS(0)))
	}
	rig.Check(t, p.Flush(ctx))
	rig.Until(t, "the outboxes are inside the budget", func() bool { return rig.Stats(b).OutboxBytes <= budget })
	if stats := rig.Stats(b); stats.Waiting == 0 || stats.Waiting+stats.Dropped != 100_000 {
		t.Errorf("%+v", stats)
	}
}
