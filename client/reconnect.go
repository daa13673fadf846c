package client

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/gannetmq/gannet/codec"
	"github.com/gannetmq/gannet/internal/dial"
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
	var reported codec.Code
	for pause := firstPause; dial.Pause(c.life, pause); pause = min(2*pause, longestPause) {
		l, err := c.dialAny(c.life)
		if err == nil {
			c.attach(l)
			c.mu.Lock()
			c.ping().then = c.settings.onReconnect
			c.mu.Unlock()
			return l
		}
		if failures, _ := errors.AsType[dialFailures](err); !slices.ContainsFunc(failures, mayPass) {
			c.shut(err)
			return nil
		}
		c.mu.Lock()
		c.backlog.sweep()
		c.waiters.wake()
		if refusal, ok := errors.AsType[*codec.Error](err); ok && refusal.Code != reported && refusal.Code != ErrShutDown {
			reported = refusal.Code
			c.report(err)
		}
		c.mu.Unlock()
	}
	return nil
}

// mayPass reports whether a server that has failed so may take the same login later.
func mayPass(failure error) bool { return !errors.Is(failure, ErrLogin) }

// attach makes l the Conn's link. Subscriptions are restored before the backlog
// is sent, so they get what the Conn itself published meanwhile.
func (c *Conn) attach(l *link) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.link, l.aloneAt = l, c.now()+codec.KeepalivesMissed*c.settings.keepalive+time.Second
	c.maxPayloadBytes.Store(int64(l.maxPayloadBytes))
	c.setRules(l.user, l.firstRules)
	c.backlog.setOrdered(codec.Ordered{})
	c.noteNodes(l, l.nodes)
	l.pulse = time.AfterFunc(c.pulsePeriod(), func() { c.beat(l) })
	for _, s := range c.allSubscriptions() {
		s.sendSubscribe()
	}
	c.removeForsaken() // only now, as it sends the verdicts so far
	c.grant(l, c.now())
	if l.window.RoundTrip() == 0 {
		c.ping()
	}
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
	if errors.Is(readErr, io.EOF) {
		readErr = fmt.Errorf("the broker has closed it, or is gone (%w)", readErr)
	}
	l.close(readErr)
	c.link = nil
	c.servers.lose(l)
	c.pacedWaiters.wake()
	if c.Err() != nil {
		return
	}
	lost := fmt.Errorf("%w: %s: %w", ErrDisconnected, l.server.Address, l.broken)
	if l.unheard() {
		c.failures.add(fmt.Errorf("messages may not have arrived: %w", lost))
	}
	for token, request := range c.requests {
		if request.link == l {
			c.resolve(token, lost)
		}
	}
	c.failInquiries(lost)
	c.unconfirmed.doubtfulTo = c.unconfirmed.sentTo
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
