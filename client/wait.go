package client

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/gannetmq/gannet/codec"
	"github.com/gannetmq/gannet/queue"
)

// waiter is pooled, so that a publisher that waits for credit does not allocate.
type waiter struct {
	signal chan struct{}
	timer  *time.Timer
}

var waiters = sync.Pool{New: func() any { return &waiter{make(chan struct{}, 1), time.NewTimer(0)} }}

// wait is sync.Cond's Wait with a context: it unlocks c.mu until wakeWaiters is
// called. It returns an error if there is no point in waiting any more.
func (c *Conn) wait(ctx context.Context) error {
	w := waiters.Get().(*waiter)
	defer waiters.Put(w)
	return c.await(ctx, w.signal, nil)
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
		if c.await(ctx, w.signal, w.timer.C) != nil || done() {
			return
		}
	}
}

// enterTurnstile lines up the publishers of a class that have to wait, so that
// only the first is woken by each change. The caller leaves by receiving from it.
func (c *Conn) enterTurnstile(ctx context.Context, class codec.Class) (chan struct{}, error) {
	turnstile := c.turnstiles[class]
	if turnstile == nil {
		turnstile = make(chan struct{}, 1)
		c.turnstiles[class] = turnstile
	}
	c.mu.Unlock()
	defer c.mu.Lock()
	select {
	case turnstile <- struct{}{}:
		return turnstile, nil
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

func (c *Conn) await(ctx context.Context, signal chan struct{}, timeout <-chan time.Time) (err error) {
	if c.gone != nil {
		return c.gone
	}
	c.waiters = append(c.waiters, signal)
	c.mu.Unlock()
	select {
	case <-signal:
		c.mu.Lock()
		return nil
	case <-timeout:
	case <-ctx.Done():
		err = ctx.Err()
	}
	c.mu.Lock()
	if i := slices.Index(c.waiters, signal); i >= 0 {
		c.waiters = slices.Delete(c.waiters, i, i+1)
	} else {
		<-signal // it came at the same moment
	}
	return err
}

func (c *Conn) wakeWaiters() {
	for _, signal := range c.waiters {
		signal <- struct{}{}
	}
	c.waiters = c.waiters[:0]
}
