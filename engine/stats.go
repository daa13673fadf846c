package engine

// Stats is a broker's gauges and counts. A message counts once as published, and
// once for each subscription as offered. At all times
//
//	Offered = Delivered + Dropped + Expired + Waiting
type Stats struct {
	Connections   int
	Subscriptions int
	// Jammed is the connections that have messages waiting.
	Jammed int
	// Paced is the connections that are being paced.
	Paced int
	// OutboxBytes and UnfinishedBytes are the memory that BudgetBytes bounds.
	OutboxBytes, UnfinishedBytes int

	Published, Refused uint64
	// Lost is what was published over UDP and did not arrive. Only a receiver
	// knows what is lost on the way to it.
	Lost uint64
	// Forwarded is what was sent to other nodes, once for each. It counts as offered there,
	// and here only while it waits or if it is lost.
	Forwarded uint64
	// Delivered is what was sent. Dropped includes what was waiting when its
	// subscription ended. A persistent message is offered each time that it is
	// read from the store, unless it goes back there unsent.
	Offered, Delivered, Dropped, Expired, Waiting uint64
}

// Stats asks each loop for its figures. After Shutdown they are all 0.
func (b *Broker) Stats() (sum Stats) {
	b.onEachLoop(func(l *loop) {
		s := &l.stats
		sum.Connections += len(l.conns)
		sum.Subscriptions += s.Subscriptions
		sum.Jammed += len(l.jammed)
		sum.Paced += s.Paced
		sum.OutboxBytes, sum.UnfinishedBytes = int(b.outboxBytes.Load()), int(b.unfinishedBytes.Load())
		sum.Published += s.Published
		sum.Refused += s.Refused
		sum.Lost += s.Lost
		sum.Forwarded += s.Forwarded
		sum.Offered += s.Offered
		sum.Delivered += s.Delivered
		sum.Dropped += s.Dropped
		sum.Expired += s.Expired
		sum.Waiting += s.Waiting
	})
	return sum
}
