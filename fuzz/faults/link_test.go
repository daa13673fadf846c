//go:build system

package faults

import (
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/gannetmq/gannet/client"
	"github.com/gannetmq/gannet/fuzz/rig"
)

// federation is two brokers, of which the near one has publishers, a receiver and a link to the far one.
type federation struct {
	t         *testing.T
	near, far *site
	feeds     []*feed
	local     reader
	halted    atomic.Bool
}

func TestEachConfirmedMessageCrossesALinkOnce(t *testing.T) {
	f := &federation{t: t, near: newSite(t, t.TempDir()).start(), far: newSite(t, t.TempDir()).start(), feeds: []*feed{
		newFeed("kept.small", 128), newFeed("kept.urgent", 128, client.Priority(9)), newFeed("kept.split", 4*kib, client.Priority(5)),
	}}
	f.far.register("kept")
	_, err := f.near.connect().AddLink(rig.Context(t), client.Link{From: ">", To: ">", Remote: "gannet://" + f.far.address})
	rig.Check(t, err)
	f.local.subscribe(t, rig.Connect(t, f.near.address), "kept.>", client.Durable("follower"))
	halt := f.publish()
	defer halt()

	faults := []func(){
		func() { f.far.stop(); f.awaitLocalDelivery(); f.far.start() },
		func() { f.far.kill(); f.awaitLocalDelivery(); f.far.start() },
		func() { f.near.stop(); f.near.start() },
		func() { f.near.kill(); f.near.start() },
		func() { f.far.kill(); f.near.kill(); f.near.start(); f.awaitLocalDelivery(); f.far.start() },
		func() { f.far.freeze(); f.awaitLocalDelivery(); f.near.kill(); f.far.thaw(); f.near.start() },
	}
	faults = append(slices.Repeat(faults, 2), func() { f.far.freeze(); f.streamLocally(); f.awaitLocalDelivery(); f.far.thaw() })
	random := rand.New(rand.NewPCG(1, 0))
	for _, i := range random.Perm(len(faults)) {
		f.awaitCrossing()
		time.Sleep(time.Duration(random.IntN(20_000)) * time.Microsecond)
		faults[i]()
	}
	halt()
	f.audit()
}

// publish runs each feed, through all faults, until halt.
func (f *federation) publish() (halt func()) {
	var publishers sync.WaitGroup
	ctx := rig.Context(f.t)
	for _, feed := range f.feeds {
		c := rig.Connect(f.t, f.near.address)
		publishers.Go(func() {
			for !f.halted.Load() {
				if err := feed.try(ctx, c, max(2, 4*kib/feed.size)); err != nil {
					f.t.Errorf("publishing on %s: %v", feed.subject, err)
					return
				}
			}
		})
	}
	return func() {
		f.halted.Store(true)
		publishers.Wait()
	}
}

func (f *federation) awaitLocalDelivery() { f.local.await(f.t, f.local.len()+500) }

func (f *federation) awaitCrossing() {
	c := f.far.connect()
	before := durable(f.t, c, "kept").Owed
	rig.Until(f.t, "messages cross", func() bool { return durable(f.t, c, "kept").Owed > before })
	rig.Check(f.t, c.Close())
}

// streamLocally sends a local receiver more than the link's outbox and sockets hold.
func (f *federation) streamLocally() {
	const count, size = 12_000, 3000
	inbox := rig.Subscribe(f.t, f.near.connect(), "live")
	publishSpan(f.t, f.near.connect(), "live", 0, count, size)
	checkComplete(f.t, intact(f.t, inbox.All(), size), count)
}

func (f *federation) audit() {
	t, c := f.t, f.near.connect()
	awaitSettled(t, c, "follower")
	ctx := rig.Context(t)
	rig.Until(t, "the link has no backlog", func() bool {
		links, err := c.Links(ctx)
		rig.Check(t, err)
		return links[0].Owed == 0
	})
	crossed := f.far.drain("kept")
	for _, feed := range f.feeds {
		feed.check(t, 0, f.local.of(feed))
		copies, arrivals := feed.fork(), crossed.of(feed)
		for _, a := range slices.Backward(arrivals) { // a copy has an ID of its own
			if a.number >= 0 && a.number < len(copies.answers) {
				copies.answers[a.number].id = a.id
			}
		}
		copies.check(t, 0, arrivals)
		t.Logf("%d messages crossed on %s", len(arrivals), feed.subject)
	}
	for _, s := range []*site{f.near, f.far} {
		s.stop()
		s.checkIntact()
	}
}
