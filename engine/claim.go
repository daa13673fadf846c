package engine

import (
	"slices"

	"github.com/gannetmq/gannet/codec"
)

// claim is what a publisher knows a message's answers by.
type claim struct {
	sequence codec.Sequence
	request  uint64
	// via is set for a link's copy, of which the publisher hears nothing.
	via        *link
	token      uint32
	persistent bool
	// partition is that of a persistent one.
	partition uint8
}

func (c *conn) claimOf(e *codec.Envelope) (m claim, err error) {
	if codec.IsPrivate(e.Reply) {
		m.request = c.openRequest(e.Reply)
	}
	if m.persistent = e.Class.Persistent(); m.persistent {
		m.partition = uint8(c.loop.broker.partitionOf(e.Address))
		m.sequence, err = c.takeSequence()
	} else {
		m.token = e.Token
	}
	return m, err
}

// conclude tells the publisher what became of a message, unless the store will, and passes on a fatal error.
func (c *conn) conclude(m claim, refusal error) error {
	l := c.loop
	c.refuseRequest(m, refusal)
	switch {
	case refusal == nil:
		if m.token != 0 {
			c.answer(m.token, nil)
		}
	case codec.Coded(refusal).Code.Fatal():
		return refusal
	case m.persistent && slices.Contains([]codec.Code{codec.CodeForbidden, codec.CodeBusy, codec.CodeUnfinished}, codec.Coded(refusal).Code):
		c.proposeDenied(m, refusal)
	case m.persistent:
		(*peer)(c).Refuse(codec.Refuse{Sequence: m.sequence.Next, Count: 1, Failure: codec.Coded(refusal)})
	case m.token != 0:
		l.stats.Refused++
		c.answer(m.token, refusal)
	case m.request != 0:
		l.stats.Refused++
	default:
		if l.stats.Refused++; c.refusedAt != l.now { // one says enough about a batch
			c.refusedAt = l.now
			c.answer(0, refusal)
		}
	}
	return nil
}

// refuseRequest ends the wait for a reply, if the message is a request and the refusal not nil.
func (c *conn) refuseRequest(m claim, refusal error) {
	if refusal != nil && m.request != 0 && c.custody.asker.closeRequest(m.request) {
		c.unanswered(m.request, refusal)
	}
}
