package engine

import "github.com/gannetmq/gannet/engine/internal/mesh"

// Stream makes a plain broker exchange non-persistent messages over a mesh.
func (b *Broker) Stream(m *mesh.Mesh) {
	b.nodeByte = byte(m.Self())
	b.onEachLoop(func(l *loop) { l.nextID = firstMessageID(b.nodeByte, l.index) })
	b.nodes.open(b, m)
}

func (b *Broker) SyncNodes() { b.nodes.await(b.life) }
