package relay_test

import (
	"reflect"
	"strconv"
	"testing"

	"github.com/gannetmq/gannet/engine"
	"github.com/gannetmq/gannet/engine/internal/relay"
	"github.com/gannetmq/gannet/fuzz/rig"
	mq "github.com/gannetmq/gannet/fuzz/rig/mqtttest"
)

func relayOf(b *engine.Broker) *relay.Relay {
	return (*relay.Relay)(reflect.ValueOf(b).Elem().FieldByName("relay").UnsafePointer())
}

// Clients of each kind send all that they have at once, and are closed or taken over wherever they have got to.
func TestNothingIsLeftOfClientsThatHaveGone(t *testing.T) {
	c := rig.NewNetwork(t, 1).NewCluster(3, engine.Config{MQTT: engine.MQTTConfig{Listen: "127.0.0.1:0"}, Cluster: engine.ClusterConfig{Partitions: 3}})
	dial := func(node int) mq.Dialer { return mq.Dialer{Addr: c.Nodes[node%3].MQTTAddr(), Version: mq.V5} }
	var clients []*mq.Client
	for n := range 240 {
		connect := mq.Packet{Type: mq.Connect, ClientID: strconv.Itoa(n % 20), Clean: n%7 == 0}
		if n%4 < 2 {
			connect.Properties = mq.Properties{mq.SessionExpiry.Number(3600)}
		}
		if n%5 < 2 {
			connect.Will = &mq.Packet{Topic: "a/will", QoS: 1}
		}
		packets := []mq.Packet{
			connect,
			{Type: mq.Subscribe, ID: 1, Filters: []mq.Filter{{Topic: "a/#", QoS: byte(n % 3)}, {Topic: "$share/g/a/+", QoS: 1}}},
			{Type: mq.Publish, ID: 2, Topic: "a/" + strconv.Itoa(n%8), Payload: []byte("x"), QoS: 2, Retain: true},
			{Type: mq.Unsubscribe, ID: 3, Filters: []mq.Filter{{Topic: "a/#"}}},
			{Type: mq.Disconnect},
		}
		client := dial(n).Dial(t)
		client.Send(packets[:1+n%11%len(packets)]...)
		if clients = append(clients, client); n%13 < 8 {
			_, _ = client.Read() // which only gives it time
		}
		switch {
		case n%80 == 79:
			c.Network.Reset(n%3, (n+1)%3)
		case n%9 == 0:
			client.Close()
		}
	}
	last := dial(0).Connect(t, mq.Packet{Clean: true})
	if held := relayOf(c.Nodes[0].Broker).Holdings(); held["members"] == 0 {
		t.Fatalf("with a client connected the relay holds %v", held)
	}
	for _, client := range append(clients, last) {
		client.Close()
	}
	for _, node := range c.Nodes {
		var held map[string]int
		defer func() { t.Log("at last it held", held) }()
		rig.Until(t, "the relay holds nothing", func() bool {
			held = relayOf(node.Broker).Holdings()
			return len(held) == 0
		})
	}
}
