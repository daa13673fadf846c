package main

import (
	"context"
	"crypto/rand"
	"encoding/binary"
	"fmt"
	"sync/atomic"

	"github.com/gannetmq/gannet/bench"
)

// backlogSize is the size of a backlog's payloads. Each starts with its number.
const backlogSize = 128

func newBacklogPayload() []byte {
	payload := make([]byte, backlogSize)
	_, _ = rand.Read(payload) // never fails
	return payload
}

func putNumber(payload []byte, n int) { binary.LittleEndian.PutUint64(payload, uint64(n)) }

// A ledger checks that the messages numbered 0, stride, 2×stride and so on each
// arrive once. Its receive may be called from many goroutines.
type ledger struct {
	count, stride uint64
	ordered       bool
	fail          func(error)

	seen    []atomic.Uint64 // a bit for each message
	arrived atomic.Uint64
	full    chan struct{}
}

func newLedger(count, stride int, ordered bool, fail func(error)) *ledger {
	return &ledger{
		count: uint64(count), stride: uint64(stride), ordered: ordered, fail: fail,
		seen: make([]atomic.Uint64, count/64+1), full: make(chan struct{}),
	}
}

func (l *ledger) receive(payload []byte) {
	if len(payload) != backlogSize {
		l.fail(fmt.Errorf("%w: it has %d bytes", bench.ErrDamaged, len(payload)))
		return
	}
	n := binary.LittleEndian.Uint64(payload)
	place := n / l.stride
	var fault error
	switch bit := uint64(1) << (place % 64); {
	case place >= l.count || n%l.stride != 0:
		fault = bench.ErrDamaged
	case l.seen[place/64].Or(bit)&bit != 0:
		fault = bench.ErrRepeated
	case l.ordered && place != l.arrived.Load():
		fault = bench.ErrReordered
	case l.arrived.Add(1) == l.count:
		close(l.full)
	}
	if fault != nil {
		l.fail(fmt.Errorf("%w: number %d", fault, n))
	}
}

// await returns once all have arrived.
func (l *ledger) await(ctx context.Context) error {
	select {
	case <-l.full:
		return nil
	case <-ctx.Done():
		return fmt.Errorf("%d of %d messages arrived: %w", l.arrived.Load(), l.count, context.Cause(ctx))
	}
}
