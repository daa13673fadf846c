package engine

import "github.com/gannetmq/gannet/codec"

// informBytes is how much of new rules a loop sends in one turn.
const informBytes = 256 << 10

// reviewConnections puts a change to the accounts in force for them. The one that has
// asked for it, if any, is left for after its answer, which it might not get otherwise.
func (b *Broker) reviewConnections(requester *conn) {
	b.onEachLoop(func(l *loop) {
		l.collect()
		l.openLetters()
		for c := range l.conns {
			if c != requester && c.reviewAccess() {
				c.uninformed, l.uninformed = true, append(l.uninformed, c)
			}
		}
	})
	for more := true; more; {
		more = false
		b.onEachLoop(func(l *loop) { more = l.inform() || more })
	}
}

// inform sends some connections their write rules, and reports whether others are left.
func (l *loop) inform() bool {
	for bytes := 0; bytes < informBytes && len(l.uninformed) > 0; l.uninformed = l.uninformed[1:] {
		c := l.uninformed[0]
		if l.uninformed[0] = nil; c.state == open && c.uninformed {
			c.sendRules()
			bytes += len(c.grant.Writes.Frames())
		}
	}
	return len(l.uninformed) > 0
}

// reviewAccess puts the user's newest grant in force, and reports whether the client must be sent its rules.
func (c *conn) reviewAccess() bool {
	if c.state != open || c.session.Grant() == c.grant {
		return false
	}
	old, grant := c.grant, c.session.Grant()
	if err := c.checkLogin(old, grant, c.namespace.Name()); err != nil {
		c.fail(err)
		return false
	}
	if c.grant = grant; grant.Reads != old.Reads {
		for _, s := range c.subscriptions {
			s.reviewAccess()
		}
	}
	if grant.Writes != old.Writes {
		c.sendOrdered()
	}
	return grant.Writes != old.Writes && c.mqtt == nil
}

// reviewAccess ends a subscription that may read nothing. MQTT has no way to say so, and there it stays silent.
func (s *subscription) reviewAccess() {
	c, pattern := s.conn, codec.Address(s.pattern)
	reach := c.grant.Reads.Reach(pattern)
	if s.routed {
		s.countOrdered()
	}
	if s.setScreen(reach); reach == codec.Nothing && !s.ended && c.mqtt == nil {
		s.endFor(c.deny("read", pattern))
	}
}

// endFor tells the client why the subscription gets no more. It can still acknowledge what it has had.
func (s *subscription) endFor(cause error) {
	c, failure := s.conn, codec.Coded(cause)
	c.report()
	c.put(codec.Ended{Subscription: s.id, Failure: failure}.Append(c.reserve(controlBytes + len(failure.Cause))))
	s.end()
	if con := s.consumerIfAny(); con != nil {
		con.Pause()
	}
}

func (c *conn) sendRules() {
	c.uninformed = false
	c.putFrames(c.grant.Writes.Frames())
}
