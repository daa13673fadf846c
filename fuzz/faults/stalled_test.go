//go:build system

package faults

import (
	"fmt"
	"testing"

	"github.com/gannetmq/gannet/client"
	"github.com/gannetmq/gannet/codec"
	"github.com/gannetmq/gannet/fuzz/rig"
)

const stalledSubscribers = 2000

func TestStalledSubscribersKeepMemoryInsideTheBudget(t *testing.T) {
	t.Parallel()
	for _, qos := range []int{0, 3} {
		t.Run(fmt.Sprint("one subject at QoS ", qos), func(t *testing.T) { checkStalled(t, 1, qos) })
		t.Run(fmt.Sprint("a subject each at QoS ", qos), func(t *testing.T) { checkStalled(t, stalledSubscribers, qos) })
	}
}

func checkStalled(t *testing.T, subjects, qos int) {
	const (
		budget      = 128 * mib
		count, size = 4 * stalledSubscribers, 64 * kib // four budgets' worth
		// The collector lets the heap grow to twice what is live.
		mostResident = 2*budget + 64*mib
	)
	subject := func(n int) string { return fmt.Sprintf("stalled.%d", n%subjects) }
	broker, address := serve(t, "--budget", "128MiB", "--max-payload", "1MiB", "--stall-limit", "1s")
	// A few use the library, and resume in the end. The rest never read again.
	witnesses := make([]*idler, 4)
	for i := range witnesses {
		witnesses[i] = newIdler(t, address, subject(i))
	}
	for i := len(witnesses); i < stalledSubscribers; i++ {
		r := rig.Greet(t, address)
		r.Send(codec.Credit{Window: 16 * kib}.Append(nil))
		r.Subscribe(1, subject(i))
	}

	publisher, payload := connect(t, address), make([]byte, size)
	for n := range count {
		copy(payload, rig.Numbered(n/subjects, 8))
		rig.Check(t, publisher.Publish(rig.Context(t), subject(n), payload, client.QoS(qos)))
	}
	rig.Check(t, publisher.Flush(rig.Context(t)))
	checkServes(t, address)

	checkPeakMemory(t, broker, mostResident)
	for _, w := range witnesses {
		numbers := rig.Numbers(w.All())
		checkAccounted(t, numbers, w.Lost(), count/subjects)
	}
}
