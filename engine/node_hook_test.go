package engine_test

import (
	"testing"

	"github.com/gannetmq/gannet/engine"
	"github.com/gannetmq/gannet/engine/internal/mesh"
	"github.com/gannetmq/gannet/fuzz/rig"
)

type plainNodes struct {
	Nodes   []*engine.Broker
	Network *rig.Network
}

func (p *plainNodes) Addr(i int) string { return p.Nodes[i].Addr() }

func newPlainNodes(t testing.TB, network *rig.Network, count int, config engine.Config) *plainNodes {
	p, addresses := &plainNodes{Network: network}, map[mesh.ID]string{}
	var meshes []*mesh.Mesh
	for i := range count {
		c := mesh.Config{Listen: "127.0.0.1:0"}
		if network != nil {
			c.Dial = network.Dialer(i)
		}
		m, err := mesh.Listen(c)
		rig.Check(t, err)
		t.Cleanup(m.Close)
		m.Identify("c", mesh.ID(i+1))
		if meshes, addresses[m.Self()] = append(meshes, m), m.Addr(); network != nil {
			network.Name(i, m.Addr())
		}
	}
	for _, m := range meshes {
		m.SetPeers(addresses)
	}
	for _, m := range meshes {
		b := rig.Broker(t, config)
		b.Stream(m)
		p.Nodes = append(p.Nodes, b)
	}
	return p
}

func (n *nodes) synced() {
	for _, b := range n.Nodes {
		b.SyncNodes()
	}
}
