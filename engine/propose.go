package engine

import (
	"cmp"

	"github.com/gannetmq/gannet/codec"
	"github.com/gannetmq/gannet/engine/internal/partition"
	"github.com/gannetmq/gannet/engine/internal/route"
	"github.com/gannetmq/gannet/engine/internal/store"
	"github.com/gannetmq/gannet/queue"
)

var errDeadPrefix = codec.Errorf(codec.CodeInvalidSubject, "subjects that start with %q are those of dead letters, and take no persistent messages", codec.DeadPrefix)

func (c *conn) setSequence(frame codec.Frame) error {
	sequence, err := codec.ParseSequence(frame)
	lane, _ := codec.Lane(sequence.Next)
	if err == nil && (sequence.Floor > sequence.Next || sequence.Floor < codec.InLane(lane, 0) || lane > codec.MaxPriority) {
		return codec.Errorf(codec.CodeProtocol, "the sequence number %d is below its floor, in another lane, or has its top bit set", sequence.Next)
	}
	c.keep().sequence = sequence
	return err
}

// runsAhead reports whether a sequence may not be used for so many messages. The numbers of a link have gaps.
func runsAhead(s codec.Sequence, count int) bool {
	last := s.Next + uint64(count) - 1
	if lane, _ := codec.Lane(s.Floor); lane > 0 {
		return last >= codec.InLane(lane+1, 0)
	}
	return last-s.Floor > codec.MaxUnconfirmed
}

// takeSequence uses up a sequence number.
func (c *conn) takeSequence() (codec.Sequence, error) {
	sequence := c.keep().sequence
	if runsAhead(sequence, 1) {
		return sequence, codec.Errorf(codec.CodeProtocol, "the sequence number %d is more than %d above its floor", sequence.Next, codec.MaxUnconfirmed)
	}
	c.custody.sequence.Next++
	return sequence, nil
}

// describe returns the proposal of a checked message, without its bytes, and finds its crossings, or
// returns the reason to refuse it. Start is its body, at least up to the payload. Its topic may be nil.
func (c *conn) describe(e *codec.Envelope, sequence codec.Sequence, start []byte, topic *codec.Topic, mayCross bool) (partition.Proposal, error) {
	l, p := c.loop, partition.Proposal{Sequence: sequence, Count: 1, Subjects: 1, Keyed: len(e.Key) > 0, Clears: e.ClearsValue()}
	if p.Partition = l.broker.partitionOf(e.Address); sequence.Next < firstAdopted {
		p.Instance = c.instance
	}
	if topic != nil {
		p.TTL = topic.TTL
	}
	also, reserved := start[:e.AlsoBytes], codec.IsDead(e.Notify) || codec.IsDead(e.Address.Subject())
	for address := range codec.Addresses(also) {
		p.Subjects, reserved = p.Subjects+1, reserved || codec.IsDead(address.Subject())
	}
	if reserved {
		return p, errDeadPrefix
	}
	if l.crossings = l.crossings[:0]; mayCross && len(e.Original) == 0 {
		if err := c.findCrossings(e, also); err != nil {
			return p, err
		}
	}
	if len(also) > 0 {
		c.describeSubjects(&p, *e, also)
	} else if mindsHearing(e) {
		p.Heard = l.isHeard(c.namespace, e, false)
	}
	c.custody.proposed = true
	return p, nil
}

// describeSubjects has a message stored on each of its several subjects as that one's topic says.
func (c *conn) describeSubjects(p *partition.Proposal, e codec.Envelope, also []byte) {
	l, alike := c.loop, true
	list := l.terms[:0]
	for range e.EachAddress(also) {
		topic := c.topicOf(e.Address)
		held := e.Hold || topic.Hold
		heard := (held || mindsHearing(&e)) && l.isHeard(c.namespace, &e, false)
		list = list.Append(store.Terms{TTL: topic.TTL, Waits: held && !heard})
		p.Heard, alike = p.Heard || heard, alike && !held && topic.TTL == p.TTL
	}
	if l.terms = list; !alike {
		p.TTL, p.Terms = 0, queue.Copy(list)
	}
}

// noTopic changes nothing.
var noTopic codec.Topic

// topicOf returns the topic of an address that was checked on arrival, or noTopic.
func (c *conn) topicOf(address codec.Address) *codec.Topic {
	found, _ := c.loop.routes.Lookup(c.namespace, address)
	return cmp.Or(found.Topic(), &noTopic)
}

func mindsHearing(e *codec.Envelope) bool { return e.Hold || len(e.Notify) > 0 }

// isHeard reports whether a message's first address has a subscription that may read it. The store knows of the durable ones itself.
func (l *loop) isHeard(namespace *route.Namespace[*subscription], e *codec.Envelope, evenDurable bool) bool {
	l.routes.Lock()
	found, _ := l.routes.Lookup(namespace, e.Address) // checked on arrival
	for _, b := range found.Buckets {
		for _, member := range b.Members {
			if s := member.Subscription; (evenDurable || !s.durable) && !s.isTail() && s.mayRead(e.Address, e.Original) {
				return true
			}
		}
	}
	return false
}

// propose adds a checked message that came in one frame. Topic and policy are those of its first address.
func (c *conn) propose(e *codec.Envelope, sequence codec.Sequence, frame codec.Frame, body []byte, topic *codec.Topic, policy route.Policy) error {
	one, err := c.describe(e, sequence, body, topic, policy.Linked() || e.AlsoBytes > 0)
	if err != nil {
		return err
	}
	p := &c.loop.proposing
	d, alone := p.draftFor(c, &one)
	if alone || !d.takes(&one, len(frame)) || mindsHearing(e) && d.Heard != one.Heard {
		d.finish()
	}
	d.add(c, &one, e)
	if d.frames = append(d.frames, frame...); len(c.loop.crossings) > 0 {
		d.addCopies(e, body)
	} else if !alone && e.PayloadOffset() == 0 && !policy.Shapes() && sequence.Next < firstAdopted {
		p.head, p.last = frame.Head(len(frame)-len(body)), d
	}
	if alone {
		d.finish()
	}
	return nil
}

// proposeChain is propose for a split message. It takes over the chain of its frame and its body.
func (c *conn) proposeChain(e *codec.Envelope, sequence codec.Sequence, chain *queue.Buffer, start []byte, topic *codec.Topic) error {
	one, err := c.describe(e, sequence, start, topic, true)
	if err != nil {
		chain.Release()
		return err
	}
	d, _ := c.loop.proposing.draftFor(c, &one)
	d.finish()
	one.Messages, one.Bytes = chain, len(chain.B)+e.BodyBytes
	d.add(c, &one, e)
	d.addCopies(e, nil)
	d.finish()
	return nil
}

// proposeDenied leaves a refusal to the store, which confirms instead if this is
// the resend of a message that it took before the rules or the load changed.
func (c *conn) proposeDenied(m claim, refusal error) {
	c.loop.proposing.finish()
	c.custody.proposed = true
	c.asClient().Publish(&partition.Proposal{Instance: c.instance, Sequence: codec.Sequence{Next: m.sequence.Next}, Partition: int(m.partition), Count: 1, Denial: refusal})
}
