//go:build system

package faults

import (
	"errors"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/gannetmq/gannet/client"
	"github.com/gannetmq/gannet/fuzz/rig"
)

// loadFlags make a store so small that the load keeps it cleaning up.
var loadFlags = []string{"--store-limit", "16MiB"}

// load is publishers and receivers that carry on through a site's crashes.
//
// A receiver that keeps up would hide the loss of what it already has. So the
// durable "kept" and one queue are read only after each crash, and the durable
// "pinned" only at the end, when its messages have outlived many segments.
type load struct {
	t    *testing.T
	site *site

	kept               []*source
	keyed, litter      *source
	laterJobs, nowJobs *source
	pinned             *source
	follower           *client.Conn
	followed           reader
	publishers         sync.WaitGroup
	halted             atomic.Bool
	diskMayFail        bool
}

// source is a feed with a publisher of its own, who sends a window at a time.
type source struct {
	*feed
	conn    *client.Conn
	window  int
	audited int
	err     error
}

func newLoad(t *testing.T, s *site) *load {
	t.Helper()
	s.register("kept")
	s.register("pinned")
	open := func(window int, f *feed) *source {
		return &source{feed: f, conn: rig.Connect(t, s.address), window: window}
	}
	l := &load{
		t: t, site: s, follower: rig.Connect(t, s.address),
		keyed:     &source{feed: newFeed("kept.keyed", kib), conn: s.connect(), window: 1},
		litter:    open(16, newFeed("litter", 8*kib, client.TTL(200*time.Millisecond))),
		laterJobs: open(4, newFeed("jobs.later", 256, client.Any())),
		nowJobs:   open(4, newFeed("jobs.now", 256, client.Any())),
		pinned:    open(4, newFeed("pinned.old", 512)),
	}
	l.keyed.keyed = true
	l.kept = []*source{l.keyed, open(64, newFeed("kept.small", 128)), open(1, newFeed("kept.split", 10*kib))}
	l.followed.subscribe(t, l.follower, "kept.>", client.Durable("follower"))
	l.followed.subscribe(t, l.follower, l.nowJobs.subject)
	return l
}

func (l *load) busySources() []*source {
	return append([]*source{l.litter, l.laterJobs, l.nowJobs}, l.kept...)
}

// begin publishes until halt.
func (l *load) begin() {
	l.t.Helper()
	l.pinned.publish(l.t, l.pinned.conn, l.pinned.window)
	l.halted.Store(false)
	ctx := rig.Context(l.t)
	for _, src := range l.busySources() {
		l.publishers.Go(func() {
			for src.err = nil; !l.halted.Load() && l.tolerates(src.err); {
				src.err = src.try(ctx, src.conn, src.window)
			}
		})
	}
}

// tolerates allows for litter that expires while the broker is away. No other message has a TTL.
func (l *load) tolerates(err error) bool {
	return err == nil || errors.Is(err, client.ErrExpired) || errors.Is(err, client.ErrStoreFull) || l.diskMayFail && errors.Is(err, client.ErrDiskFailed)
}

// halt starts no more windows, and returns how many messages still wait for an answer.
func (l *load) halt() (unanswered int) {
	l.halted.Store(true)
	for _, src := range l.busySources() {
		unanswered += int(src.unanswered.Load())
	}
	return unanswered
}

// settle waits, after halt, until a broker has answered every message.
func (l *load) settle() {
	l.t.Helper()
	l.publishers.Wait()
	// The keyed publisher dies with its broker. Its successor sends the message
	// that was left open again, and has only the key to go by.
	k := l.keyed
	_ = k.conn.Close()
	k.conn, k.err = l.site.connect(), nil
	if last := len(k.answers) - 1; last >= 0 && errors.Is(k.answers[last].err, client.ErrUnknownOutcome) {
		k.answers = k.answers[:last]
		k.err = k.try(rig.Context(l.t), k.conn, 1)
	}
	for _, src := range l.busySources() {
		if !l.tolerates(src.err) {
			l.t.Fatalf("publishing on %s: %v", src.subject, src.err)
		}
	}
}

// audit checks what was published since the last audit against what the store has now.
func (l *load) audit() {
	l.t.Helper()
	kept := l.site.drain("kept")
	for _, src := range l.kept {
		src.check(l.t, src.audited, kept.of(src.feed))
		src.audited = len(src.answers)
	}
	worker, jobs := l.site.connect(), new(reader)
	jobs.subscribe(l.t, worker, l.laterJobs.subject)
	awaitEmptyQueue(l.t, worker, l.laterJobs.subject)
	rig.Check(l.t, worker.Drain(rig.Context(l.t)))
	l.laterJobs.check(l.t, l.laterJobs.audited, jobs.of(l.laterJobs.feed))
	l.laterJobs.audited = len(l.laterJobs.answers)

	observer := l.site.connect()
	awaitSettled(l.t, observer, "follower")
	awaitEmptyQueue(l.t, observer, l.nowJobs.subject)
	rig.Check(l.t, observer.Close())
}

// end checks the whole run after its last audit, stops the broker, and returns
// how many messages that must be kept were confirmed and refused.
func (l *load) end() (confirmed, refused int) {
	l.t.Helper()
	l.pinned.check(l.t, 0, l.site.drain("pinned").of(l.pinned.feed))
	rig.Check(l.t, l.follower.Close())
	for _, src := range l.kept {
		src.check(l.t, 0, l.followed.of(src.feed))
	}
	l.nowJobs.check(l.t, 0, byID(l.followed.of(l.nowJobs.feed)))
	for _, src := range append(l.busySources(), l.pinned) {
		_ = src.conn.Close() // would repeat a refusal
		if src.count(answer.confirmed) == 0 {
			l.t.Errorf("nothing was confirmed on %s", src.subject)
		}
		if src != l.litter {
			confirmed, refused = confirmed+src.count(answer.confirmed), refused+src.count(answer.refused)
		}
	}
	l.site.stop()
	l.site.checkIntact()
	return confirmed, refused
}
