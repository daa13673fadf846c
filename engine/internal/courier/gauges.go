package courier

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
