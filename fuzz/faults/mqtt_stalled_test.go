//go:build system

package faults

import (
	"fmt"
	"testing"

	"github.com/gannetmq/gannet/client"
	"github.com/gannetmq/gannet/fuzz/rig"
	"github.com/gannetmq/gannet/fuzz/rig/mqtttest"
)

func TestMQTTStalledSubscribersKeepMemoryInsideTheBudget(t *testing.T) {
	t.Parallel()
	for qos := range byte(2) {
		t.Run(fmt.Sprint("one topic at QoS ", qos), func(t *testing.T) { checkStalledMQTT(t, 1, qos) })
		t.Run(fmt.Sprint("a topic each at QoS ", qos), func(t *testing.T) { checkStalledMQTT(t, stalledSubscribers, qos) })
	}
}

func checkStalledMQTT(t *testing.T, topics int, qos byte) {
	const (
		// The budget has no room for one message for each subscriber.
		budget      = 64 * mib
		count, size = 3 * stalledSubscribers, 64 * kib
	)
	// The collector lets the heap grow to twice what is live. The store's buffers are beside the budget.
	mostResident := 2*budget + 64*mib + int(qos)*64*mib
	topic := func(n int) string { return fmt.Sprintf("stalled/%d", n%topics) }
	broker, address := serveMQTT(t, "--budget", "64MiB", "--max-payload", "1MiB", "--stall-limit", "1s")
	// One has a stored session, and comes back in the end. The rest never read again.
	narrow(broker.mqtt(mqtttest.V5)).Connect(t, storedSession("witness")).Subscribe(topic(0), qos)
	for i := 1; i < stalledSubscribers; i++ {
		d := broker.mqtt(mqttVersions[i%2])
		d.ReceiveBufferBytes = 4 * kib
		d.Connect(t, cleanSession).Subscribe(topic(i), qos)
	}

	const window = 100
	publisher := broker.mqtt(mqtttest.V5).Connect(t, cleanSession)
	for first := 0; first < count; first += window {
		for n := first; n < first+window; n++ {
			p := numbered(topic(n), qos, n/topics, size)
			p.ID = packetID(n)
			publisher.Send(p)
		}
		for range window * int(qos) {
			if ack := publisher.Expect(mqtttest.Puback); ack.Code >= 0x80 {
				t.Fatalf("got %v", ack)
			}
		}
	}
	publisher.Ping()
	// A packet that has begun cannot be dropped, so its room may come back only at the stall limit.
	native := connect(t, address)
	rig.Until(t, "the budget has room for a newcomer's outbox", func() bool {
		const burst = 1000
		c := connect(t, address)
		defer func() { rig.Check(t, c.Close()) }()
		inbox := rig.Subscribe(t, c, "burst")
		inbox.Pause()
		publishSpan(t, native, "burst", 0, burst, kib, client.QoS(0))
		return len(inbox.All()) == burst
	})
	checkServesMQTT(t, broker, address)
	checkPeakMemory(t, broker, mostResident)

	if qos > 0 {
		witness := broker.mqtt(mqtttest.V5).Connect(t, storedSession("witness"))
		numbers := make([]int, count/topics)
		for i := range numbers {
			numbers[i] = rig.Number(witness.Receive().Payload)
		}
		checkComplete(t, numbers, len(numbers))
	}
}
