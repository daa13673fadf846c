package client

import (
	"context"

	"github.com/gannetmq/gannet/codec"
)

// admit waits until a message may be buffered: it is not paced, and there is room.
//
// Publishers that wait for room line up at a turnstile for their class, so that
// each write wakes only the first of them.
func (c *Conn) admit(ctx context.Context, d *draft) (err error) {
	if c.gone == nil {
		err = c.checkRules(d)
	}
	var turnstile chan struct{}
	leave := func() {
		if turnstile != nil {
			<-turnstile
			turnstile = nil
		}
	}
	defer leave()
	for err == nil {
		switch d.need = c.backlog.needOf(d); {
		case c.gone != nil:
			return c.gone
		case c.link != nil && c.link.refusing && c.settings.noReconnect:
			return codec.Errorf(codec.CodeShuttingDown, "%s takes no more messages", c.link.server.Address)
		case c.paced(d):
			leave() // those behind it may be for other subjects
			err = c.waitIn(ctx, &c.pacedWaiters)
		case c.backlog.hasRoom(d):
			return nil
		case d.Class.Mode() == codec.FireAndForget:
			return ErrBufferFull
		case turnstile == nil:
			turnstile, err = c.enterTurnstile(ctx, d.Class)
		default:
			err = c.wait(ctx)
		}
	}
	return err
}

func (c *Conn) paced(d *draft) bool {
	return c.link != nil && d.anyAddress(func(a codec.Address) bool { return c.link.pace.Holds(d.Class, a) })
}

// setPace takes in what the broker holds back from now on.
func (c *Conn) setPace(l *link, pace codec.Pace) {
	l.pace = codec.Pace{Priority: pace.Priority, Patterns: append(l.pace.Patterns[:0], pace.Patterns...)}
	c.pacedWaiters.wake()
}

// enterTurnstile returns a turnstile that the caller leaves by receiving from it.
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
