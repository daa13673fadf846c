package engine

import (
	"github.com/gannetmq/gannet/codec"
	"github.com/gannetmq/gannet/engine/internal/partition"
	"github.com/gannetmq/gannet/engine/internal/route"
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
	if mindsHearing(e) {
		one := *e
		for range one.EachAddress(also) {
			p.Heard = p.Heard || l.isHeard(c.namespace, &one, false)
		}
	}
	c.custody.proposed = true
	return p, nil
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

// proposing is the proposal that a loop is putting together from the frames of a read.
type proposing struct {
	partition.Proposal
	source        *conn
	frames, notes []byte
	// head is the last frame from its type up to its body, if a frame with the same needs no checking.
	head   []byte
	copies copies
}

// propose adds a checked message that came in one frame. Topic and policy are those of its first address.
func (c *conn) propose(e *codec.Envelope, sequence codec.Sequence, frame codec.Frame, body []byte, topic *codec.Topic, policy route.Policy) error {
	one, err := c.describe(e, sequence, body, topic, policy.Linked() || e.AlsoBytes > 0)
	if err != nil {
		return err
	}
	p := &c.loop.proposing
	full := len(p.frames)+len(frame) > partition.RecordBytes || p.CopyBytes >= fullCopyBytes
	// A message may belong to several partitions, and is then divided alone.
	apart := p.Partition != one.Partition || c.loop.broker.partitions > 1 && p.Subjects+one.Subjects > p.Count+1
	if full || apart || p.Clears || one.Clears || p.source != c || p.Next+uint64(p.Count) != sequence.Next || p.TTL != one.TTL || mindsHearing(e) && p.Heard != one.Heard {
		p.finish()
	}
	if p.Count == 0 {
		p.Proposal, p.source = one, c
	} else {
		p.Count, p.Subjects, p.Keyed = p.Count+1, p.Subjects+one.Subjects, p.Keyed || one.Keyed
	}
	p.addNotes(e, sequence.Next)
	if p.frames = append(p.frames, frame...); len(c.loop.crossings) > 0 {
		p.addCopies(e, body)
	} else if e.PayloadOffset() == 0 && !one.Clears && !policy.Shapes() && sequence.Next < firstAdopted {
		p.head = frame.Head(len(frame) - len(body))
	}
	return nil
}

// addNotes adds what is to be stored with a message, or not at all.
func (p *proposing) addNotes(e *codec.Envelope, sequence uint64) {
	if m := p.source.mqtt; m != nil && e.Assurance == codec.ExactlyOnce {
		p.notes = m.appendReceipt(p.notes, sequence, p.Partition)
	}
}

// takeRepeats is that of a gathering, for the frames that follow a call of propose.
func (p *proposing) takeRepeats(data []byte) int {
	c := p.source
	length, count, _ := codec.Repeats(data[:min(len(data), partition.RecordBytes-len(p.frames))], p.head, c.largestPayload())
	sequence := &c.custody.sequence
	if p.head = nil; count == 0 || runsAhead(*sequence, count) {
		return 0
	}
	p.frames, sequence.Next = append(p.frames, data[:length]...), sequence.Next+uint64(count)
	p.Count, p.Subjects = p.Count+count, p.Subjects+count
	return length
}

// finish sends the proposal on its way, if there is one.
func (p *proposing) finish() {
	if p.Count == 0 {
		return
	}
	if p.Messages == nil {
		p.Messages, p.Bytes = queue.Copy(p.frames), len(p.frames)
	}
	if len(p.notes) > 0 {
		p.Notes = queue.Copy(p.notes)
	}
	client := p.source.asClient()
	client.Publish(&p.Proposal)
	for i := range p.copies.list {
		client.Publish(&p.copies.list[i])
	}
	clear(p.copies.list)
	*p = proposing{frames: p.frames[:0], notes: p.notes[:0], copies: copies{p.copies.list[:0], p.copies.last}}
}

// proposeChain is propose for a split message. It takes over the chain of its frame and its body.
func (c *conn) proposeChain(e *codec.Envelope, sequence codec.Sequence, chain *queue.Buffer, start []byte, topic *codec.Topic) error {
	one, err := c.describe(e, sequence, start, topic, true)
	if err != nil {
		chain.Release()
		return err
	}
	p := &c.loop.proposing
	p.finish()
	one.Messages, one.Bytes = chain, len(chain.B)+e.BodyBytes
	p.Proposal, p.source = one, c
	p.addNotes(e, sequence.Next)
	p.addCopies(e, nil)
	p.finish()
	return nil
}

// proposeDenied leaves a refusal to the store, which confirms instead if this is
// the resend of a message that it took before the rules or the load changed.
func (c *conn) proposeDenied(m claim, refusal error) {
	c.loop.proposing.finish()
	c.custody.proposed = true
	c.asClient().Publish(&partition.Proposal{Instance: c.instance, Sequence: codec.Sequence{Next: m.sequence.Next}, Partition: int(m.partition), Count: 1, Denial: refusal})
}
