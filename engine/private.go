package engine

import (
	"github.com/gannetmq/gannet/codec"
	"github.com/gannetmq/gannet/engine/internal/route"
	"github.com/gannetmq/gannet/queue"
)

// viaPrivate stands for the way of messages to private addresses.
var viaPrivate = new(link)

// findPrivate returns the subscription that a checked message to a private address goes to, or
// the reason to refuse it. A reply that nobody waits for has neither.
func (c *conn) findPrivate(e *codec.Envelope) (*subscription, error) {
	key, request, ok := codec.ParsePrivate(e.Address.Subject())
	if !ok {
		return nil, codec.Errorf(codec.CodeInvalidSubject, "%q starts like a private address, and is none", e.Address)
	}
	s := c.loop.holderOf(c.namespace, key, request, e.Address, e.Original)
	switch {
	case request != 0 && len(c.grant.Read.Allow)+len(c.grant.Write.Allow) == 0:
		return nil, c.deny("write", e.Address)
	case request != 0:
		return s, nil
	case s == nil:
		return nil, codec.Errorf(codec.CodeNoListener, "no subscription has this private address")
	case c.grant.Writes.Reach(codec.Address(s.pattern)) == codec.Nothing:
		return nil, c.deny("write", e.Address)
	case codec.IsPrivate(e.Reply) && c.grant.Reads.DeniesAll(codec.Address(s.pattern)):
		return nil, c.deny("read the replies on", e.Address)
	}
	return s, nil
}

// holderOf returns the subscription that has a private address, if it may read the message. The request is 0 unless that is a reply.
func (l *loop) holderOf(namespace *route.Namespace[*subscription], key codec.PrivateKey, request uint64, address, original codec.Address) *subscription {
	if m := l.routes.Private(namespace, key); m != nil && m.Subscription.takesReplies() == (request != 0) && m.Subscription.mayRead(address, original) {
		return m.Subscription
	}
	return nil
}

// isYounger says which of two subscriptions with one private address has it: that of the client's newer connection.
func isYounger(s, other *subscription) bool {
	if s.conn.outlet != nil || other.conn.outlet != nil { // the IDs of two nodes say nothing
		return s.conn.welcomedAt >= other.conn.welcomedAt
	}
	return int32(s.conn.id-other.conn.id) >= 0
}

// asker is what a connection has once it makes requests.
type asker struct {
	// subscription has no pattern, and the key of the replies.
	subscription
	// open has, in its slot, the number of each request that has had no reply.
	open      []uint64
	allowance queue.Allowance
}

func (s *subscription) takesReplies() bool { return s.pattern == "" }

// openRequest returns the number of a request, or 0 if the reply subject is not the connection's own.
func (c *conn) openRequest(replyTo []byte) uint64 {
	key, request, _ := codec.ParsePrivate(replyTo)
	if request == 0 || c.instance == (codec.Instance{}) {
		return 0
	}
	a := c.keep().asker
	if a == nil {
		a = &asker{subscription: subscription{conn: c}}
		a.member, c.custody.asker = route.Member[*subscription]{Subscription: &a.subscription, Key: c.instance.ReplyKey()}, a
		c.loop.unlockRoutes()
		c.loop.routes.Add(c.namespace, nil, &a.member)
		a.routed = true
		a.announce()
	}
	if key != a.member.Key {
		return 0
	}
	slot := int(request % codec.MaxRequests)
	if slot >= len(a.open) {
		a.open = append(a.open, make([]uint64, slot+1-len(a.open))...)
	}
	a.open[slot] = request
	return request
}

// closeRequest reports whether a request was open.
func (a *asker) closeRequest(request uint64) bool {
	slot := int(request % codec.MaxRequests)
	if slot >= len(a.open) || a.open[slot] != request {
		return false
	}
	a.open[slot] = 0
	return true
}

// checkRequest returns why a checked request would get no reply. Start is its body, at least up to the payload.
func (c *conn) checkRequest(e *codec.Envelope, start []byte) error {
	if c.grant.Reads.HasDenials() {
		one := *e
		for range one.EachAddress(start[:e.AlsoBytes]) {
			if c.grant.Reads.Denies(one.Address) {
				return c.deny("read the replies on", one.Address)
			}
		}
		if replyTo := append(append(c.loop.notify[:0], byte(len(e.Reply))), e.Reply...); c.grant.Reads.Denies(replyTo) {
			return c.deny("read", replyTo)
		}
	}
	if e.Class.Persistent() || e.Address.IsPrivate() {
		return nil
	}
	one := *e
	for range one.EachAddress(start[:e.AlsoBytes]) {
		if c.hasListener(&one) {
			return nil
		}
	}
	return codec.Errorf(codec.CodeNoListener, "%s has no subscription", e.Address)
}

func (c *conn) hasListener(e *codec.Envelope) bool {
	l := c.loop
	if l.isHeard(c.namespace, e, true) {
		return true
	}
	found, _ := l.routes.Lookup(c.namespace, e.Address) // checked on arrival
	buckets := l.pushBuckets(found.Buckets)
	defer l.popBuckets(buckets)
	for _, b := range buckets {
		if b.Link != nil && len(e.Original) == 0 && l.leadsToListener(b.Link, e) {
			return true
		}
	}
	return false
}
