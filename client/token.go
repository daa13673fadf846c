package client

import (
	"github.com/gannetmq/gannet/codec"
	"github.com/gannetmq/gannet/queue"
)

// request is something that the broker answers by its token: one of the
// library's own questions, or a non-persistent message that is to be confirmed.
type request struct {
	Confirmation
	token uint32

	// link is where it was sent, or nil while its message is in the backlog.
	link *link
	// sentAt and sentBytes are the clock and the link's count of data at that moment.
	sentAt    queue.Time
	sentBytes uint64

	isMessage    bool
	subscription *Subscription // that it asks for
	ends         *Subscription // whose end it tells of
	then         func()        // for the dispatcher to call on success
	items        []codec.Item  // of the answer to an ADMIN frame
	chunks       []byte        // of that answer, which may fill its capacity
}

// newRequest returns a request under a free token.
func (c *Conn) newRequest() *request {
	for c.lastToken++; c.lastToken == 0 || c.requests[c.lastToken] != nil; {
		c.lastToken++
	}
	r := &request{Confirmation: Confirmation{conn: c}, token: c.lastToken}
	c.requests[r.token] = r
	return r
}

// confirmation is nil for a nil request.
func (r *request) confirmation() *Confirmation {
	if r == nil {
		return nil
	}
	return &r.Confirmation
}

// markSent notes that a request is going out on the present link.
func (c *Conn) markSent(r *request) *request {
	r.link, r.sentAt, r.sentBytes = c.link, c.now(), c.link.allowance.Sent
	return r
}

func (c *Conn) ping() *request {
	c.sendAcks()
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
		if !l.lossy || !r.isMessage { // which can overtake those that are lost
			l.answered = max(l.answered, r.sentBytes)
		}
		l.window.MeasureRoundTrip(c.now() - r.sentAt)
	}
	if delete(c.forsaken, r.ends); r.subscription != nil {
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
	r.conclude(err)
}
