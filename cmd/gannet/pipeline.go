package main

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"sync"

	"github.com/gannetmq/gannet/client"
	"github.com/gannetmq/gannet/codec"
)

// maxKeyBytes leaves room for a line's number.
const maxKeyBytes = codec.MaxNameBytes - len("#9223372036854775807")

var errInterrupted = errors.New("interrupted")

// pipeline keeps many persistent messages on their way: one goroutine publishes,
// and another takes their confirmations in the same order.
type pipeline struct {
	conn    *client.Conn
	subject string
	options []client.PublishOption
	key     string

	// waiting ends when the confirmations are given up, and publishing with it or
	// before: at the end of the input, a signal or a refusal. The cause of the
	// first stop counts, and is nil for the end of the input.
	waiting, publishing context.Context
	stop                context.CancelCauseFunc

	// mu is held during a publish, so that none slips in after sent is closed.
	mu        sync.Mutex
	published int
	sent      chan *client.Confirmation
}

func newPipeline(waiting context.Context, conn *client.Conn, subject string, options []client.PublishOption, key string) *pipeline {
	p := &pipeline{conn: conn, subject: subject, options: options, key: key, waiting: waiting, sent: make(chan *client.Confirmation, codec.MaxUnconfirmed)}
	if key != "" {
		p.options = append(p.options, client.Key(key))
	}
	p.publishing, p.stop = context.WithCancelCause(waiting)
	context.AfterFunc(p.publishing, func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		close(p.sent)
	})
	return p
}

func (p *pipeline) publish(payload []byte) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.published++; p.key != "" && p.published > 1 {
		p.options[len(p.options)-1] = client.Key(p.key + "#" + strconv.Itoa(p.published))
	}
	confirmation, err := p.conn.PublishAsync(p.publishing, p.subject, payload, p.options...)
	if err == nil {
		p.sent <- confirmation
	}
	return err
}

// confirm passes on the outcome of each message that was published, and returns
// why there were no more, or nil if the input had ended.
func (p *pipeline) confirm(outcome func(*client.Confirmation, error)) error {
	for confirmation := range p.sent {
		err := confirmation.Wait(p.waiting)
		if err != nil {
			p.stop(err)
			if errors.Is(err, context.Canceled) {
				err = fmt.Errorf("%w: %w", client.ErrUnknownOutcome, context.Cause(p.waiting))
			}
		}
		outcome(confirmation, err)
	}
	if cause := context.Cause(p.publishing); !errors.Is(cause, context.Canceled) {
		return cause
	}
	return nil
}
