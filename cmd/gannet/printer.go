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

// printer takes messages from a handler to an output, and acknowledges each once
// it is written. It writes when it has gathered enough, and whenever the
// connection has no further message ready. A slow output blocks the handler, and
// so holds back credit.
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
	unwritten  batchReceipts
	batchBytes int
	printed    int
	// acknowledged says that the broker has to hear of something that was written.
	acknowledged bool
	failure      error
	// leave ends the subscription. It is called between batches only, and before the
	// handler returns from its last message: the broker then takes the rest back
	// as unseen, and nothing that was written is among it.
	leave func()
}

// newPrinter returns a printer that stops after limit messages. Time spent
// writing is not silence, and with a timeout of 0 nothing is. It holds up its
// first message until begin.
func newPrinter(output io.Writer, format format, limit int, timeout time.Duration) *printer {
	p := &printer{output: output, format: format, limit: limit, timeout: cmp.Or(timeout, math.MaxInt64), batchBytes: smallestBatchBytes}
	p.stopped, p.stop = context.WithCancelCause(context.Background())
	p.batch.Lock()
	return p
}

func (p *printer) begin(leave func()) {
	p.leave, p.silence = sync.OnceFunc(leave), time.NewTimer(p.timeout)
	p.batch.Unlock()
}

// print is the handler. A message that was on its way to it when the printer
// stopped is still written, if the limit and the output allow.
func (p *printer) print(m *client.Message, receipt client.Receipt) {
	if !p.inBatch {
		p.batch.Lock()
		p.inBatch = true
		p.silence.Stop()
	}
	if p.exhausted() {
		receipt.Release()
	} else if !p.unwritten.holds(m) {
		p.pending = p.format(p.pending, m)
		p.printed++
		if receipt != (client.Receipt{}) {
			p.unwritten.add(m, receipt, len(p.pending))
		}
	}
	if len(p.pending) >= p.batchBytes || p.exhausted() || p.stopped.Err() != nil {
		p.endBatch()
	}
}

func (p *printer) exhausted() bool { return p.printed == p.limit || p.failure != nil }

// endBatch is the connection's OnIdle.
func (p *printer) endBatch() {
	if !p.inBatch {
		return
	}
	written := p.write()
	for _, u := range p.unwritten.list {
		if u.end <= written {
			_ = u.receipt.Ack() // one that does not get through has its message come again
			p.acknowledged = true
		} else {
			u.receipt.Release() // the output has failed, not the message
		}
	}
	if p.exhausted() {
		p.stop(nil)
	}
	if p.stopped.Err() != nil {
		p.leave()
	}
	p.pending, p.unwritten, p.inBatch = p.pending[:0], batchReceipts{list: p.unwritten.list[:0]}, false
	p.silence.Reset(p.timeout)
	p.batch.Unlock()
}

func (p *printer) write() (written int) {
	if len(p.pending) == 0 {
		return 0
	}
	began := time.Now()
	written, p.failure = p.output.Write(p.pending)
	if time.Since(began) >= slowWrite {
		p.batchBytes = max(p.batchBytes/4, smallestBatchBytes)
	} else if len(p.pending) >= p.batchBytes {
		p.batchBytes = min(p.batchBytes+p.batchBytes/16, largestBatchBytes)
	}
	return written
}

// end stops the printer, and returns once it has written its batch and left.
func (p *printer) end() {
	p.stop(nil)
	p.batch.Lock()
	defer p.batch.Unlock()
	p.leave()
}

// printout is what a printer has done.
type printout struct {
	printed      int
	acknowledged bool
	err          error
}

// result is for a printer that has stopped.
func (p *printer) result() printout {
	p.batch.Lock()
	defer p.batch.Unlock()
	if cause := context.Cause(p.stopped); !errors.Is(cause, context.Canceled) {
		return printout{p.printed, p.acknowledged, cause}
	}
	return printout{p.printed, p.acknowledged, p.failure}
}
