//go:build system

package faults

import (
	"slices"
	"testing"
	"time"

	"github.com/gannetmq/gannet/client"
	"github.com/gannetmq/gannet/fuzz/rig"
)

func TestSlowWorkerWithDeepPrefetchCausesNoRedelivery(t *testing.T) {
	t.Parallel()
	const count, ackTimeout = 200, 4 * time.Second
	_, address := serve(t, "--ack-timeout", ackTimeout.String())
	c, jobs := connect(t, address), newFeed("jobs", 128, client.Any())
	jobs.publish(t, c, count)

	// The last job waits three times the timeout for its turn.
	slow, idle := new(reader), new(reader)
	_, err := connect(t, address).Subscribe(rig.Context(t), "jobs", func(m *client.Message) error {
		time.Sleep(3 * ackTimeout / count)
		return slow.handle(m)
	}, client.Prefetch(count))
	rig.Check(t, err)
	// This one would get whatever the broker takes back.
	slow.await(t, count/10)
	idle.subscribe(t, connect(t, address), "jobs")

	awaitEmptyQueue(t, c, "jobs")
	arrivals := byID(slow.of(jobs), idle.of(jobs))
	jobs.check(t, 0, arrivals)
	if i := slices.IndexFunc(arrivals, func(a arrival) bool { return a.deliveries != 1 }); i >= 0 {
		t.Errorf("job %d was delivered %d times", arrivals[i].number, arrivals[i].deliveries)
	}
	if slow.len() < count/2 {
		t.Errorf("the slow worker had only %d of %d jobs, so its prefetch was not deep", slow.len(), count)
	}
}

func TestFullWindowThatIsNeverAcknowledgedBlocksNoRedelivery(t *testing.T) {
	t.Parallel()
	const count, window = 100, 10
	_, address := serve(t, "--ack-timeout", "1s")
	c, jobs := connect(t, address), newFeed("jobs", 128, client.Any())
	jobs.publish(t, c, count)

	hoarder := new(reader)
	hoarder.subscribe(t, connect(t, address), "jobs", client.ManualAck(), client.Prefetch(window))
	rig.Until(t, "the only worker gets a job again", func() bool {
		return slices.ContainsFunc(hoarder.of(jobs), func(a arrival) bool { return a.deliveries > 1 })
	})
	hoarded := hoarder.of(jobs)

	worker := new(reader)
	worker.subscribe(t, connect(t, address), "jobs")
	awaitEmptyQueue(t, c, "jobs")
	// On a busy machine, so short a timeout may pass for this worker too. Its library hides that.
	arrivals := byID(worker.of(jobs))
	jobs.check(t, 0, arrivals)
	for _, a := range hoarded {
		if again := arrivals[a.number]; again.deliveries <= a.deliveries {
			t.Errorf("job %d came as delivery %d after delivery %d", a.number, again.deliveries, a.deliveries)
		}
	}
}
