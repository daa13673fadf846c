package client

import (
	"fmt"
	"math/rand/v2"
	"time"
)

// The pause between attempts to reconnect doubles from the first to the longest.
const (
	firstPause   = 20 * time.Millisecond
	longestPause = time.Second
)

// stayConnected is the reader goroutine. It serves one link after another.
func (c *Conn) stayConnected(l *link) {
	for l != nil {
		c.detach(l, c.read(l))
		if c.settings.noReconnect {
			return // the dispatcher closes the Conn when it gets this far
		}
		l = c.redial()
	}
}

// redial returns the next link, or nil if the Conn is closed first.
func (c *Conn) redial() *link {
	for pause := firstPause; ; pause = min(2*pause, longestPause) {
		select {
		case <-c.life.Done():
			return nil
		case <-time.After(pause/2 + rand.N(pause)): // jitter keeps clients from coming all at once
		}
		if l, err := c.dialAny(c.life); err == nil {
			c.attach(l)
			c.mu.Lock()
			c.ping().then = c.settings.onReconnect
			c.mu.Unlock()
			return l
		}
		c.mu.Lock()
		c.backlog.sweep()
		c.waiters.wake()
		c.mu.Unlock()
	}
}

// attach makes l the Conn's link. Subscriptions are restored before the backlog
// is sent, so they get what the Conn itself published meanwhile.
func (c *Conn) attach(l *link) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.link = l
	l.pulse = time.AfterFunc(c.pulsePeriod(), func() { c.beat(l) })
	for _, s := range c.allSubscriptions() {
		s.sendSubscribe()
	}
	c.grant(l, c.now())
	c.sockets.Go(func() { c.write(l) })
	if err := c.Err(); err != nil {
		l.close(err)
	}
	c.waiters.wake()
}

// detach settles all that depended on a link that has ended.
func (c *Conn) detach(l *link, readErr error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	l.close(readErr)
	c.link = nil
	c.pacedWaiters.wake()
	if c.Err() != nil {
		return
	}
	lost := fmt.Errorf("%w: %s: %w", ErrDisconnected, l.address, l.broken)
	if l.unheard() {
		c.failures.add(fmt.Errorf("messages may not have arrived: %w", lost))
	}
	for token, request := range c.requests {
		if request.link == l {
			c.resolve(token, lost)
		}
	}
	c.requeueUnconfirmed()
	c.backlog.Rewind()
	c.acks.rewind()
	if c.settings.noReconnect {
		c.gone = lost
		c.giveUp(c.unconfirmed.span(), lost)
	}
	c.post(event{link: l, disconnected: lost, subscriptions: c.allSubscriptions()})
	c.waiters.wake()
}
