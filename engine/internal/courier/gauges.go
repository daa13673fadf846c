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

// Subjects describes a page of those of a namespace that have messages. Others have the partition in between.
func (c *Courier) Subjects(namespace route.Name, request *codec.Admin) (page []codec.SubjectInfo, _ error) {
	for after, more := request.After, true; more; runtime.Gosched() {
		page, after, more = c.appendSubjects(page, namespace, request, after)
	}
	return page, nil
}

// appendSubjects looks at a bounded number of those that follow a name. It returns the last of them, and whether to go on.
func (c *Courier) appendSubjects(page []codec.SubjectInfo, namespace route.Name, request *codec.Admin, after string) (_ []codec.SubjectInfo, last string, more bool) {
	const step = 4096
	c.partition.Lock()
	defer c.partition.Unlock()
	space, match, visited := c.state.Space(store.KeyOf(namespace)), []byte(request.Match), 0
	if space == nil {
		return page, "", false
	}
	var previous []byte
	for s := range space.SubjectsAfter(after) {
		subject := s.Address.Subject()
		if isFull := len(page) == paging.Size(request.Limit); !bytes.Equal(subject, previous) && (isFull || visited >= step) { // it has one for each original address
			return page, string(previous), !isFull
		}
		if previous, visited = subject, visited+1; s.Stored() == 0 || !bytes.Contains(subject, match) {
			continue
		}
		if len(page) == 0 || page[len(page)-1].Subject != string(subject) {
			page = append(page, codec.SubjectInfo{Subject: string(subject), Retained: len(c.state.Retained(space, s.Address, false)) > 0})
		}
		info := &page[len(page)-1]
		info.Stored, info.Queued = info.Stored+s.Stored(), info.Queued+s.Queue.Len()
	}
	return page, "", false
}
