package client

import (
	"context"
	"sync"
	"time"

	"github.com/gannetmq/gannet/queue"
)

// waiter is pooled, so that a publisher that waits for credit does not allocate.
type waiter struct {
	signal chan struct{}
	timer  *time.Timer
	index  int // in its waitList
}

var waiters = sync.Pool{New: func() any { return &waiter{signal: make(chan struct{}, 1), timer: time.NewTimer(0)} }}

// waitList is a sync.Cond whose waiters can give up. The Conn's mutex guards it.
type waitList []*waiter

func (list *waitList) add(w *waiter) {
	w.index, *list = len(*list), append(*list, w)
}

// remove puts the last in w's place, as many may give up at once.
func (list *waitList) remove(w *waiter) {
	last := (*list)[len(*list)-1]
	(*list)[w.index], last.index = last, w.index
	*list = (*list)[:len(*list)-1]
}

func (list *waitList) wake() {
	for _, w := range *list {
		w.signal <- struct{}{}
	}
	*list = (*list)[:0]
}

// wait unlocks c.mu until the link, the backlog or a subscription has changed.
// It returns an error if there is no point in waiting any more.
func (c *Conn) wait(ctx context.Context) error { return c.waitIn(ctx, &c.waiters) }

func (c *Conn) waitIn(ctx context.Context, list *waitList) error {
	w := waiters.Get().(*waiter)
	defer waiters.Put(w)
	return c.await(ctx, list, w, nil)
}

// waitBriefly waits for a condition, but no longer than a broker that keeps up
// takes to grant credit. Going on at once would mean a copy into the backlog;
// and on one core, the credit is not even read until the publisher blocks.
func (c *Conn) waitBriefly(ctx context.Context, done func() bool) {
	const crowd = 8 // beyond which waking them all costs more than the copy
	if done() || len(c.waiters) >= crowd {
		return
	}
	w := waiters.Get().(*waiter)
	defer waiters.Put(w)
	defer w.timer.Stop()
	for end := c.now() + queue.JamTime; c.link != nil && c.now() < end; {
		w.timer.Reset(end - c.now())
		if c.await(ctx, &c.waiters, w, w.timer.C) != nil || done() {
			return
		}
	}
}

func (c *Conn) await(ctx context.Context, list *waitList, w *waiter, timeout <-chan time.Time) (err error) {
	if c.gone != nil {
		return c.gone
	}
	list.add(w)
	c.mu.Unlock()
	select {
	case <-w.signal:
		c.mu.Lock()
		return nil
	case <-timeout:
	case <-ctx.Done():
		err = ctx.Err()
	}
	c.mu.Lock()
	select {
	case <-w.signal: // it came at the same moment
	default:
		list.remove(w)
	}
	return err
}
