package codec

// Nodes tells a client where else it can reach the cluster that it is connected to.
type Nodes struct {
	// Leaderless is how many of the partitions have no leader that this node can reach.
	Partitions, Leaderless int
	// Addresses has the host and port of each node that takes clients. Append leaves out those that a frame has no room for.
	Addresses []string
}

// IsCutOff reports whether the node lacks most of the store, so that another may well serve better.
func (n Nodes) IsCutOff() bool { return 2*n.Leaderless > n.Partitions }

// Append appends the frame.
func (n Nodes) Append(dst []byte) []byte {
	w := begin(dst, TypeNodes).u8(uint8(n.Partitions)).u8(uint8(n.Leaderless))
	for _, address := range n.Addresses {
		if len(address) <= MaxNameBytes && len(w)-len(dst)+1+len(address) <= MaxFrameBytes {
			w = w.text(address)
		}
	}
	return w.end(dst)
}

// ParseNodes parses a NODES frame. It leaves the addresses unchecked.
func ParseNodes(f Frame) (Nodes, error) {
	r := read(f)
	n := Nodes{Partitions: int(r.u8()), Leaderless: int(r.u8())}
	for len(r.rest) > 0 {
		n.Addresses = append(n.Addresses, string(r.text()))
	}
	if n.Partitions < 1 || n.Partitions > MaxPartitions {
		return n, Errorf(CodeMalformed, "a NODES frame tells of %d partitions", n.Partitions)
	}
	return n, r.done("NODES")
}
