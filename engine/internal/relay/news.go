package relay

import (
	"time"

	"github.com/gannetmq/gannet/codec"
	"github.com/gannetmq/gannet/engine/internal/courier"
	"github.com/gannetmq/gannet/engine/internal/partition"
	"github.com/gannetmq/gannet/queue"
)

// newsKind is that of a record from a back to a front.
type newsKind uint8

const (
	// These two have a term as their ID. The head of all others is followed by the tenure of a stay.
	leadNews newsKind = iota
	resignNews
	// floorNews has a floor as its ID, and outcomeNews the count of answers to the oldest proposal.
	floorNews
	outcomeNews
	// answerNews has the token of an errand.
	answerNews
	// These two have the ID of a client.
	settledNews
	warnNews
	// These have that of a member.
	joinedNews
	deliveryNews
	revokeNews
	tookBackNews
	lostNews
	endedNews
	timedOutNews
)

// outcome is the confirmation of some messages or, with a failure, their refusal.
type outcome struct {
	codec.Confirm
	failure error
}

func (o *outcome) code(c *coder) {
	c.number(&o.Sequence, &o.ID)
	c.number(&o.Count)
	c.flags(&o.Duplicate)
	c.failure(&o.failure)
}

func (o *outcome) tell(p partition.Publisher) {
	if o.failure == nil {
		p.Confirm(o.Confirm)
	} else {
		p.Refuse(codec.Refuse{Sequence: o.Sequence, Count: o.Count, Failure: codec.Coded(o.failure)})
	}
}

// answer is one partition's to an errand.
type answer struct {
	items   *[]codec.Item
	refusal error
}

func (a *answer) code(c *coder) {
	c.document(&a.items)
	c.failure(&a.refusal)
}

// settlement says that a client's verdicts up to a serial number have taken effect.
type settlement struct {
	serial uint64
	late   bool
}

func (s *settlement) code(c *coder) {
	c.number(&s.serial)
	c.flags(&s.late)
}

// joined is one partition's answer to a join, or to the opening of a session.
type joined struct {
	found   bool
	session *courier.Session
	refusal error
}

func (j *joined) code(c *coder) {
	c.flags(&j.found)
	c.document(&j.session)
	c.failure(&j.refusal)
}

// delivery gives its deadline as the time that is left. It reads one whose buffer the caller releases.
func (c *coder) delivery(d *courier.Delivery, now queue.Time) {
	var left time.Duration
	if d.Deadline != 0 {
		left = max(d.Deadline-now, 1)
	}
	c.number(&left)
	c.number(&d.ID, &d.Number, &d.Floor)
	c.number(&d.Deliveries, &d.Sender)
	c.number(&d.Count, &d.HeldBytes, &d.SplitBytes)
	c.number(&d.Class)
	c.flags(&d.Owed, &d.Queued, &d.Dead, &d.Retained)
	if c.blob(&d.Frames); c.reading {
		d.Buffer = queue.Copy(d.Frames)
		if d.Frames = d.Buffer.B; left != 0 {
			d.Deadline = now + left
		}
	}
	c.chain(&d.Buffer.Next, int(d.SplitBytes))
}
