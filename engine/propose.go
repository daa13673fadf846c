package engine

import (
	"math"

	"github.com/gannetmq/gannet/codec"
	"github.com/gannetmq/gannet/engine/internal/partition"
	"github.com/gannetmq/gannet/queue"
)

var errDeadPrefix = codec.Errorf(codec.CodeInvalidSubject, "subjects that start with %q are those of dead letters, and take no persistent messages", codec.DeadPrefix)

func (c *conn) setSequence(frame codec.Frame) error {
	sequence, err := codec.ParseSequence(frame)
	if err == nil && (sequence.Floor > sequence.Next || sequence.Next > math.MaxInt64) {
		return codec.Errorf(codec.CodeProtocol, "the sequence number %d is below its floor, or has its top bit set", sequence.Next)
	}
	c.keep().sequence = sequence
	return err
}

// claimOf returns what a message is answered by. A persistent one uses up a sequence number.
func (c *conn) claimOf(e *codec.Envelope) (claim, error) {
	if !e.Class.Persistent() {
		return claim{token: e.Token}, nil
	}
	sequence := &c.keep().sequence
	if sequence.Next-sequence.Floor > codec.MaxUnconfirmed {
		return claim{}, codec.Errorf(codec.CodeProtocol, "the sequence number %d is more than %d above its floor", sequence.Next, codec.MaxUnconfirmed)
	}
	sequence.Next++
	return claim{sequence: sequence.Next - 1, persistent: true}, nil
}

// describe returns the proposal of a checked message, without its bytes, or the
// reason to refuse it. Start is its body, at least up to the payload.
func (c *conn) describe(e *codec.Envelope, sequence uint64, start []byte) (partition.Proposal, error) {
	p := partition.Proposal{Sequence: codec.Sequence{Next: sequence, Floor: min(c.custody.sequence.Floor, sequence)}, Count: 1, Keyed: len(e.Key) > 0}
	reserved := codec.IsDead(e.Notify)
	for address, also := e.Address, start[:e.AlsoBytes]; address != nil; also = also[len(address):] {
		p.Subjects++
		reserved = reserved || codec.IsDead(address.Subject())
		p.Heard = p.Heard || mindsHearing(e) && c.isHeard(address)
		address = codec.NextAddress(also)
	}
	if reserved {
		return p, errDeadPrefix
	}
	c.custody.proposed = true
	return p, nil
}

func mindsHearing(e *codec.Envelope) bool { return e.Hold || len(e.Notify) > 0 }

// isHeard reports whether a subject has a subscription that the store does not know of.
func (c *conn) isHeard(address codec.Address) bool {
	c.loop.routes.Lock()
	found, _ := c.loop.routes.Lookup(c.namespace, address) // checked on arrival
	for _, b := range found.Buckets {
		for _, member := range b.Members {
			if s := member.Subscription; !s.durable && s.mayRead(address) {
				return true
			}
		}
	}
	return false
}

// proposing is the proposal that a loop is putting together from the frames of a read.
type proposing struct {
	partition.Proposal
	source *conn
	frames []byte
	// head is the last frame from its type up to its body, if a frame with the same needs no checking.
	head []byte
}

// propose adds a checked message that came in one frame.
func (c *conn) propose(e *codec.Envelope, sequence uint64, frame codec.Frame, body []byte) error {
	one, err := c.describe(e, sequence, body)
	if err != nil {
		return err
	}
	p := &c.loop.proposing
	if p.Next+uint64(p.Count) != sequence || len(p.frames)+len(frame) > partition.RecordBytes || mindsHearing(e) && p.Heard != one.Heard {
		p.finish()
	}
	if p.Count == 0 {
		p.Proposal, p.source = one, c
	} else {
		p.Count, p.Subjects, p.Keyed = p.Count+1, p.Subjects+one.Subjects, p.Keyed || one.Keyed
	}
	if p.frames = append(p.frames, frame...); e.PayloadOffset() == 0 {
		p.head = frame.Head(len(frame) - len(body))
	}
	return nil
}

// takeRepeats is that of a gathering, for the frames that follow a call of propose.
func (p *proposing) takeRepeats(data []byte) int {
	c := p.source
	length, count, _ := codec.Repeats(data[:min(len(data), partition.RecordBytes-len(p.frames))], p.head, c.largestPayload())
	sequence := &c.custody.sequence
	if p.head = nil; sequence.Next+uint64(count)-sequence.Floor > codec.MaxUnconfirmed {
		return 0
	}
	p.frames, sequence.Next = append(p.frames, data[:length]...), sequence.Next+uint64(count)
	p.Count, p.Subjects = p.Count+count, p.Subjects+count
	return length
}

// finish sends the proposal on its way, if there is one.
func (p *proposing) finish() {
	if p.Count > 0 {
		p.Messages, p.Bytes = queue.Copy(p.frames), len(p.frames)
		p.source.asClient().Publish(&p.Proposal)
		*p = proposing{frames: p.frames[:0]}
	}
}

// proposeSplit takes over the buffers of a checked message whose last packet has come.
func (c *conn) proposeSplit(e *codec.Envelope, u *unfinished, start []byte) error {
	p, err := c.describe(e, u.sequence, start)
	if err != nil {
		return err
	}
	l := c.loop
	l.proposing.finish()
	p.Messages, p.Bytes = u.frame, len(u.frame.B)+e.BodyBytes
	p.Messages.Next, u.frame, u.body.First = u.body.First, nil, nil
	l.unfinishedMeter -= u.pinned
	c.asClient().Publish(&p)
	return nil
}

// proposeDenied leaves a refusal to the store, which confirms instead if this is
// the resend of a message that it took under earlier rules.
func (c *conn) proposeDenied(sequence uint64, refusal error) {
	c.loop.proposing.finish()
	c.custody.proposed = true
	c.asClient().Publish(&partition.Proposal{Sequence: codec.Sequence{Next: sequence}, Count: 1, Denial: refusal})
}
