package courier

import (
	"slices"

	"github.com/gannetmq/gannet/codec"
	"github.com/gannetmq/gannet/engine/internal/partition"
)

// waiting is what waits for a commit, oldest first.
type waiting struct {
	// These wait only until it has been tried.
	tried []waiter
	// These wait until one succeeds.
	settling []waiter
}

// waiter has one of call, lease and client.
type waiter struct {
	epoch  partition.Epoch
	call   func()
	lease  *feed
	client *Client
	acks   uint64
	late   bool
}

// whenTried has notes committed, and calls f when that has succeeded or failed.
func (c *Courier) whenTried(notes []byte, f func()) {
	c.tried = append(c.tried, waiter{epoch: c.partition.NoteNow(notes), call: f})
}

// outcome returns the refusal of a request whose notes have been tried, if that failed.
func (c *Courier) outcome() error {
	if failure := c.partition.Failure; failure != nil {
		return codec.Errorf(codec.CodeUnknownOutcome, "the request takes effect if the disk works again before the broker stops: %v", failure)
	}
	return nil
}

// resume follows a commit.
func (c *Courier) resume() {
	n := 0
	for ; n < len(c.tried) && c.tried[n].epoch <= c.partition.Tried; n++ {
		if w := c.tried[n]; w.call != nil {
			w.call()
		} else {
			c.grantLease(w.lease, w.epoch)
		}
	}
	c.tried = slices.Delete(c.tried, 0, n)
	for n = 0; n < len(c.settling) && c.settling[n].epoch <= c.partition.Committed; n++ {
		w := &c.settling[n]
		c.outgoing = append(c.outgoing, dispatch{client: w.client, settled: w.acks, late: w.late})
	}
	c.settling = slices.Delete(c.settling, 0, n)
}
