package queue

import (
	"math/bits"
	"slices"
	"time"

	"github.com/gannetmq/gannet/codec"
)

// FillSlackBytes is how far Fill may go past the room that it is given: the
// last frame is sent whole, with the frames that the owner puts before it.
const FillSlackBytes = codec.MaxFrameBytes + codec.OriginBytes + codec.StoredBytes

// JamTime is how long a message must have waited for priority to act. A receiver
// that keeps up runs out of credit for a moment in every burst, and that should
// not change the order.
const JamTime = 3 * time.Millisecond

// patientBytes is the largest message that PersistentPatience keeps from being overtaken.
const patientBytes = 256 << 10

// transfer is a split message that is being sent. It is out of the rings, so a
// full outbox does not drop it: under overload the oldest message is always the
// one being sent, and none would ever arrive.
type transfer[T any] struct {
	Entry[T]
	stream uint32 // 0 until the message frame has left
	body   Cursor
	offset int
}

// Fill appends data frames to dst, most urgent first, until it has added room
// bytes or the outbox is not Ready. It chooses anew after each packet.
func (o *Outbox[T]) Fill(dst []byte, room, packetBytes int, now Time) []byte {
	for end := len(dst) + room; len(dst) < end; {
		priority := o.readyPriority()
		switch last := len(o.sending) - 1; {
		case len(o.aborted) > 0:
			dst = codec.Abort{Stream: o.aborted[len(o.aborted)-1]}.Append(dst)
			o.aborted = o.aborted[:len(o.aborted)-1]
		case o.inOrderTo != 0:
			dst = o.sendOldest(dst, end-len(dst), packetBytes, now)
		case last >= 0 && (o.sending[last].Class.Priority() >= priority || o.keepsItsPlace(&o.sending[last].Entry, priority, now)):
			dst = o.sendPacket(dst, last, packetBytes, now)
		case priority > 0:
			dst = o.sendEntry(dst, o.next(priority, now), end-len(dst), now)
		default:
			return dst
		}
	}
	return dst
}

// KeepOrder has all that is in the outbox leave in the order it came, and before all that comes later. It overrides HoldBack.
func (o *Outbox[T]) KeepOrder() { o.inOrderTo = o.Mark() }

// sendOldest is a step of Fill after KeepOrder.
func (o *Outbox[T]) sendOldest(dst []byte, room, packetBytes int, now Time) []byte {
	if o.Passed(o.inOrderTo) {
		o.inOrderTo = 0
		return dst
	}
	e := o.oldest()
	for i := range o.sending {
		if e == &o.sending[i].Entry {
			return o.sendPacket(dst, i, packetBytes, now)
		}
	}
	return o.sendEntry(dst, e, room, now)
}

// HoldBack has the non-persistent messages up to a priority wait, until it is called with 0.
func (o *Outbox[T]) HoldBack(priority int) { o.heldBack = priority }

// HoldsBack reports whether any would.
func (o *Outbox[T]) HoldsBack() bool { return o.heldBack > 0 }

// Ready reports whether there is something to send that is not held back.
func (o *Outbox[T]) Ready() bool { return o.readyPriority()+len(o.sending)+len(o.aborted) > 0 }

func (o *Outbox[T]) readyPriority() int {
	if priority := o.topPriority(); priority > o.heldBack {
		return priority
	}
	return bits.Len16(o.occupied[persistentGrade] >> 1)
}

// next returns the entry to send, given the highest priority that waits.
func (o *Outbox[T]) next(priority int, now Time) *Entry[T] {
	if priority <= o.heldBack {
		return o.rings[persistentGrade][priority].Front()
	}
	if len(o.sending) == 0 && o.heldBack == 0 && o.priorities() != 1<<priority {
		if e := o.oldest(); now-e.arrival < JamTime {
			return e
		}
		if e := o.oldestPersistent(); e != nil && o.keepsItsPlace(e, priority, now) {
			return e
		}
	}
	return o.front(priority)
}

// keepsItsPlace reports whether an entry goes before the first of a higher priority, for PersistentPatience.
func (o *Outbox[T]) keepsItsPlace(e *Entry[T], priority int, now Time) bool {
	return now-e.arrival < o.PersistentPatience && e.Class.Persistent() && e.SplitBytes <= patientBytes &&
		(priority <= o.heldBack || o.front(priority).Class.Persistent())
}

func (o *Outbox[T]) oldestPersistent() (oldest *Entry[T]) {
	for occupied := o.occupied[persistentGrade]; occupied != 0; occupied &= occupied - 1 {
		if e := o.rings[persistentGrade][bits.TrailingZeros16(occupied)].Front(); oldest == nil || e.order < oldest.order {
			oldest = e
		}
	}
	return oldest
}

func (o *Outbox[T]) sendEntry(dst []byte, e *Entry[T], room int, now Time) []byte {
	if fate := o.fate(e, now); fate != Sent {
		o.retire(e, e.Frames, e.Count, fate)
		return dst
	}
	if e.SplitBytes > 0 {
		o.begin(e)
		return dst
	}
	frames, count := e.Prefix(room)
	dst = o.owner.Encode(dst, e, frames, count)
	o.retire(e, frames, count, Sent)
	return dst
}

func (o *Outbox[T]) begin(e *Entry[T]) {
	o.sending = append(o.sending, transfer[T]{Entry: *e})
	o.remove(e)
}

// sendPacket appends the next frame of transfer i.
func (o *Outbox[T]) sendPacket(dst []byte, i, packetBytes int, now Time) []byte {
	t := &o.sending[i]
	if fate := o.fate(&t.Entry, now); fate != Sent {
		o.endTransfer(i, fate)
		return dst
	}
	if t.stream == 0 {
		o.lastStream = max(o.lastStream+1, 1)
		t.stream, t.body, t.offset = o.lastStream, NewCursor(t.Buffer.Next), 0
		dst = o.owner.Encode(dst, &t.Entry, t.Frames, 1)
		codec.SetStream(dst[len(dst)-len(t.Frames):], t.stream)
		return dst
	}
	n := min(packetBytes, int(t.SplitBytes)-t.offset)
	dst = t.body.Append(codec.AppendPacketHead(dst, t.stream, t.offset, n), n)
	if t.offset += n; t.offset == int(t.SplitBytes) {
		o.endTransfer(i, Sent)
	}
	return dst
}

func (o *Outbox[T]) endTransfer(i int, fate Fate) {
	t := &o.sending[i]
	if fate != Sent && t.stream != 0 {
		o.aborted = append(o.aborted, t.stream)
	}
	o.owner.Retire(&t.Entry, 1, fate)
	o.release(&t.Entry)
	o.sending = slices.Delete(o.sending, i, i+1)
}

// fate returns what becomes of e if its turn comes now.
func (o *Outbox[T]) fate(e *Entry[T], now Time) Fate {
	switch {
	case !o.owner.Wanted(e):
		return Dropped
	case e.Expired(now):
		return Expired
	}
	return Sent
}

// Rewind readies the outbox for a new connection: split messages that were
// under way start again.
func (o *Outbox[T]) Rewind() {
	for i := range o.sending {
		o.sending[i].stream = 0
	}
	o.aborted = o.aborted[:0]
}
