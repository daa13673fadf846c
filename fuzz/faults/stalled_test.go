//go:build system

package faults

import (
	"fmt"
	"testing"

	"github.com/gannetmq/gannet/client"
	"github.com/gannetmq/gannet/fuzz/rig"
)

const stalledSubscribers = 2000

func TestStalledSubscribersKeepMemoryInsideTheBudget(t *testing.T) {
	t.Parallel()
	for _, qos := range []int{0, 3} {
		t.Run("one subject at "+qosName(qos), func(t *testing.T) { checkStalled(t, 1, qos) })
		t.Run("a subject each at "+qosName(qos), func(t *testing.T) { checkStalled(t, stalledSubscribers, qos) })
	}
}

func checkStalled(t *testing.T, subjects, qos int) {
	const (
		budget      = 128 * mib
		count, size = 8 * stalledSubscribers, 64 * kib // eight budgets' worth
		// The collector lets the heap grow to twice what is live.
		mostResident = 2*budget + 64*mib
	)
	subject := func(n int) string { return fmt.Sprintf("stalled.%d", n%subjects) }
	broker, address := serve(t, "--budget", "128MiB", "--max-payload", "1MiB", "--stall-limit", "1s")
	inboxes := make([]*rig.Inbox, stalledSubscribers)
	for i := range inboxes {
		c := connect(t, address)
		inboxes[i] = rig.Subscribe(t, c, subject(i))
		inboxes[i].Pause()
		t.Cleanup(func() { _ = c.Close() }) // before it resumes, and reads its whole backlog
	}

	ctx, publisher := rig.Context(t), connect(t, address)
	for n := range count {
		rig.Check(t, publisher.Publish(ctx, subject(n), rig.Numbered(n/subjects, size), client.QoS(qos)))
	}
	rig.Check(t, publisher.Flush(ctx))
	checkServes(t, address)

	peak := broker.peakResidentBytes()
	t.Logf("the broker's resident memory peaked at %d MiB", peak/mib)
	if peak > mostResident {
		t.Errorf("want at most %d MiB", mostResident/mib)
	}
	for _, inbox := range inboxes[:4] {
		numbers := intact(t, inbox.All(), size)
		checkAccounted(t, numbers, inbox.Lost(), count/subjects)
	}
}
