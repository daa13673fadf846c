//go:build system

package faults

import (
	"fmt"
	"testing"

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
		budget      = 64 * mib
		count, size = 3 * stalledSubscribers, 64 * kib // six budgets' worth
		// The collector lets the heap grow to twice what is live.
		mostResident = 2*budget + 64*mib
	)
	topic := func(n int) string { return fmt.Sprintf("stalled/%d", n%topics) }
	broker, address := serveMQTT(t, "--budget", "64MiB", "--max-payload", "1MiB", "--stall-limit", "1s")
	// A few resume in the end. The rest never read again.
	witnesses := make([]*mqttIdler, len(mqttVersions))
	for i, v := range mqttVersions {
		witnesses[i] = newMQTTIdler(t, broker.mqtt(v), topic(i), qos)
	}
	for i := len(witnesses); i < stalledSubscribers; i++ {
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
	checkServesMQTT(t, broker, address)

	checkPeakMemory(t, broker, mostResident)
	for _, w := range witnesses {
		if w.account(count / topics); qos > 0 && w.lost() > 0 {
			t.Fatalf("%d acknowledged messages were dropped", w.lost())
		}
	}
}
