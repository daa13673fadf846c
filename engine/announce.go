package engine

import (
	"bytes"
	"sync"
	"sync/atomic"

	"github.com/gannetmq/gannet/codec"
)

// announcement is what a node tells its clients of the cluster.
type announcement struct {
	mu    sync.Mutex
	nodes codec.Nodes
	frame atomic.Pointer[[]byte]
}

// tellNodes has each native client told of a change to that, now and at its login. It must not be called on a loop.
func (b *Broker) tellNodes(change func(*codec.Nodes)) {
	a := &b.announcement
	a.mu.Lock()
	defer a.mu.Unlock()
	a.nodes.Partitions = b.partitions
	change(&a.nodes)
	frame := a.nodes.Append(nil)
	if old := a.frame.Swap(&frame); old != nil && bytes.Equal(*old, frame) || b.connections.Load() == 0 {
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
	if frame := c.loop.broker.announcement.frame.Load(); frame != nil {
		c.putFrames(*frame)
	}
}
