package client

import (
	"context"
	"fmt"
	"time"

	"github.com/gannetmq/gannet/codec"
	"github.com/gannetmq/gannet/queue"
)

// unconfirmedBytes is how much may await its fsync while there is a link. It keeps
// the disk busy, and an urgent message waits for no more than this.
const unconfirmedBytes = 4 << 20

// publishPersistent buffers a message, and keeps it until the broker has answered.
// It always goes through the backlog, whose runs are what is kept.
func (c *Conn) publishPersistent(ctx context.Context, d *draft, deadline queue.Time) (*Confirmation, error) {
	var body *queue.Buffer
	if d.Split { // before the lock, so that copying a large message holds up no other
		body = queue.Take(d.BodyBytes)
		body.B = d.appendBody(body.B)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if err := c.admit(ctx, d); err != nil {
		body.Release()
		return nil, err
	}
	b := &c.backlog
	r, sequence := c.unconfirmed.open(c)
	if d.Split {
		b.addAlone(d, queue.SplitRun(&b.meter, &d.Envelope, body, deadline), tag{sequence: sequence})
	} else {
		// A run has one deadline, and a TTL's precision leaves room to share it.
		if g := &b.gathering; deadline < g.Deadline || deadline-g.Deadline >= time.Millisecond || (deadline == 0) != (g.Deadline == 0) {
			b.seal()
		}
		if b.gather(d) == 1 {
			b.gathering.Deadline, b.gatheringTag.sequence = deadline, sequence
		}
	}
	b.nudge()
	return r, nil
}

func (c *Conn) hasRoomForPersistent(d *draft) bool {
	u, limit := &c.unconfirmed, c.settings.bufferBytes
	if c.link != nil && !c.link.refusing {
		limit = min(limit, unconfirmedBytes)
	}
	if open := u.span().Len(); open == 0 || open == codec.MaxUnconfirmed {
		return open == 0
	}
	// The largest split message does not count. So it need not wait for a moment
	// without others, which may never come, and they can overtake it.
	largest := int(u.largest.SplitBytes)
	if d.Split {
		largest = max(largest, d.BodyBytes)
	}
	return u.bytes+len(c.backlog.gathering.Frames)+d.BodyBytes-largest <= limit
}

// appendSequence appends a SEQUENCE frame if the broker cannot tell the numbers
// of the next messages, or the floor has risen.
func (c *Conn) appendSequence(dst []byte, first uint64, count int32) []byte {
	u, l := &c.unconfirmed, c.link
	if sequence := (codec.Sequence{Next: first, Floor: min(u.floor, first)}); sequence != l.sequence {
		dst, l.sequence = sequence.Append(dst), sequence
	}
	l.sequence.Next += uint64(count)
	u.sentTo = max(u.sentTo, l.sequence.Next)
	return dst
}

func (c *Conn) confirmed(frame codec.Frame) error {
	confirm, err := codec.ParseConfirm(frame)
	if err != nil {
		return err
	}
	c.concludeEach(codec.Span{From: confirm.Sequence, To: confirm.Sequence + uint64(confirm.Count)}, func(r *Confirmation, sequence uint64) error {
		r.id, r.duplicate, r.transient = confirm.ID+sequence-confirm.Sequence, confirm.Duplicate, confirm.Transient
		return nil
	})
	return nil
}

func (c *Conn) refused(frame codec.Frame) error {
	refuse, err := codec.ParseRefuse(frame)
	// What a broker refuses because it is stopping waits for the next link.
	if err != nil || refuse.Failure.Code == codec.CodeShuttingDown && !c.settings.noReconnect {
		return err
	}
	c.concludeEach(codec.Span{From: refuse.Sequence, To: refuse.Sequence + uint64(refuse.Count)}, func(_ *Confirmation, sequence uint64) error {
		// A node that cannot reach the partition does not know what another has stored there.
		if refuse.Failure.Code == ErrNoMajority && sequence < c.unconfirmed.doubtfulTo {
			return fmt.Errorf("%w: the message was sent before the connection broke, and its resend was refused: %w", ErrUnknownOutcome, refuse.Failure)
		}
		return refuse.Failure
	})
	return nil
}

// giveUp ends the wait for messages that the broker has not answered.
func (c *Conn) giveUp(span codec.Span, reason error) {
	unknown := fmt.Errorf("%w: the message was sent, and not confirmed: %w", ErrUnknownOutcome, reason)
	c.concludeEach(span, func(_ *Confirmation, sequence uint64) error {
		if sequence < c.unconfirmed.sentTo {
			return unknown
		}
		return reason
	})
}

// concludeEach gives an outcome to each message of a span that has none.
func (c *Conn) concludeEach(span codec.Span, outcome func(r *Confirmation, sequence uint64) error) {
	u := &c.unconfirmed
	for span = span.Within(u.span()); !span.Empty(); span.From++ {
		if r := u.at(span.From); !r.concluded.Load() {
			err := outcome(r, span.From)
			if err != nil {
				c.failures.add(err)
			}
			r.conclude(err)
		}
	}
	u.advance()
	c.waiters.wake()
}
