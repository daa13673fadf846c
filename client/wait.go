package client

import (
	"context"
	"slices"
	"sync"
)

// signals spares a publisher that waits for credit from allocating.
var signals = sync.Pool{New: func() any { return make(chan struct{}, 1) }}

// wait is sync.Cond's Wait with a context: it unlocks c.mu until wakeWaiters is
// called. It returns an error if there is no point in waiting any more.
func (c *Conn) wait(ctx context.Context) (err error) {
	if c.gone != nil {
		return c.gone
	}
	signal := signals.Get().(chan struct{})
	c.waiters = append(c.waiters, signal)
	c.mu.Unlock()
	select {
	case <-signal:
		c.mu.Lock()
	case <-ctx.Done():
		err = ctx.Err()
		c.mu.Lock()
		if i := slices.Index(c.waiters, signal); i >= 0 {
			c.waiters = slices.Delete(c.waiters, i, i+1)
		} else {
			<-signal // it came at the same moment
		}
	}
	signals.Put(signal)
	return err
}

func (c *Conn) wakeWaiters() {
	for _, signal := range c.waiters {
		signal <- struct{}{}
	}
	c.waiters = c.waiters[:0]
}
