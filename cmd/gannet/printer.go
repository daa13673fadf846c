package main

import (
	"io"
	"sync"
	"time"

	"github.com/gannetmq/gannet/client"
)

// heldBytes is how much may wait for a slow output before the handler waits too.
// It is small because the broker can reorder or drop only what it still has.
const heldBytes = 64 << 10

// printer takes messages from a handler to an output. It writes at once when it
// is idle, and what arrives during one write goes out together in the next, so
// a message costs its handler one lock and a copy.
type printer struct {
	output io.Writer
	format format
	limit  int
	// wake gets a value when idle is cleared.
	wake chan struct{}

	mu           sync.Mutex
	room         sync.Cond
	pending      []byte
	writingBytes int
	taken        int
	idle         bool
	stopped      bool
	failure      error
}

func newPrinter(output io.Writer, format format, limit int) *printer {
	p := &printer{output: output, format: format, limit: limit, wake: make(chan struct{}, 1)}
	p.room.L = &p.mu
	return p
}

// print is the handler. Once the printer has stopped, it discards.
func (p *printer) print(m *client.Message) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	for len(p.pending)+p.writingBytes >= heldBytes && !p.stopped {
		p.room.Wait()
	}
	if !p.stopped {
		p.pending = p.format(p.pending, m)
		p.taken++
		p.stopped = p.taken == p.limit
		p.wakeIfIdle()
	}
	return nil
}

// stop makes run write what it has and return the first failure given, if any.
func (p *printer) stop(failure error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.stopped = true
	if p.failure == nil {
		p.failure = failure
	}
	p.room.Signal()
	p.wakeIfIdle()
}

func (p *printer) wakeIfIdle() {
	if p.idle {
		p.idle = false
		p.wake <- struct{}{}
	}
}

// count returns how many messages the printer has taken.
func (p *printer) count() int {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.taken
}

// run writes until the limit, a call of stop, or a silence of timeout, if that
// is not 0. Only idle time is silence, so a blocked output never times out.
func (p *printer) run(timeout time.Duration) error {
	var batch []byte
	for {
		p.mu.Lock()
		batch, p.pending = p.pending, batch[:0]
		p.writingBytes = len(batch)
		stopped, failure := p.stopped, p.failure
		p.idle = len(batch) == 0 && !stopped
		p.room.Signal()
		p.mu.Unlock()

		switch {
		case len(batch) > 0:
			if _, err := p.output.Write(batch); err != nil {
				p.stop(err)
				return err
			}
		case stopped:
			return failure
		default:
			p.awaitMessage(timeout)
		}
	}
}

func (p *printer) awaitMessage(timeout time.Duration) {
	if timeout > 0 {
		defer time.AfterFunc(timeout, func() { p.stop(nil) }).Stop()
	}
	<-p.wake
}
