package engine

import (
	"cmp"

	"github.com/gannetmq/gannet/codec"
	"github.com/gannetmq/gannet/engine/internal/partition"
	"github.com/gannetmq/gannet/queue"
)

// The links' copies of persistent messages are proposed right behind them, and stored in the same commit.

const (
	// maxCopyBytes is the most that the copies of one message may take, and that may wait for the disk when more are made.
	maxCopyBytes = 256 << 20
	// fullCopyBytes is the size of the copies at which a proposal ends.
	fullCopyBytes = 16 * partition.RecordBytes
)

// crossing is a link that matches one of a message's addresses.
type crossing struct {
	link    *link
	address codec.Address
	// topic is that of the address, or noTopic.
	topic *codec.Topic
}

// findCrossings fills l.crossings for a checked message, or says why its copies are too much.
func (c *conn) findCrossings(e *codec.Envelope, also []byte) error {
	l, one := c.loop, *e
	for range one.EachAddress(also) {
		found, _ := l.routes.Lookup(c.namespace, one.Address) // checked on arrival
		for _, b := range found.Buckets {
			if b.Link == nil {
				continue
			}
			if _, taken := copyFor(b.Link, &one, l.copyTarget[:0]); taken {
				l.crossings = append(l.crossings, crossing{b.Link, one.Address, cmp.Or(found.Topic(), &noTopic)})
			}
		}
	}
	if len(l.crossings)*one.BodyBytes > maxCopyBytes {
		return codec.Errorf(codec.CodeTooLarge, "%d links would each store a copy of its %d bytes, and may have %d in all", len(l.crossings), one.BodyBytes, maxCopyBytes)
	}
	if len(l.crossings) > 1 && l.hasTooManyCopies() {
		return codec.Errorf(codec.CodeBusy, "%d links would each store a copy, and too many others wait for the disk; try again", len(l.crossings))
	}
	return nil
}

// hasTooManyCopies keeps links from multiplying all that a publisher has credit for.
func (l *loop) hasTooManyCopies() bool { return l.port.PendingBytes() > maxCopyBytes }

// copies is the proposals that follow the one which a loop is putting together.
type copies struct {
	list []partition.Proposal
	// last has, for each place among a message's crossings, where in the list the last copy went.
	last []int
}

// addCopies copies the last message of the draft for l.crossings. The body is nil if it is split.
func (d *draft) addCopies(e *codec.Envelope, body []byte) {
	l, one := d.source.loop, *e
	one.BodyBytes, one.AlsoBytes = e.BodyBytes-e.AlsoBytes, 0
	body = body[min(e.AlsoBytes, len(body)):]
	for place, x := range l.crossings {
		one.Address, one.Hold = x.address, e.Hold || x.topic.Hold
		switch copied, taken := copyFor(x.link, &one, l.copyTarget[:0]); {
		case !taken: // any longer
		case copied.Address == nil:
			x.link.Taken.Add(1)
			x.link.Lost.Add(1)
		default:
			d.addCopy(place, x, &copied, body)
		}
	}
}

func (d *draft) addCopy(place int, x crossing, e *codec.Envelope, body []byte) {
	l, k := d.source.loop, x.link
	next := partition.Proposal{Publisher: (*tally)(k), Space: k.Space, IsCopy: true, Source: d.Count - 1, TTL: x.topic.TTL, Partition: l.broker.partitionOf(x.address)}
	if k.Remote == "" {
		found, _ := l.routes.Lookup(k.Target, e.Address) // made of valid parts
		if t := found.Topic(); t != nil {
			e.Hold, next.TTL = e.Hold || t.Hold, cmp.Or(t.TTL, next.TTL)
		}
		next.Heard = e.Hold && l.isHeard(k.Target, e, false)
	}
	if e.Split {
		next.TailBytes, next.Bytes, d.CopyBytes = e.BodyBytes, e.BodyBytes, d.CopyBytes+e.BodyBytes
	}
	to := d.copies.continuing(place, &next)
	l.copyHead = e.Append(l.copyHead[:0])
	added, unmetered := len(l.copyHead)+len(body), queue.Meter(0)
	if to.Messages == nil || to.Messages.Room() < added {
		to.Messages = unmetered.Grow(to.Messages, 4*(to.Bytes-to.TailBytes)+added)
	}
	to.Messages.B = append(append(to.Messages.B, l.copyHead...), body...)
	to.Count, to.Subjects, to.Bytes = to.Count+1, to.Subjects+1, to.Bytes+added
	d.Copies, d.CopyBytes = len(d.copies.list), d.CopyBytes+added
}

// continuing returns the proposal that an empty one would continue, or else that one, in the list.
func (c *copies) continuing(place int, next *partition.Proposal) *partition.Proposal {
	for len(c.last) <= place {
		c.last = append(c.last, 0)
	}
	if at := c.last[place]; at < len(c.list) {
		last := &c.list[at]
		if last.Publisher == next.Publisher && last.Source+last.Count == next.Source && last.TTL == next.TTL && last.Heard == next.Heard {
			return last
		}
	}
	c.last[place], c.list = len(c.list), append(c.list, *next)
	return &c.list[len(c.list)-1]
}

// tally is a link as the partition sees it.
type tally link

func (t *tally) Confirm(confirm codec.Confirm) { t.Taken.Add(uint64(confirm.Count)) }
func (t *tally) Refuse(codec.Refuse)           {} // the publisher is told
