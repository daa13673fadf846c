package courier

import (
	"github.com/gannetmq/gannet/codec"
	"github.com/gannetmq/gannet/engine/internal/route"
)

// Gauges is what a courier keeps for its clients. Without any, all are 0.
type Gauges struct {
	Consumers, Replays, QueuePools int
	// HeldBytes is what has been read and not sent, and Starved the consumers that wait for it to fall.
	HeldBytes, Starved int
}

// Gauges may be called by any goroutine.
func (c *Courier) Gauges() Gauges {
	c.partition.Lock()
	defer c.partition.Unlock()
	return Gauges{Consumers: len(c.consumers), Replays: c.replays, QueuePools: len(c.crews), HeldBytes: c.heldBytes, Starved: len(c.barred)}
}

// OwedByUser returns the bytes of the messages that a user has published and that are still owed.
func (c *Courier) OwedByUser(storedName string) int64 {
	c.partition.Lock()
	defer c.partition.Unlock()
	return c.state.User([]byte(storedName)).OwedBytes
}

// OwedByNamespace returns the same for each namespace that has any.
func (c *Courier) OwedByNamespace() map[codec.Namespace]int64 {
	c.partition.Lock()
	defer c.partition.Unlock()
	owed := map[codec.Namespace]int64{}
	for space := range c.state.Spaces() {
		if space.OwedBytes > 0 && !route.IsLinkSpace(space.Name) {
			owed[space.Name] = space.OwedBytes
		}
	}
	return owed
}
