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

// history is clients that carry on through a cluster's faults, and all that they are told.
//
// Each starts at one node, and finds the others by itself. The durable "follower" and two workers
// keep up, so they would show what is delivered before it is safe. The durable "kept" is read only at the end.
type history struct {
	t       *testing.T
	cluster *rig.Members

	// kept has the feeds under "kept.".
	kept       []*feed
	jobs       *feed
	publishers []*publisher
	halted     atomic.Bool

	receivers []*client.Conn
	followed  reader
	worked    [2]reader
}

// publisher sends a window of a feed at a time.
type publisher struct {
	*feed
	// windows counts those that were confirmed whole.
	windows atomic.Int64
	ended   atomic.Bool
}

// betweenWindows leaves most of two cores to the nodes.
const betweenWindows = 40 * time.Millisecond

// newHistory publishes nothing yet.
func newHistory(t *testing.T, cluster *rig.Members) *history {
	t.Helper()
	h := &history{t: t, cluster: cluster, jobs: newFeed("jobs", 256, client.Any())}
	for node := range 3 {
		h.receivers = append(h.receivers, rig.Connect(t, cluster.Addr(node)))
	}
	rig.Check(t, h.receivers[0].PutDurable(rig.Context(t), client.DurableConfig{Name: "kept", Filters: []string{"kept.>"}}))
	h.followed.subscribe(t, h.receivers[0], "kept.>", client.Durable("follower"))
	h.worked[0].subscribe(t, h.receivers[1], h.jobs.subject)
	h.worked[1].subscribe(t, h.receivers[2], h.jobs.subject)
	return h
}

// feed returns a new one that the history is to account for.
func (h *history) feed(name string, size int) *feed {
	f := newFeed("kept."+name, size)
	h.kept = append(h.kept, f)
	return f
}

// underLoad publishes from each node until the end. The litter has the nodes cut their logs.
func (h *history) underLoad() *history {
	h.t.Helper()
	for node := range 3 {
		c := rig.Connect(h.t, h.cluster.Addr(node))
		for i, window := range []int{1, 8, 32} {
			h.publish(c, h.feed(fmt.Sprintf("%d.%d", node, i), 64<<node), window)
		}
		switch node {
		case 0:
			h.publish(c, h.jobs, 4)
		case 1:
			h.publish(c, h.feed("split", 10*kib), 1)
		case 2:
			h.publish(c, newFeed("litter", 16*kib, client.TTL(200*time.Millisecond)), 4)
		}
	}
	h.t.Cleanup(h.halt)
	h.awaitProgress()
	return h
}

func (h *history) publish(c *client.Conn, f *feed, window int) {
	p := &publisher{feed: f}
	h.publishers = append(h.publishers, p)
	go func() {
		defer p.ended.Store(true)
		for ; !h.halted.Load() && h.t.Context().Err() == nil; time.Sleep(betweenWindows) {
			if err := f.try(h.t.Context(), c, window); err == nil {
				p.windows.Add(1)
			} else if !isOutage(err) && h.t.Context().Err() == nil {
				h.t.Errorf("publishing on %s: %v", f.subject, err)
				return
			}
		}
	}()
}

// isOutage is true of what a publisher may be told while nodes are away. Only litter can expire.
func isOutage(err error) bool {
	return errors.Is(err, client.ErrNoMajority) || errors.Is(err, client.ErrUnknownOutcome) ||
		errors.Is(err, client.ErrShuttingDown) || errors.Is(err, client.ErrExpired)
}

// awaitProgress waits until each publisher has had a window confirmed that it has sent since the call.
func (h *history) awaitProgress() {
	h.t.Helper()
	goals := map[*publisher]int64{}
	for _, p := range h.publishers {
		goals[p] = p.windows.Load() + 2
	}
	for p, goal := range goals {
		rig.Until(h.t, "messages on "+p.subject+" are confirmed", func() bool { return p.windows.Load() >= goal })
	}
}

func (h *history) halt() {
	h.t.Helper()
	h.halted.Store(true)
	for _, p := range h.publishers {
		rig.Until(h.t, "all messages on "+p.subject+" have an answer", p.ended.Load)
	}
}

// end halts the load, has all that is owed delivered, and checks the history. The cluster must be whole.
func (h *history) end() {
	h.t.Helper()
	h.awaitProgress()
	h.halt()
	h.cluster.Settle()
	testimonies := append(h.replays(), h.debts()...)
	if wrongs := crossExamine(testimonies); wrongs != nil {
		h.t.Fatalf("the history is wrong:\n%s", strings.Join(wrongs, "\n"))
	}
	var confirmed, refused, all int
	for _, f := range append(h.kept, h.jobs) {
		confirmed, refused, all = confirmed+f.count(answer.confirmed), refused+f.count(answer.refused), all+len(f.answers)
	}
	h.t.Logf("%d messages confirmed, %d refused, %d of unknown outcome; %d witnesses agree", confirmed, refused, all-confirmed-refused, len(testimonies))
}

// debts has the durables and the queue emptied.
func (h *history) debts() []testimony {
	h.t.Helper()
	c, late := connect(h.t, h.cluster.URL()), new(reader)
	late.subscribe(h.t, c, "kept.>", client.Durable("kept"))
	awaitSettled(h.t, c, "kept")
	awaitSettled(h.t, c, "follower")
	awaitEmptyQueue(h.t, c, h.jobs.subject)
	for _, receiver := range append(h.receivers, c) {
		if err := receiver.Drain(rig.Context(h.t)); err != nil {
			h.t.Fatalf("draining a receiver: %v", err)
		}
	}
	return []testimony{
		{"the durable that kept up", h.followed.ofEach(h.kept...)},
		{"the durable that came last", late.ofEach(h.kept...)},
		{"the workers", map[*feed][]arrival{h.jobs: together(h.worked[0].of(h.jobs), h.worked[1].of(h.jobs))}},
	}
}

// replays has one through each node.
func (h *history) replays() (testimonies []testimony) {
	h.t.Helper()
	for _, node := range h.cluster.Running() {
		testimonies = append(testimonies, h.replay(node, "a replay through node %d"))
	}
	return testimonies
}

func (h *history) replay(node int, witness string) testimony {
	h.t.Helper()
	c, r := connect(h.t, h.cluster.Addr(node)), new(reader)
	r.subscribe(h.t, c, "kept.>", client.FromStart())
	if err := c.Drain(rig.Context(h.t)); err != nil {
		h.t.Fatalf("after %d messages of a replay through node %d: %v", r.len(), node, err)
	}
	return testimony{fmt.Sprintf(witness, node), r.ofEach(h.kept...)}
}
