package client

// Loss reports messages that a subscription did not get.
type Loss struct {
	Subscription *Subscription
	// Count is exact, but for Disconnected, where it cannot be known and is 0.
	Count  uint64
	Reason LossReason
}

// LossReason says why messages were lost.
type LossReason uint8

// The reasons.
const (
	// Dropped: the receiver's outbox was full, or the broker stopped.
	Dropped LossReason = 1 + iota
	// Expired: their TTL ended while they waited.
	Expired
	// Undecodable: their publisher sent a payload that does not decompress.
	Undecodable
	// Disconnected: the connection broke. What was waiting at the broker is
	// lost, and so is what is published until the subscription is restored. In a
	// cluster it may be a connection between nodes, and what is published at the other.
	Disconnected
	// InTransit: the broker sent them over UDP, and they did not arrive, or came too late.
	InTransit
)

func (r LossReason) String() string {
	switch r {
	case Dropped:
		return "dropped"
	case Expired:
		return "expired"
	case Undecodable:
		return "undecodable"
	case Disconnected:
		return "disconnected"
	case InTransit:
		return "in transit"
	}
	return "unknown"
}

// lose counts a loss now, and has it reported in its place among the messages.
func (c *Conn) lose(loss Loss) {
	loss.Subscription.lost.Add(loss.Count)
	if loss.Count > 0 && c.settings.onLoss != nil {
		c.post(event{loss: loss})
	}
}

// loseBetweenNodes reports that the broker's connection with another node has broken.
func (c *Conn) loseBetweenNodes() {
	for _, s := range c.subscriptions {
		if c.settings.onLoss != nil && !s.ended.Load() && s.losesByDisconnect() {
			c.post(event{loss: Loss{Subscription: s, Reason: Disconnected}})
		}
	}
}
