package rawmqtt

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"sync/atomic"

	"github.com/gannetmq/gannet/bench"
)

// A stream does not interleave the writes of two goroutines.
type stream = io.ReadWriteCloser

// A Conn either publishes or subscribes.
type Conn struct {
	driver Driver
	stream stream
	events bench.Events
	ctx    context.Context
	end    context.CancelCauseFunc

	handler  atomic.Pointer[func(payload []byte)]
	accepted chan struct{} // gets one for a CONNACK or SUBACK

	// These are the publishing goroutine's.
	batch []byte
	sent  uint64 // above QoS 0

	// The reading goroutine counts what the broker has finished with, and then signals.
	finished atomic.Uint64
	progress chan struct{}

	// These are the reading goroutine's.
	properties []byte // that each message must have
	answers    []byte
}

func newConn(ctx context.Context, d Driver, s stream, events bench.Events) *Conn {
	c := &Conn{
		driver: d, stream: s, events: events, properties: encodeProperties(d.Properties),
		accepted: make(chan struct{}, 1), progress: make(chan struct{}, 1),
	}
	c.ctx, c.end = context.WithCancelCause(ctx)
	return c
}

// Subscribe implements [bench.Conn]. To unsubscribe is to close.
func (c *Conn) Subscribe(pattern string, handler func([]byte)) (func() error, error) {
	if !c.handler.CompareAndSwap(nil, &handler) {
		return nil, errors.New("the connection has a subscription already")
	}
	filters := []string{Topic(pattern)}
	if c.driver.LossReports {
		filters = append(filters, lossTopic)
	}
	for _, filter := range filters {
		if err := c.ask(c.driver.subscribePacket(filter)); err != nil {
			return nil, fmt.Errorf("%s: %w", filter, err)
		}
	}
	return c.Close, nil
}

// Close implements [bench.Conn].
func (c *Conn) Close() error {
	c.end(net.ErrClosed)
	return c.stream.Close()
}

// ask returns once the broker has accepted a CONNECT or a SUBSCRIBE.
func (c *Conn) ask(packet []byte) error {
	if _, err := c.stream.Write(packet); err != nil {
		return err
	}
	return c.await(c.accepted)
}

func (c *Conn) await(signalled <-chan struct{}) error {
	select {
	case <-signalled:
		return nil
	case <-c.ctx.Done():
		return context.Cause(c.ctx)
	}
}

func signal(to chan<- struct{}) {
	select {
	case to <- struct{}{}:
	default:
	}
}
