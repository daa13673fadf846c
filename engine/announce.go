package engine

import (
	"bytes"

	"github.com/gannetmq/gannet/codec"
)

// tellNodes has each native client told of the cluster's nodes, now and at its login. It must not be called on a loop.
func (b *Broker) tellNodes(nodes codec.Nodes) {
	frame := nodes.Append(nil)
	if old := b.nodesFrame.Swap(&frame); old != nil && bytes.Equal(*old, frame) || b.connections.Load() == 0 {
		return // the loops may not even run yet
	}
	b.onEachLoop(func(l *loop) {
		for c := range l.conns {
			if c.state == open && c.mqtt == nil && c.uplink == nil {
				c.sendNodes()
			}
		}
	})
}

func (c *conn) sendNodes() {
	if frame := c.loop.broker.nodesFrame.Load(); frame != nil {
		c.putFrames(*frame)
	}
}
