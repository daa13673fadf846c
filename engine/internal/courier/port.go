package courier

import (
	"sync"
	"sync/atomic"

	"github.com/gannetmq/gannet/codec"
	"github.com/gannetmq/gannet/engine/internal/partition"
	"github.com/gannetmq/gannet/queue"
)

// Port is one loop's way to the courier. Its methods are for that loop, and so
// are those of its clients and consumers.
type Port struct {
	desk Desk
	ring func()

	// What the loop has for the courier.
	requests      []Request
	proposals     []partition.Proposal
	proposedBytes int64

	mu      sync.Mutex
	letters []letter
	// unrung says that the loop has not been woken for the last letter.
	unrung atomic.Bool
	opened []letter
}

// letter is something for a loop. One of its parts is set.
type letter struct {
	client  *Client
	confirm codec.Confirm
	settled uint64
	late    bool

	consumer *Consumer
	delivery Delivery

	// call is for all that is rare.
	call func()
}

// Delivery is persistent messages on their way to a subscription.
type Delivery struct {
	queue.Run
	Label
	// ID is the first message's, and those of the others count up.
	ID uint64
}

// Label is what the broker adds to a delivery's messages, whose numbers count up.
type Label struct {
	codec.Stored
	// Floor is the first number that the subscription is owed at this priority.
	Floor  uint64
	Sender uint32
	// HeldBytes goes back to the consumer when the last of them has left the outbox.
	HeldBytes int32
	// Tenure tells the relay which of a partition's leaders they are from.
	Tenure uint32
}

// NewPort returns the port of a loop, which ring wakes for a call of Receive.
func (c *Courier) NewPort(ring func()) *Port {
	p := NewPort((*desk)(c), ring)
	c.ports = append(c.ports, p)
	return p
}

// NewPort is the same for any desk.
func NewPort(desk Desk, ring func()) *Port { return &Port{desk: desk, ring: ring} }

// Ask adds to what Send passes on.
func (p *Port) Ask(r Request) { p.requests = append(p.requests, r) }

// Propose does the same for messages.
func (p *Port) Propose(proposal *partition.Proposal) {
	p.proposals, p.proposedBytes = append(p.proposals, *proposal), p.proposedBytes+proposal.Size()
}

// Send passes on all that the loop has had for the courier since the last call.
func (p *Port) Send() {
	if len(p.requests)+len(p.proposals) > 0 {
		p.desk.Take(p.requests, p.proposals)
		p.requests, p.proposals, p.proposedBytes = emptied(p.requests), emptied(p.proposals), 0
	}
}

// Congested reports whether publishers should wait for the disk.
func (p *Port) Congested() bool { return p.desk.PendingBytes() > partition.CongestedBytes }

// PendingBytes returns the size of all that waits for the disk, as far as this loop knows.
func (p *Port) PendingBytes() int64 { return p.desk.PendingBytes() + p.proposedBytes }

// Arrived says that a subscription has been routed, so that it gets its turns at the queues.
func (p *Port) Arrived(s Subscriber) {
	if p.desk.WantsArrivals() {
		p.Ask(Request{Kind: ToArrive, Subscriber: s})
	}
}

// Receive hands the letters that have come to their peers and subscribers.
func (p *Port) Receive() {
	p.desk.Receive()
	p.unrung.Store(false)
	p.mu.Lock()
	p.opened, p.letters = p.letters, p.opened
	p.mu.Unlock()
	for i := range p.opened {
		switch l := &p.opened[i]; {
		case l.consumer != nil:
			l.consumer.subscriber.Deliver(&l.delivery)
			l.delivery.Buffer.Release()
		case l.call != nil:
			l.call()
		case l.settled > 0:
			l.client.peer.Settled(l.settled, l.late)
		default:
			l.client.peer.Confirm(l.confirm)
		}
	}
	p.opened = emptied(p.opened)
}

// post is for the courier's side, and Wake must follow.
func (p *Port) post(l *letter) {
	p.mu.Lock()
	p.letters = append(p.letters, *l)
	p.mu.Unlock()
	p.unrung.Store(true)
}

// Wake rings the loop if it has had a letter since the last time.
func (p *Port) Wake() {
	if p.unrung.Swap(false) {
		p.ring()
	}
}

func (c *Courier) ringPorts() {
	for _, p := range c.ports {
		p.Wake()
	}
}

func emptied[T any](list []T) []T {
	clear(list)
	return list[:0]
}
