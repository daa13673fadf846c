package client

import (
	"math"
	"math/bits"

	"github.com/gannetmq/gannet/codec"
	"github.com/gannetmq/gannet/queue"
)

// Credit counts bytes and cannot be taken back. So handlers that turn slow, or whose messages are
// tiny, can have seconds of work in front of an urgent message, where the broker cannot reach it.
// The dispatcher then reads on without calling them, and takes the most urgent message first.

// mostOvertakes is how many in a row may pass the oldest. Credit is for all before that one, so the broker would get none.
const mostOvertakes = 4

// lineup holds what the dispatcher has read and not handled.
type lineup struct {
	// lanes has the messages by priority, and filled a bit for each that has any.
	lanes  [codec.MaxPriority + 1]*queue.Ring[waiting]
	filled uint16
	// events has those without frames. Each waits for the messages that came before it.
	events        *queue.Ring[waitingEvent]
	count, splits int
	bytes         uint64
	// overtakes counts the messages that have been taken since the oldest last was.
	overtakes int
}

// arrival is a whole message, and what the broker has said of it.
type arrival struct {
	head         codec.Frame
	body         []byte
	origin       codec.Origin
	stored       codec.Stored
	subscription *Subscription
}

type waiting struct {
	arrival
	// The frame is in the first buffer. Only a split message has the second, for its body.
	frame, split *queue.Buffer
	// position is the bytes of credit before its last frame, which has so many.
	position, bytes uint64
}

type waitingEvent struct {
	event
	position uint64
}

// add takes over the message's buffers.
func (u *lineup) add(w *waiting) {
	priority := w.head.Class().Priority()
	if s := w.subscription; s != nil && (s.terms.Ordered || s.terms.isReplay()) {
		priority = codec.MinPriority
	}
	if u.lanes[priority] == nil {
		u.lanes[priority] = queue.NewRing[waiting]()
	}
	u.lanes[priority].Push(w)
	u.filled, u.count, u.bytes = u.filled|1<<priority, u.count+1, u.bytes+w.bytes
	if w.split != nil {
		u.splits++
	}
}

func (u *lineup) addEvent(e *event, position uint64) {
	if u.events == nil {
		u.events = queue.NewRing[waitingEvent]()
	}
	u.events.Push(&waitingEvent{*e, position})
	u.count++
}

// oldest returns the position of the message that has waited longest, or end if there is none.
func (u *lineup) oldest(end uint64) uint64 {
	for filled := u.filled; filled != 0; filled &= filled - 1 {
		end = min(end, u.lanes[bits.TrailingZeros16(filled)].Front().position)
	}
	return end
}

// takeEvent takes the first event, if no message is before it.
func (u *lineup) takeEvent() (e event, due bool) {
	if u.events == nil {
		return e, false
	}
	first := u.events.Front()
	if first == nil || u.oldest(first.position) < first.position {
		return e, false
	}
	e = first.event
	u.events.Pop()
	u.count--
	return e, true
}

// takeMessage takes the most urgent, or now and then the oldest.
func (u *lineup) takeMessage() waiting {
	priority, oldest := bits.Len16(u.filled)-1, u.oldest(math.MaxUint64)
	for u.overtakes >= mostOvertakes && (u.filled&(1<<priority) == 0 || u.lanes[priority].Front().position != oldest) {
		priority--
	}
	lane := u.lanes[priority]
	w := *lane.Front()
	if u.overtakes++; w.position == oldest {
		u.overtakes = 0
	}
	if lane.Pop(); lane.Front() == nil {
		u.filled &^= 1 << priority
	}
	if u.count, u.bytes = u.count-1, u.bytes-w.bytes; w.split != nil {
		u.splits--
	}
	return w
}

// handleNext handles one thing of the lineup.
func (d *dispatcher) handleNext() {
	if e, due := d.lineup.takeEvent(); due {
		d.handleNews(&e)
		return
	}
	w := d.lineup.takeMessage()
	d.workingSince = d.conn.now()
	d.unpack(&w.arrival)
	d.meter.Release(w.frame)
	d.meter.Release(w.split)
	if d.look(); d.consumed() >= d.link.creditDue.Load() || d.worked-d.workedAtGrant >= lookEvery {
		d.grant()
	}
}
