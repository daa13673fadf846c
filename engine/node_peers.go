package engine

// nodes is what a broker has of the other nodes of its cluster, for non-persistent messages.
type nodes struct{}

// sync calls done, on any goroutine, once every node that is up knows this node's subscriptions as they
// are now, and what those nodes had accepted for it before has come. Any goroutine may call it.
func (n *nodes) sync(done func()) { done() }

// close ends the connections with other nodes.
func (n *nodes) close() {}
