package courier

import (
	"github.com/gannetmq/gannet/engine/internal/store"
	"github.com/gannetmq/gannet/queue"
)

// What a Desk other than a courier needs of clients and consumers. Port.Wake follows its letters.

// Tell has the client's loop call f.
func (cl *Client) Tell(f func(Peer)) { cl.port.post(&letter{call: func() { f(cl.peer) }}) }

// TellSettled has it call Peer.Settled.
func (cl *Client) TellSettled(acks uint64, late bool) {
	cl.port.post(&letter{client: cl, settled: acks, late: late})
}

// Discharge says that so many of the requests of its ACK frames no longer wait.
func (cl *Client) Discharge(requests int) { cl.requests.Add(-int32(requests)) }

// Progress returns the arguments of the last call of Read.
func (cl *Client) Progress() (consumed uint64, at queue.Time) {
	return cl.consumed.Load(), queue.Time(cl.readAt.Load())
}

// Space returns the key of its namespace.
func (cl *Client) Space() store.SpaceKey { return cl.space }

// Deliver has the client's loop call Subscriber.Deliver, and takes over the buffer.
func (con *Consumer) Deliver(d *Delivery) { con.client.port.post(&letter{consumer: con, delivery: *d}) }

// Client returns whose it is.
func (con *Consumer) Client() *Client { return con.client }

// Subscriber returns what it stands for.
func (con *Consumer) Subscriber() Subscriber { return con.subscriber }
