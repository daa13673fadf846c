package engine_test

import (
	"reflect"
	"testing"
	"time"

	"github.com/gannetmq/gannet/client"
	"github.com/gannetmq/gannet/codec"
	"github.com/gannetmq/gannet/engine"
	"github.com/gannetmq/gannet/fuzz/rig"
)

func TestClientsAreToldOfTheNodesAtLoginAndOnAChange(t *testing.T) {
	t.Parallel()
	rig.OwnTransport(t)
	c := rig.NewCluster(t, 1, engine.Config{Loops: 1, Cluster: engine.ClusterConfig{Partitions: 2}})
	raw := rig.Dial(t, c.Addr(0))
	raw.Send(codec.Hello{PacketBytes: codec.DefaultPacketBytes, Keepalive: time.Minute}.Append(nil))
	await := func(leaderless int, addresses ...string) {
		t.Helper()
		for want := (codec.Nodes{Partitions: 2, Leaderless: leaderless, Addresses: addresses}); !reflect.DeepEqual(rig.Expect(raw, codec.TypeNodes, codec.ParseNodes), want); {
			t.Logf("still waiting for %+v", want)
		}
	}
	await(0, c.Addr(0))
	c.Add()
	await(0, c.Addr(0), c.Addr(1))
	c.Settle()
	c.Stop(1)
	await(2, c.Addr(0), c.Addr(1))
}

func TestClientsLeaveANodeThatIsCutOff(t *testing.T) {
	n := newNodes(t, 3, engine.Config{})
	ctx, early := rig.Context(t), rig.Connect(t, n.Addr(0), client.Keepalive(time.Second))
	staying := n.connect(0)
	n.Network.Isolate(0)
	rig.Until(t, "it has no leader", func() bool { return staying.Leaderless() == 1 })
	rig.Until(t, "the client has moved", func() bool { return early.ID()>>24 > 1 })
	rig.Check(t, early.Publish(ctx, "a", nil, client.Persistent()))

	rig.Until(t, "a new one passes over it", func() bool { // unless the other is slow
		return rig.Connect(t, n.Addr(0)+","+n.Addr(1), client.NoReconnect()).ID()>>24 == 2
	})
	wantEqual(t, "the node of one that has no choice", rig.Connect(t, n.Addr(0)+","+n.Addr(0)).ID()>>24, 1)
}
