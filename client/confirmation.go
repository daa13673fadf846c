package client

import (
	"context"
	"fmt"
	"sync/atomic"
)

// Confirmation is the broker's answer to a message, which may not have come yet.
type Confirmation struct {
	conn *Conn
	// concluded publishes the outcome. Until then the Conn's mutex guards all else.
	concluded            atomic.Bool
	persistent           bool
	duplicate, transient bool
	id                   uint64
	err                  error

	// signal is the first waiter's, from a pool. Others share done.
	signal, done chan struct{}
}

func (r *Confirmation) conclude(err error) {
	r.err = err
	r.concluded.Store(true)
	if r.signal != nil {
		r.conn.roused.Add(1)
		r.signal <- struct{}{}
	}
	if r.done != nil {
		close(r.done)
	}
}

// Done is closed when the outcome is known.
func (r *Confirmation) Done() <-chan struct{} {
	r.conn.mu.Lock()
	defer r.conn.mu.Unlock()
	if r.done == nil {
		if r.done = make(chan struct{}); r.concluded.Load() {
			close(r.done)
		}
	}
	return r.done
}

// Wait returns nil once the broker has accepted the message, or why it did not.
// For a persistent message nil means that it is stored, now or as a Duplicate; an
// error that matches ErrUnknownOutcome, that it may be; any other, that it is not.
// The library goes on resending a persistent message after ctx has ended.
func (r *Confirmation) Wait(ctx context.Context) error {
	if !r.concluded.Load() {
		r.await(ctx)
	}
	switch {
	case r.concluded.Load():
		return r.err
	case r.persistent:
		return fmt.Errorf("%w: the broker has not answered yet: %w", ErrUnknownOutcome, ctx.Err())
	}
	return ctx.Err()
}

func (r *Confirmation) await(ctx context.Context) {
	mu := &r.conn.mu
	mu.Lock()
	if r.signal != nil || r.concluded.Load() {
		mu.Unlock()
		select {
		case <-r.Done():
		case <-ctx.Done():
		}
		return
	}
	w := waiters.Get().(*waiter)
	defer waiters.Put(w)
	r.signal = w.signal
	mu.Unlock()
	select {
	case <-w.signal:
		r.conn.roused.Add(-1)
	case <-ctx.Done():
		mu.Lock()
		defer mu.Unlock()
		if r.signal = nil; r.concluded.Load() {
			<-w.signal // it came at the same moment
			r.conn.roused.Add(-1)
		}
	}
}

// ID returns the ID of a persistent message that is stored, and else 0.
func (r *Confirmation) ID() uint64 {
	if !r.concluded.Load() {
		return 0
	}
	return r.id
}

// Duplicate reports whether the message was discarded, because one with its Key is
// stored. ID is then that one's.
func (r *Confirmation) Duplicate() bool { return r.concluded.Load() && r.duplicate }

// Transient reports whether the broker stored the message in memory only.
func (r *Confirmation) Transient() bool { return r.concluded.Load() && r.transient }
