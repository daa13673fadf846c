package main

import "github.com/gannetmq/gannet/client"

// batchReceipts is the messages of a printer's batch that are to be acknowledged.
type batchReceipts struct {
	list []unwritten
	// index has the first indexed of list. Only a redelivery brings it up to date.
	index   map[identity]bool
	indexed int
}

// unwritten is one of them, and where it ends in its batch.
type unwritten struct {
	identity
	receipt client.Receipt
	end     int
}

// identity tells messages apart. One with several subjects has the same ID on each.
type identity struct {
	id      uint64
	subject string
}

func (b *batchReceipts) add(m *client.Message, receipt client.Receipt, end int) {
	b.list = append(b.list, unwritten{identity{m.ID(), m.Subject()}, receipt, end})
}

// holds reports whether a message is in the batch already. A receiver that has stalled
// finds a copy for each ack timeout, and the client knows only those that are acknowledged.
func (b *batchReceipts) holds(m *client.Message) bool {
	if len(b.list) == 0 || m.Deliveries() == 1 {
		return false
	}
	if b.index == nil {
		b.index = map[identity]bool{}
	}
	for ; b.indexed < len(b.list); b.indexed++ {
		b.index[b.list[b.indexed].identity] = true
	}
	return b.index[identity{m.ID(), m.Subject()}]
}
