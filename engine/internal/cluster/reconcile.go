package cluster

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gannetmq/gannet/codec"
	"github.com/gannetmq/gannet/engine/internal/mesh"
	"github.com/gannetmq/gannet/engine/internal/partition"
	"github.com/gannetmq/gannet/engine/internal/replica"
)

// reconcileEvery is how often a node looks at what has no news: whether others have caught up.
const reconcileEvery = 200 * time.Millisecond

// partitionCopy is this node's copy of a partition.
type partitionCopy struct {
	*replica.Group
	// led is nil unless this node leads. Using is held for reading to keep it from being closed.
	using sync.RWMutex
	led   *partition.Partition
	// Only the reconciler uses these. Wanted is the roster that the group has been told of.
	wanted        *roster
	handedOver    time.Time
	handOverPause time.Duration
}

func (c *partitionCopy) setLed(p *partition.Partition) {
	c.using.Lock()
	defer c.using.Unlock()
	c.led = p
}

// copies has those that are open, each at its partition's index.
type copies [codec.MaxPartitions]atomic.Pointer[partitionCopy]

// each yields the open ones.
func (all *copies) each(yield func(int, *partitionCopy) bool) {
	for i := range all {
		if c := all[i].Load(); c != nil && !yield(i, c) {
			return
		}
	}
}

// whileLeading calls f if this node leads a partition.
func (all *copies) whileLeading(index int, f func(*partition.Partition)) {
	if index >= len(all) {
		return
	}
	if c := all[index].Load(); c != nil {
		c.using.RLock()
		defer c.using.RUnlock()
		if c.led != nil {
			f(c.led)
		}
	}
}

func (all *copies) close() error {
	var closing sync.WaitGroup
	var errs [codec.MaxPartitions]error
	for i, c := range all.each {
		closing.Go(func() { errs[i] = c.Close() })
	}
	closing.Wait()
	return errors.Join(errs[:]...)
}

// openCopies opens those that are on disk or are to be here, and tells each where it is to be.
func (n *Node) openCopies(held []int) (err error) {
	r := n.roster()
	for i, holders := range r.Placement {
		if n.copies[i].Load() == nil && (slices.Contains(holders, n.self) || slices.Contains(held, i)) {
			err = errors.Join(err, n.openCopy(i))
		}
		if c := n.copies[i].Load(); c != nil && c.wanted != r {
			c.wanted = r
			c.Want(holders)
		}
	}
	return err
}

func (n *Node) openCopy(index int) (err error) {
	c := new(partitionCopy)
	lead := func(term uint64, p *partition.Partition) func() {
		resign := (*n.broker.Load()).Lead(index, term, p)
		c.setLed(p)
		return func() {
			c.setLed(nil)
			resign()
		}
	}
	if c.Group, err = n.store.Open(n.host, index, lead, n.news.ring); err != nil {
		return fmt.Errorf("opening partition %d: %w", index, err)
	}
	n.copies[index].Store(c)
	return nil
}

// reconcile brings this node's copies in line with the roster, until the node is closed.
func (n *Node) reconcile() {
	remind := n.reminder()
	n.news.repeat(n.life, reconcileEvery, func() {
		if err := errors.Join(n.openCopies(nil), n.deleteCopies()); err != nil {
			remind("cannot move a partition; still trying", "error", err)
		}
		n.spreadLeaders()
	})
}

// deleteCopies deletes those that are neither wanted here nor counted on.
func (n *Node) deleteCopies() (err error) {
	v := n.shared.view.Load()
	var unwanted []int
	for i := range n.copies.each {
		if !slices.Contains(v.Roster.Placement[i], n.self) {
			unwanted = append(unwanted, i)
		}
	}
	// Each is closed before its leader is asked again, so that it cannot have become a voter since the answer.
	closed := map[int]*partitionCopy{}
	for _, i := range n.released(unwanted, v) {
		closed[i] = n.copies[i].Swap(nil)
		err = errors.Join(err, closed[i].Close())
	}
	released := n.released(slices.Collect(maps.Keys(closed)), v)
	for i, c := range closed {
		if slices.Contains(released, i) {
			n.log().Info("deleting a partition that has moved to other nodes", "partition", i)
			err = errors.Join(err, c.Delete())
		} else {
			err = errors.Join(err, n.openCopy(i))
		}
	}
	return err
}

// released returns those of some partitions whose leaders have all the copies that a view wants, and none on this node.
func (n *Node) released(partitions []int, v *view) []int {
	if len(partitions) == 0 {
		return nil
	}
	ctx, cancel := context.WithTimeout(n.life, surveyTime)
	defer cancel()
	reports := n.gather(ctx)
	return slices.DeleteFunc(partitions, func(i int) bool {
		g := reports.group(replica.GroupID(i))
		return !g.Leading || g.has(n.self) || !haveSameNodes(votersOf(g.Members), v.Roster.Placement[i]) || reports[g.Leader].Revision < v.Revision
	})
}

func haveSameNodes(a, b []mesh.ID) bool { return len(without(a, b))+len(without(b, a)) == 0 }
