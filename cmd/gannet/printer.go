package main

import (
	"cmp"
	"context"
	"errors"
	"io"
	"math"
	"sync"
	"time"

	"github.com/gannetmq/gannet/client"
)

// How much gathers before it is written. The size creeps up while writes are
// quick and falls back when one is slow: the broker can reorder or drop only what
// it still has, and takes a subscriber that is stuck in one long write for stalled.
const (
	smallestBatchBytes = 512
	largestBatchBytes  = 64 << 10
	slowWrite          = 5 * time.Millisecond
)

// printer takes messages from a handler to an output. It writes when it has
// gathered enough, and whenever the connection has no further message ready. A
// slow output blocks the handler, and so holds back credit.
type printer struct {
	output  io.Writer
	format  format
	limit   int
	timeout time.Duration
	// silence fires after a timeout without a message.
	silence *time.Timer

	// stop ends the printing, with a failure or nil.
	stop    context.CancelCauseFunc
	stopped context.Context

	// batch is held from the first message of a batch until it has been written.
	batch      sync.Mutex
	inBatch    bool
	pending    []byte
	batchBytes int
	printed    int
	failure    error
}

// newPrinter returns a printer that stops after limit messages. Time spent
// writing is not silence, and with a timeout of 0 nothing is.
func newPrinter(output io.Writer, format format, limit int, timeout time.Duration) *printer {
	p := &printer{output: output, format: format, limit: limit, timeout: cmp.Or(timeout, math.MaxInt64), batchBytes: smallestBatchBytes}
	p.stopped, p.stop = context.WithCancelCause(context.Background())
	p.silence = time.NewTimer(math.MaxInt64)
	return p
}

// print is the handler. Once the printer has stopped, it discards.
func (p *printer) print(m *client.Message) error {
	if !p.inBatch {
		p.batch.Lock()
		p.inBatch = true
		p.silence.Stop()
	}
	if p.stopped.Err() != nil {
		p.endBatch()
		return nil
	}
	p.pending = p.format(p.pending, m)
	if p.printed++; p.printed == p.limit {
		p.stop(nil)
	}
	if len(p.pending) >= p.batchBytes {
		p.endBatch()
	}
	return nil
}

// endBatch is the connection's OnIdle.
func (p *printer) endBatch() {
	if !p.inBatch {
		return
	}
	if len(p.pending) > 0 {
		p.write()
	}
	p.pending, p.inBatch = p.pending[:0], false
	p.silence.Reset(p.timeout)
	p.batch.Unlock()
}

func (p *printer) write() {
	began := time.Now()
	if _, p.failure = p.output.Write(p.pending); p.failure != nil {
		p.stop(nil)
	}
	if time.Since(began) >= slowWrite {
		p.batchBytes = max(p.batchBytes/4, smallestBatchBytes)
	} else if len(p.pending) >= p.batchBytes {
		p.batchBytes = min(p.batchBytes+p.batchBytes/16, largestBatchBytes)
	}
}

// wait returns once the printer has stopped and written what it had.
func (p *printer) wait() (printed int, err error) {
	p.batch.Lock()
	p.silence.Reset(p.timeout)
	p.batch.Unlock()

	<-p.stopped.Done()
	p.batch.Lock()
	defer p.batch.Unlock()
	if cause := context.Cause(p.stopped); !errors.Is(cause, context.Canceled) {
		return p.printed, cause
	}
	return p.printed, p.failure
}
