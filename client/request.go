package client

import (
	"context"

	"github.com/gannetmq/gannet/codec"
	"github.com/gannetmq/gannet/queue"
)

// Confirmation is the broker's answer to a message, which may not have come yet.
// The library's own requests are answered through one too.
type Confirmation struct {
	token uint32
	done  chan struct{}
	err   error

	// link is where it was sent, or nil while its message is in the backlog.
	link *link
	// sentAt and sentBytes are the clock and the link's count of data at that moment.
	sentAt    queue.Time
	sentBytes uint64

	isMessage    bool
	subscription *Subscription // that it asks for
	then         func()        // for the dispatcher to call on success
}

// Done is closed when the outcome is known.
func (r *Confirmation) Done() <-chan struct{} { return r.done }

// Wait returns nil once the broker has accepted the message, or why it did not.
func (r *Confirmation) Wait(ctx context.Context) error {
	select {
	case <-r.done:
		return r.err
	case <-ctx.Done():
		return ctx.Err()
	}
}

// newRequest returns a Confirmation under a free token.
func (c *Conn) newRequest() *Confirmation {
	for c.lastToken++; c.lastToken == 0 || c.requests[c.lastToken] != nil; {
		c.lastToken++
	}
	r := &Confirmation{token: c.lastToken, done: make(chan struct{})}
	c.requests[r.token] = r
	return r
}

// markSent notes that a request is going out on the present link.
func (c *Conn) markSent(r *Confirmation) *Confirmation {
	r.link, r.sentAt, r.sentBytes = c.link, c.now(), c.link.allowance.Sent
	return r
}

func (c *Conn) ping() *Confirmation {
	r := c.markSent(c.newRequest())
	c.link.put(codec.Ping{Token: r.token}.Append(c.link.out))
	return r
}

// answered takes in the broker's OK or refusal.
func (c *Conn) answered(l *link, token uint32, refusal error) {
	r := c.requests[token]
	if r == nil {
		if refusal != nil {
			c.fail(refusal)
		}
		return
	}
	if r.link == l { // and not a split message that is refused before its end
		l.answered = max(l.answered, r.sentBytes)
		l.window.MeasureRoundTrip(c.now() - r.sentAt)
	}
	if r.subscription != nil {
		r.subscription.answered(refusal)
	}
	if r.then != nil && refusal == nil {
		c.post(event{call: r.then})
	}
	c.resolve(token, refusal)
}

func (c *Conn) resolve(token uint32, err error) {
	r := c.requests[token]
	if r == nil {
		return
	}
	delete(c.requests, token)
	if r.isMessage && err != nil {
		c.failures.add(err)
	}
	r.err = err
	close(r.done)
}
