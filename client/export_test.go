package client

// Remembers reports whether the Conn keeps anything for a durable.
func (c *Conn) Remembers(durable string) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.acks.handled[durable] != nil
}
