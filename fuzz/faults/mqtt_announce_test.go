//go:build system

package faults

import (
	"slices"
	"testing"

	"github.com/gannetmq/gannet/codec"
	"github.com/gannetmq/gannet/fuzz/rig"
	"github.com/gannetmq/gannet/fuzz/rig/mqtttest"
)

const packetTooLarge = 0x95

// longest is the largest Remaining Length, 256 MiB.
var longest = []byte{0xFF, 0xFF, 0xFF, 0x7F}

func TestMQTTHugePacketsAreRefusedAtTheirLength(t *testing.T) {
	t.Parallel()
	for name, head := range map[string]byte{"PUBLISH": 0x30, "SUBSCRIBE": 0x82} {
		t.Run(name, func(t *testing.T) {
			announceMQTT(t, "1h", func(c *mqtttest.Client) {
				c.Connect(cleanSession)
				c.SendBytes(append([]byte{head}, longest...))
			}, func(c *mqtttest.Client, last []mqtttest.Packet) bool {
				if c.Version == mqtttest.V311 {
					return len(last) == 0
				}
				return len(last) == 1 && last[0].Type == mqtttest.Disconnect && last[0].Code == packetTooLarge
			})
		})
	}
	t.Run("CONNECT", func(t *testing.T) {
		announceMQTT(t, "1h", func(c *mqtttest.Client) { c.SendBytes(append([]byte{0x10}, longest...)) }, isFarewell)
	})
}

func TestMQTTLargestMessagesThatStallTakeNoMemoryAndTimeOut(t *testing.T) {
	t.Parallel()
	heads := map[mqtttest.Version][]byte{}
	for _, v := range mqttVersions {
		heads[v] = slices.Clone(numbered("announced", 1, 0, codec.MaxPayloadBytes).Encode(v)[:kib])
	}
	announceMQTT(t, "5s", func(c *mqtttest.Client) {
		c.Connect(cleanSession)
		c.SendBytes(heads[c.Version])
	}, isFarewell)
}

// isFarewell is true of nothing, or of one packet with an error.
func isFarewell(_ *mqtttest.Client, last []mqtttest.Packet) bool {
	return len(last) == 0 || len(last) == 1 && last[0].Code >= 0x80
}

// announceMQTT has many connections of both versions, some over WebSocket, begin a packet and send no more. It checks that each
// is closed after the right last packets, that nothing is delivered, and that the broker's memory barely moves.
func announceMQTT(t *testing.T, timeout string, begin func(*mqtttest.Client), isRight func(c *mqtttest.Client, last []mqtttest.Packet) bool) {
	t.Helper()
	broker, address := serveMQTT(t, "--unfinished-timeout", timeout)
	inbox := rig.Subscribe(t, connect(t, address), "announced")
	defer watchMemory(t, broker)()

	dialers := []mqtttest.Dialer{broker.mqtt(mqtttest.V311), broker.mqtt(mqtttest.V5), broker.webSocket()}
	connections := make([]*mqtttest.Client, announcers)
	for i := range connections {
		connections[i] = dialers[i%len(dialers)].Dial(t)
		begin(connections[i])
	}
	checkServesMQTT(t, broker, address)
	for _, c := range connections {
		if last := c.UntilClosed(); !isRight(c, last) {
			t.Fatalf("an MQTT %v client was closed after %v", c.Version, last)
		}
	}
	checkComplete(t, rig.Numbers(inbox.All()), 0)
}
