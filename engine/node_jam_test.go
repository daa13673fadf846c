package engine_test

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/gannetmq/gannet/client"
	"github.com/gannetmq/gannet/engine"
	"github.com/gannetmq/gannet/fuzz/rig"
)

// spate is enough messages of floodBytes to overfill smallOutbox, and all credit.
const spate = 1600

// pressAside publishes until the publisher is paced, and some more. The channel gets their count.
func (n *nodes) pressAside(p *client.Conn, subject string, options ...client.PublishOption) <-chan int {
	n.t.Helper()
	ctx, paced, count := rig.Context(n.t), make(chan struct{}), make(chan int, 1)
	go func() {
		i := 0
		var err error
		for left := spate / 4; left > 0 && err == nil; i++ {
			err = p.Publish(ctx, subject, rig.Numbered(i, floodBytes), options...)
			select {
			case <-paced:
				left--
			default:
			}
		}
		if err := cmp.Or(err, p.Flush(ctx)); err != nil {
			n.t.Error(err)
		}
		count <- i
	}()
	awaitPacing(n.t, n.broker(0), 1)
	close(paced)
	return count
}

const nodeLag = 100 * time.Millisecond

func TestJamsAcrossNodes(t *testing.T) {
	n := newNodes(t, 3, engine.Config{OutboxBytes: smallOutbox, LagLimit: nodeLag, StallLimit: time.Hour})
	n.run("priority, QoS and TTL on a hop", testClassesOnAHop)
	n.run("a slow receiver paces only what jams", testSlowReceiverAfar)
	n.run("a laggard sheds for a healthy receiver", testLaggardAfar)
	n.run("a topic's overflow", testOverflowAcrossNodes)
	n.run("a slow hop", testSlowHop)
	n.run("a broken hop", testBrokenHop)
}

func testSlowReceiverAfar(t *testing.T, n *nodes) {
	slow, p, dropped := n.stuck(1, "slow.*"), n.connect(0), n.settled().Dropped
	count := n.pressAside(p, "slow.bulk", client.Priority(5))
	outlast(nodeLag)

	beside := n.subscribe(1, "beside")
	publish(t, n.connect(0), "beside", 0, 100, floodBytes)
	beside.Await(100)
	publish(t, p, "slow.urgent", 0, 10, 100, client.Priority(6))
	publish(t, p, "elsewhere", 0, 10, 100)
	ctx, cancel := context.WithTimeout(t.Context(), nodeLag/2)
	defer cancel()
	if err := p.Publish(ctx, "slow.held", nil); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("a paced publish ended with %v, want its context's error", err)
	}

	slow.Resume()
	sent := <-count
	wantNumbers(t, "the slow receiver", on("slow.bulk", slow.All()), rig.Span(0, sent))
	wantEqual(t, "dropped", n.settled().Dropped, dropped)
}

func testLaggardAfar(_ *testing.T, n *nodes) {
	n.run("that joins during the pause", func(_ *testing.T, n *nodes) {
		n.stuck(1, "s")
		count := n.pressAside(n.connect(0), "s")
		outlast(nodeLag / 2)
		n.subscribe(2, "s")
		<-count
	})
	for name, c := range map[string]struct {
		laggard, healthy int
		subject          string
	}{
		"of the same subject":                     {1, 2, "s"},
		"of another, at the publisher's node":     {1, 0, "other"},
		"of another, at a third":                  {1, 2, "other"},
		"with the laggard at the publisher's own": {0, 2, "other"},
	} {
		n.run(name, func(t *testing.T, n *nodes) {
			laggard, p, dropped := n.stuck(c.laggard, "s"), n.connect(0), n.broker(c.laggard).Stats().Dropped
			n.subscribe(c.healthy, c.subject)
			publish(t, p, "other", 0, 1, 8)
			publish(t, p, "s", 0, spate, floodBytes)
			rig.Until(t, "the laggard sheds", func() bool { return n.broker(c.laggard).Stats().Dropped > dropped })
			wantEqual(t, "came or lost", len(laggard.All())+int(laggard.Lost()), spate)
		})
	}
}

func testOverflowAcrossNodes(t *testing.T, n *nodes) {
	rig.Check(t, n.connect(0).CreateTopic(rig.Context(t), client.Topic{Name: "block", Overflow: client.OverflowBlock}))
	rig.Check(t, n.connect(0).CreateTopic(rig.Context(t), client.Topic{Name: "cut", Overflow: client.OverflowDisconnect}))
	n.run("block", func(t *testing.T, n *nodes) {
		slow := n.stuck(1, "block")
		n.subscribe(0, "block")
		count := n.pressAside(n.connect(0), "block")
		outlast(nodeLag)
		slow.Resume()
		sent := <-count
		wantNumbers(t, "the slow receiver", rig.Numbers(slow.All()), rig.Span(0, sent))
	})
	for name, jam := range map[string]func(*rig.Inbox){"disconnect": (*rig.Inbox).Pause, "disconnect for the hop": func(*rig.Inbox) { n.Network.StallHops(0, 1) }} {
		n.run(name, func(t *testing.T, n *nodes) {
			c := n.connect(1, client.NoReconnect())
			in, dropped := rig.Subscribe(t, c, "cut"), n.settled().Dropped
			jam(in)
			p := n.connect(0)
			for n.broker(0).Stats().Dropped+n.broker(1).Stats().Dropped+n.broker(2).Stats().Dropped == dropped {
				publish(t, p, "cut", 0, 100, floodBytes, client.QoS(0))
			}
			n.Network.Heal()
			in.Resume()
			if rig.Until(t, "it is disconnected", func() bool { return c.Err() != nil }); !errors.Is(c.Err(), client.ErrTooSlow) {
				t.Errorf("the connection ended with %v", c.Err())
			}
		})
	}
}

func testAnyPassesOverAJamAfar(t *testing.T, n *nodes) {
	jammed, p := n.stuck(1, "*"), n.connect(0)
	publish(t, p, "bulk", 0, 500, floodBytes)
	rig.Until(t, "it is jammed", func() bool { return n.broker(1).Stats().Waiting > 100 })
	free := []*rig.Inbox{n.subscribe(1, "jobs"), n.subscribe(0, "jobs")}
	takeTurns(t, p, 20, free, client.Any())
	wantEqual(t, "jobs of the jammed", len(on("jobs", jammed.All())), 0)
}

func testClassesOnAHop(t *testing.T, n *nodes) {
	all, cheap, brief, ordered := n.subscribe(1, "*"), n.subscribe(1, "cheap"), n.subscribe(1, "brief"), n.subscribe(1, "rank.*", client.Ordered())
	worker, elsewhere, p := n.subscribe(1, "any.cheap"), n.subscribe(2, "cheap"), n.connect(0)
	n.Network.StallHops(0, 1)
	publish(t, p, "cheap", 0, 200, 1000, client.QoS(0))
	publish(t, p, "any.cheap", 0, 10, 1000, client.QoS(0), client.Any())
	publish(t, p, "dear", 0, 10, 1000)
	publish(t, p, "brief", 0, 10, 1000, client.TTL(time.Second))
	publish(t, p, "rank.low", 0, 1, 8)
	publish(t, p, "rank.high", 1, 2, 8, client.Priority(9))
	publish(t, p, "urgent", 0, 1, 20_000, client.Priority(9))
	for sent := 200; sent < spate; sent += 100 {
		publish(t, p, "cheap", sent, sent+100, 1000, client.QoS(0))
		elsewhere.Await(sent + 100) // as a slow node holds up no other
	}
	rig.Until(t, "the brief ones have expired", func() bool { return n.broker(0).Stats().Expired == 2*10 })
	n.Network.Heal()

	got := all.All()
	wantNumbers(t, "dear", on("dear", got), rig.Span(0, 10))
	place := func(subject string) int {
		return slices.IndexFunc(got, func(m *client.Message) bool { return m.Subject() == subject })
	}
	if place("urgent") < 0 || place("urgent") > place("dear") || place("brief") >= 0 {
		t.Errorf("the urgent message came at %d, the dear at %d and the brief at %d", place("urgent"), place("dear"), place("brief"))
	}
	wantNumbers(t, "ordered", rig.Numbers(ordered.All()), rig.Span(0, 2))
	for in, offered := range map[*rig.Inbox]int{cheap: spate, brief: 10, worker: 10} {
		if came := len(in.All()); in.Lost() == 0 || came+int(in.Lost()) != offered {
			t.Errorf("%s: %d came and %d were lost, of %d", in.Pattern(), came, in.Lost(), offered)
		}
	}
	wantEqual(t, "came or lost, of all", len(got)+int(all.Lost()), spate+10+10+1)
	sum := n.settled()
	wantEqual(t, "counted", sum.Dropped+sum.Expired, all.Lost()+cheap.Lost()+brief.Lost()+worker.Lost())
}

func testSlowHop(_ *testing.T, n *nodes) {
	n.run("alone", func(t *testing.T, n *nodes) {
		in := n.subscribe(1, "s")
		n.Network.StallHops(0, 1)
		count := n.pressAside(n.connect(0), "s")
		n.Network.Heal()
		sent := <-count
		wantNumbers(t, "behind the hop", rig.Numbers(in.All()), rig.Span(0, sent))
	})
	n.run("beside another", func(t *testing.T, n *nodes) {
		behind, beside := n.subscribe(1, "s"), n.subscribe(2, "s")
		n.Network.StallHops(0, 1)
		publish(t, n.connect(0), "s", 0, spate, floodBytes)
		wantNumbers(t, "beside the hop", rig.Numbers(beside.Await(spate)), rig.Span(0, spate))
		n.Network.Heal()
		if came := len(behind.All()); behind.Lost() == 0 || came+int(behind.Lost()) != spate {
			t.Errorf("%d came and %d were lost, of %d", came, behind.Lost(), spate)
		}
	})
}

func testLostReply(t *testing.T, n *nodes) {
	requests, answering := n.subscribe(1, "ask"), n.connect(1)
	n.subscribe(0, "bulk")
	ctx, requester, done := rig.Context(t), n.connect(0), make(chan error, 1)
	go func() { done <- errorOf(requester.Request(ctx, "ask", nil)) }()
	request := requests.Await(1)[0]
	n.subscribe(0, "later") // than the news of the requester
	n.Network.StallHops(1, 0)
	publish(t, answering, "bulk", 0, 100, floodBytes)
	rig.Check(t, answering.Reply(ctx, request, nil, client.TTL(time.Second)))
	rig.Until(t, "the reply has expired", func() bool { return n.broker(1).Stats().Expired == 1 })
	n.Network.Heal()
	if err := <-done; err == nil || errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("the request ended with %v", err)
	}
}

func testBrokenHop(t *testing.T, n *nodes) {
	losses := make(chan client.Loss, 16)
	in, p := rig.Subscribe(t, n.connect(1, client.OnLoss(func(l client.Loss) { losses <- l })), "s"), n.connect(0)
	slow := n.stuck(1, "slow")
	count := n.pressAside(p, "slow")
	n.Network.Cut(0, 1)
	wantEqual(t, "the loss", <-losses, client.Loss{Subscription: in.Subscription, Reason: client.Disconnected})
	<-count // as the publisher is free
	slow.Resume()
	late := rig.Subscribe(t, n.connect(1, client.OnLoss(func(l client.Loss) { losses <- l })), "s")
	n.Network.Heal()
	wantEqual(t, "the loss of one that was made meanwhile", <-losses, client.Loss{Subscription: late.Subscription, Reason: client.Disconnected})
	rig.Until(t, "messages come again", func() bool {
		publish(t, p, "s", 0, 1, 8)
		return in.Len() > 0
	})
}

func TestAShutdownPassesOnWhatItHasAccepted(t *testing.T) {
	n := newNodes(t, 2, engine.Config{})
	c := n.connect(1, client.OnLoss(func(l client.Loss) { t.Errorf("told of %+v", l) }))
	in, p := rig.Subscribe(t, c, "s"), n.connect(0)
	n.Network.StallHops(0, 1)
	publish(t, p, "s", 0, 1000, floodBytes)
	rig.Check(t, p.Close())
	done := make(chan error, 1)
	go func() { done <- n.broker(0).Shutdown(rig.Context(t)) }()
	rig.Until(t, "it is shutting down", func() bool {
		c, err := rig.TryConnect(t, n.Addr(0), client.NoReconnect())
		return err != nil || c.Close() != nil
	})
	n.Network.Heal()
	rig.Check(t, <-done)
	wantNumbers(t, "at the other node", rig.Numbers(in.All()), rig.Span(0, 1000))
}
