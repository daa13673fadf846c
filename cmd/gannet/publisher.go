package main

import (
	"context"
	"errors"

	"github.com/gannetmq/gannet/client"
)

// publisher publishes payloads to one target, all with the same options.
type publisher struct {
	conn    *client.Conn
	target  target
	options []client.PublishOption
	// expired is set if a message's TTL ended in the client's buffer. That is no
	// reason to hold back fresher ones, so it is reported at the end.
	expired error
	// lost counts what UDP has dropped, which is reported likewise.
	lost uint64
}

// publish waits for room even in fire-and-forget mode: its input can wait.
func (p *publisher) publish(payload []byte) (err error) {
	for {
		if p.target.isChannel {
			err = p.conn.PublishChannel(context.Background(), p.target.channel, payload, p.options...)
		} else {
			err = p.conn.Publish(context.Background(), p.target.subject, payload, p.options...)
		}
		if err == nil || !errors.Is(err, client.ErrBufferFull) {
			return err
		}
		if err := p.flush(); err != nil {
			return err
		}
	}
}

func (p *publisher) flush() error {
	err := p.conn.Flush(context.Background())
	if errors.Is(err, client.ErrExpired) {
		p.expired = err
		return nil
	}
	if lost, ok := errors.AsType[client.LostError](err); ok {
		p.lost += lost.Count
		return nil
	}
	return err
}

// shortfall returns an error if some of what was published has not reached the broker.
func (p *publisher) shortfall() error {
	if p.lost == 0 {
		return p.expired
	}
	return errors.Join(p.expired, client.LostError{Count: p.lost})
}
