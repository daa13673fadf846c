package courier

import (
	"bytes"
	"runtime"

	"github.com/gannetmq/gannet/codec"
	"github.com/gannetmq/gannet/engine/internal/paging"
	"github.com/gannetmq/gannet/engine/internal/route"
	"github.com/gannetmq/gannet/engine/internal/store"
)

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

// OwedByUser returns the bytes of the messages that a user has published and that are still owed.
func (c *Courier) OwedByUser(storedName string) int64 {
	c.partition.Lock()
	defer c.partition.Unlock()
	return c.state.User([]byte(storedName)).OwedBytes
}

// OwedInSpace returns the same for a namespace.
func (c *Courier) OwedInSpace(key store.SpaceKey) int64 {
	c.partition.Lock()
	defer c.partition.Unlock()
	if space := c.state.Space(key); space != nil {
		return space.OwedBytes
	}
	return 0
}

// OwedByNamespace returns the same for each namespace that has any.
func (c *Courier) OwedByNamespace() map[codec.Namespace]int64 {
	c.partition.Lock()
	defer c.partition.Unlock()
	owed := map[codec.Namespace]int64{}
	for space := range c.state.Spaces() {
		if space.OwedBytes > 0 && !route.IsLinkSpace(space.Name) {
			owed[space.Name] = space.OwedBytes
		}
	}
	return owed
}

// Status describes the store. Any goroutine may call it.
func (c *Courier) Status() *codec.StoreStatus {
	p := c.partition
	p.Lock()
	defer p.Unlock()
	s := &codec.StoreStatus{StoreInfo: p.Info(), Durables: c.state.DurableCount(), Queued: c.state.Queued, Fsync: p.Fsyncs}
	for user := range c.state.Users() {
		s.OwedBytes += user.OwedBytes
	}
	return s
}

// Obstacle returns why the store takes no messages at present, or nil. Any goroutine may call it.
func (c *Courier) Obstacle() error {
	c.partition.Lock()
	defer c.partition.Unlock()
	return c.partition.Obstacle()
}

// Subjects describes a page of those of a namespace that have messages, once for each original address.
// Others have the partition in between, so that a subject which comes meanwhile may be missed.
func (c *Courier) Subjects(namespace route.Name, request *codec.Admin) ([]codec.SubjectInfo, error) {
	const step = 4096
	c.partition.Lock()
	defer c.partition.Unlock()
	page, match, visited := paging.New[codec.SubjectInfo](request.After, request.Limit), []byte(request.Match), 0
	for s := range c.state.Space(store.KeyOf(namespace)).All() {
		if subject := s.Address.Subject(); s.Stored() > 0 && page.Wants(subject) && bytes.Contains(subject, match) {
			page.Add(string(subject), codec.SubjectInfo{Subject: string(subject), Stored: s.Stored(), Queued: s.Queue.Len(), Retained: len(c.state.Retained(s.Space, s.Address, false)) > 0})
		}
		if visited++; visited%step == 0 {
			c.partition.Unlock()
			runtime.Gosched()
			c.partition.Lock()
		}
	}
	return page.Items(), nil
}
