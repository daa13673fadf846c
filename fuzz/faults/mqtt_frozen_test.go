//go:build system

package faults

import (
	"testing"
	"time"

	"github.com/gannetmq/gannet/engine"
	"github.com/gannetmq/gannet/fuzz/rig/mqtttest"
)

// It is not parallel, because other tests starting and ending would change the latency.
func TestMQTTFrozenSubscribersLearnTheirExactLossAndDelayNobody(t *testing.T) {
	broker, _ := serveMQTT(t, "--outbox", "4MiB")
	publisher := broker.mqtt(mqtttest.V5).Connect(t, cleanSession)
	feed := startSteadyFeed(subscribeMQTTTally(t, broker.mqtt(mqtttest.V5), "feed"), func(payload []byte) {
		publisher.Publish(mqtttest.Packet{Topic: "feed", Payload: payload})
	})
	calm := len(feed.sent)
	feed.received.await(t, calm)

	var frozen []*mqttIdler
	for _, d := range []mqtttest.Dialer{broker.mqtt(mqtttest.V311), broker.mqtt(mqtttest.V5), broker.webSocket()} {
		v := newMQTTIdler(t, d, "feed", 0)
		v.first = calm
		frozen = append(frozen, v)
	}
	thaw := time.Now().Add(freezeTime)
	feed.keepsItsLatencyUntil(t, func() bool { return time.Now().After(thaw) })
	for _, v := range frozen {
		v.awaitExactLoss(len(feed.sent) - calm)
	}
}

// Only a native publisher can be paced, and only an embedded broker tells when it is.
func TestMQTTFrozenSubscriberPausesAFastFeedOnlyOnce(t *testing.T) {
	t.Parallel()
	checkOnePause(t, newPairedFeed(t, 3, func(t *testing.T, broker *engine.Broker) freezable {
		return newMQTTIdler(t, mqtttest.Dialer{Addr: broker.MQTTAddr(), Version: mqtttest.V5}, "feed", 0)
	}))
}
