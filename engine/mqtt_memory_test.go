//go:build !race

package engine_test

import (
	"bytes"
	"fmt"
	"io"
	"net"
	"testing"

	"github.com/gannetmq/gannet/engine"
	"github.com/gannetmq/gannet/fuzz/rig"
	"github.com/gannetmq/gannet/fuzz/rig/mqtttest"
)

func mqttBroker(t *testing.T, loops int) *engine.Broker {
	rig.OwnTransport(t)
	return rig.Broker(t, engine.Config{Loops: loops, Store: engine.StoreConfig{Transient: true}, MQTT: engine.MQTTConfig{Listen: "127.0.0.1:0"}})
}

// bareMQTT returns a socket that has connected, and subscribed to a filter.
func bareMQTT(t *testing.T, b *engine.Broker, filter string) net.Conn {
	socket, err := net.Dial("tcp", b.MQTTAddr())
	rig.Check(t, err)
	t.Cleanup(func() { _ = socket.Close() })
	for _, p := range []mqtttest.Packet{
		{Type: mqtttest.Connect, Clean: true, ClientID: "for " + filter},
		{Type: mqtttest.Subscribe, ID: 1, Filters: []mqtttest.Filter{{Topic: filter}}},
	} {
		_, err = socket.Write(p.Encode(mqtttest.V5))
		rig.Check(t, err)
		var start [2]byte
		_, err = io.ReadFull(socket, start[:])
		rig.Check(t, err)
		_, err = io.CopyN(io.Discard, socket, int64(start[1]))
		rig.Check(t, err)
	}
	return socket
}

func TestMQTTDoesNotAllocate(t *testing.T) {
	rig.Alone(t, "it counts the process's allocations")
	const batch = 1000
	for name, load := range map[string]struct {
		topics, size, loops int
		properties          mqtttest.Properties
		frozen              bool
	}{
		"one topic":     {topics: 1, size: 128, loops: 1},
		"several loops": {topics: 1, size: 128, loops: 3},
		"properties":    {topics: 100, size: 128, loops: 1, properties: mqtttest.Properties{mqtttest.User("gannet-priority", "9"), mqtttest.User("k", "v")}},
		"large":         {topics: 1, size: 8 << 10, loops: 1},
		"jammed":        {topics: 3, size: 128, loops: 1, frozen: true},
	} {
		t.Run(name, func(t *testing.T) {
			b, messages := mqttBroker(t, load.loops), min(200_000, 160e6/load.size/batch*batch)
			publisher, subscriber := bareMQTT(t, b, "unused"), bareMQTT(t, b, "md/#")
			if load.frozen {
				bareMQTT(t, b, "md/+")
			}
			var sent []byte
			for n := range batch {
				p := mqtttest.Packet{Type: mqtttest.Publish, Topic: fmt.Sprint("md/", n%load.topics), Payload: make([]byte, load.size), Properties: load.properties}
				sent = append(sent, p.Encode(mqtttest.V5)...)
			}
			got, fewest := make([]byte, len(sent)), uint64(messages)
			for round := 0; round < 10 && fewest >= 100; round++ {
				fewest = min(fewest, mallocsDuring(func() {
					for range messages / batch {
						_, err := publisher.Write(sent)
						rig.Check(t, err)
						if _, err = io.ReadFull(subscriber, got); !bytes.Equal(got, sent) {
							t.Fatalf("the packets have changed on the way: %v", err)
						}
					}
				}))
			}
			if t.Logf("%d allocations for %d messages", fewest, messages); fewest >= 100 {
				t.Error("want under 100")
			}
			if stats := rig.Stats(b); load.frozen && stats.Dropped == 0 {
				t.Errorf("there was no jam: %+v", stats)
			}
		})
	}
}

func TestAnIdleMQTTSubscriberIsSmall(t *testing.T) {
	rig.Alone(t, "it counts the process's allocations")
	const count = 2000
	b := mqttBroker(t, 1)
	for n := range count {
		bareMQTT(t, b, fmt.Sprintf("devices/%d/commands", n))
	}
	// Stopping the broker gives back its part of the heap, and not the clients'.
	with := liveHeap()
	rig.Check(t, b.Close())
	each := (with - liveHeap()) / count
	if t.Logf("%d bytes of live heap each", each); each > 2750 || each < 100 {
		t.Error("want up to 2.7 KiB, and a figure that can be true")
	}
}
