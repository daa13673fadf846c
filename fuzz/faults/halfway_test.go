//go:build system

package faults

import (
	"os"
	"path/filepath"
	"runtime"
	"syscall"
	"testing"
	"time"

	"github.com/gannetmq/gannet/client"
	"github.com/gannetmq/gannet/engine"
	"github.com/gannetmq/gannet/fuzz/rig"
)

const hugeBytes = 60 * mib

func TestMessageOfAPublisherKilledHalfwayIsAbsent(t *testing.T) {
	broker := rig.Broker(t, engine.Config{UnfinishedTimeout: time.Hour})
	inbox := rig.Subscribe(t, connect(t, broker.Addr()), "huge")
	file := filepath.Join(t.TempDir(), "huge")
	rig.Check(t, os.WriteFile(file, rig.Numbered(0, hugeBytes), 0o600))
	before := liveHeapBytes()

	link := newValve(t, broker.Addr(), hugeBytes/2)
	doomed := start(t, "pub", "huge", "--file", file, "-s", link.address)
	link.awaitHeld(t)
	rig.Until(t, "the broker has about half", func() bool { return broker.Stats().UnfinishedBytes > hugeBytes/2-mib })
	doomed.signal(syscall.SIGKILL)
	doomed.awaitExit()
	link.open()

	if s := rig.Settled(t, broker); s.Published != 0 {
		t.Fatalf("half a message was published: %+v", s)
	}
	checkHeapReturns(t, before)

	if status := start(t, "pub", "huge", "--file", file, "-s", broker.Addr()).awaitExit(); status != 0 {
		t.Fatalf("a second try ended with status %d", status)
	}
	checkComplete(t, intact(t, inbox.All(), hugeBytes), 1)
}

func TestMessageHalfSentWhenTheOutboxOverflowsArrivesWhole(t *testing.T) {
	const count, size = 512, 64 * kib // two outboxes' worth
	h := sendHalf(t, engine.Config{})
	publishSpan(t, h.publisher, "huge", 1, count, size, client.QoS(1))

	numbers, lost := h.finish(t, count, size)
	if numbers[0] != 0 || lost == 0 {
		t.Fatalf("the first to come was %d and %d were lost, want the huge one and an overflow", numbers[0], lost)
	}
}

func TestMessageHalfSentWhenTheBudgetOverflowsIsReportedLost(t *testing.T) {
	const count, size, largest = 100, 64 * kib, 64 * mib
	h := sendHalf(t, engine.Config{BudgetBytes: 2 * largest})
	publishSpan(t, h.publisher, "huge", 1, 2, largest, client.QoS(1))
	publishSpan(t, h.publisher, "huge", 2, count, size, client.QoS(1))

	numbers, lost := h.finish(t, count, size, largest)
	if numbers[0] != 1 || lost != 1 {
		t.Fatalf("the first to come was %d and %d were lost, want only the huge one lost", numbers[0], lost)
	}
}

// halfSent is a broker that has sent a subscriber half of message 0, a huge one of QoS 0.
type halfSent struct {
	broker     *engine.Broker
	publisher  *client.Conn
	link       *valve
	inbox      *rig.Inbox
	heapBefore int
}

func sendHalf(t *testing.T, config engine.Config) *halfSent {
	t.Helper()
	h := &halfSent{broker: rig.Broker(t, config), heapBefore: liveHeapBytes()}
	h.publisher, h.link = connect(t, h.broker.Addr()), newValve(t, h.broker.Addr(), hugeBytes/2)
	h.inbox = rig.Subscribe(t, connect(t, h.link.address, client.Keepalive(time.Minute)), "huge")
	publishSpan(t, h.publisher, "huge", 0, 1, hugeBytes, client.QoS(0))
	h.link.awaitHeld(t)
	return h
}

// finish lets the rest through, and checks that each message came whole or was
// reported lost, and that no memory is held but for the messages that came.
func (h *halfSent) finish(t *testing.T, published int, otherSizes ...int) (numbers []int, lost uint64) {
	t.Helper()
	rig.Until(t, "the broker has dropped something", func() bool { return h.broker.Stats().Dropped > 0 })
	h.link.open()
	messages := h.inbox.All()
	numbers, lost = intact(t, messages, append(otherSizes, hugeBytes)...), h.inbox.Lost()
	checkAccounted(t, numbers, lost, published)
	rig.Settled(t, h.broker)
	kept := 0
	for _, m := range messages {
		kept += len(m.Data)
	}
	checkHeapReturns(t, h.heapBefore+kept)
	return numbers, lost
}

// liveHeapBytes measures the whole process, so it is not for parallel tests.
func liveHeapBytes() int {
	runtime.GC()
	runtime.GC() // pools let go in the second
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return int(stats.HeapAlloc)
}

func checkHeapReturns(t *testing.T, bytes int) {
	t.Helper()
	rig.Until(t, "the memory has come back", func() bool { return liveHeapBytes() < bytes+hugeBytes/4 })
}
