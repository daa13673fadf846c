package queue

import (
	"iter"
	"math/bits"

	"github.com/gannetmq/gannet/codec"
)

// entryBytes is about the size of an entry in its ring.
const entryBytes = 128

// A message's grade is its QoS, or one more than the highest if it is persistent.
const (
	persistentGrade = codec.MaxQoS + 1
	grades          = persistentGrade + 1
)

func grade(class codec.Class) int {
	if class.Persistent() {
		return persistentGrade
	}
	return class.QoS()
}

// Entry is a run that waits, with its owner's tag.
type Entry[T any] struct {
	Run
	Tag     T
	arrival Time
	// order numbers the entries of an outbox, to merge the rings of a priority.
	order uint64
}

// Fate is how messages left an outbox.
type Fate uint8

// The fates.
const (
	Sent Fate = iota
	Dropped
	Expired
)

// Owner is the side of a connection that an Outbox works for. Its methods must
// not call back into the outbox.
type Owner[T any] interface {
	// Wanted reports whether an entry is still to be sent. If not, it is dropped.
	Wanted(e *Entry[T]) bool
	// Encode appends frames, which are the next count messages of e, to dst.
	Encode(dst []byte, e *Entry[T], frames []byte, count int32) []byte
	// Retire is told of each message once, as the next count messages of e leave.
	Retire(e *Entry[T], count int32, fate Fate)
}

// Outbox holds the messages that a connection has no credit for yet. They leave
// highest priority first, and within a priority in the order they came. When
// room is needed the lowest QoS goes first; within it the lowest priority, then
// the oldest. An Outbox is for one goroutine at a time.
//
// Persistent messages take their turn like the others, but are never dropped for
// room and count towards no size or meter. Whoever pushes them bounds them.
//
// There is a ring for each priority and QoS in use, and a bit for each ring that
// is not empty, so the next to send and the next to drop are found in constant time.
type Outbox[T any] struct {
	// PersistentPatience is how long a persistent message must have waited for another to overtake it.
	PersistentPatience Time

	owner      Owner[T]
	meter      *Meter
	limitBytes int

	rings [grades][codec.MaxPriority + 1]*Ring[Entry[T]]
	// occupied has, for each grade, a bit for each priority.
	occupied [grades]uint16

	entries       int
	pushed        uint64
	bytes         int
	priorityBytes [codec.MaxPriority + 1]int
	// uncountedBytes is the part of very large messages that bytes leaves out.
	uncountedBytes  int
	persistentBytes int
	// firstDeadline is at or before every entry's deadline, or 0 if none has one.
	firstDeadline Time

	// heldBack is the highest priority of which only persistent messages may leave, or 0.
	heldBack int
	// inOrderTo is the mark up to which nothing is overtaken, or 0.
	inOrderTo Mark

	sending    []transfer[T] // by rising priority
	lastStream uint32
	// aborted holds the streams for which an ABORT frame is owed.
	aborted []uint32
}

// Open readies an outbox that holds no message for an owner. The outbox does not enforce
// limitBytes, which is the owner's to do with Shed, but counts no message as
// more than half of it: a message of any size fits, with room left for others.
func (o *Outbox[T]) Open(owner Owner[T], meter *Meter, limitBytes int) {
	o.owner, o.meter, o.limitBytes = owner, meter, limitBytes
	o.firstDeadline, o.heldBack, o.aborted = 0, 0, o.aborted[:0]
}

// Push adds a run, and takes its own reference to the run's Buffer.
func (o *Outbox[T]) Push(run *Run, tag T, now Time) {
	o.pushed++
	run.Buffer.Retain()
	o.insert(&Entry[T]{Run: *run, Tag: tag, arrival: now, order: o.pushed})
}

func (o *Outbox[T]) insert(e *Entry[T]) {
	grade, priority := grade(e.Class), e.Class.Priority()
	if o.rings[grade][priority] == nil {
		o.rings[grade][priority] = NewRing[Entry[T]]()
	}
	o.rings[grade][priority].Push(e)
	o.occupied[grade] |= 1 << priority
	o.entries++
	o.account(e.Class, o.cost(e))
	o.uncountedBytes += o.uncounted(e)
	*o.meter += entryBytes
	o.noteDeadline(e)
}

func (o *Outbox[T]) noteDeadline(e *Entry[T]) {
	if e.Deadline != 0 && (o.firstDeadline == 0 || e.Deadline < o.firstDeadline) {
		o.firstDeadline = e.Deadline
	}
}

func (o *Outbox[T]) cost(e *Entry[T]) int {
	return entryBytes + len(e.Frames) + int(e.SplitBytes) - o.uncounted(e)
}

func (o *Outbox[T]) uncounted(e *Entry[T]) int {
	if e.Class.Persistent() {
		return 0
	}
	return max(int(e.SplitBytes)-o.limitBytes/2, 0)
}

func (o *Outbox[T]) account(class codec.Class, bytes int) {
	if class.Persistent() {
		o.persistentBytes += bytes
		return
	}
	o.bytes += bytes
	o.priorityBytes[class.Priority()] += bytes
}

// remove takes e, the front of its ring, out. Its Buffer is the caller's then.
func (o *Outbox[T]) remove(e *Entry[T]) {
	grade, priority := grade(e.Class), e.Class.Priority()
	o.account(e.Class, -o.cost(e))
	o.uncountedBytes -= o.uncounted(e)
	o.entries--
	*o.meter -= entryBytes
	ring := o.rings[grade][priority]
	if ring.Pop(); ring.Front() == nil {
		o.occupied[grade] &^= 1 << priority
	}
}

// retire takes off a prefix of e, the front of its ring.
func (o *Outbox[T]) retire(e *Entry[T], frames []byte, count int32, fate Fate) {
	o.owner.Retire(e, count, fate)
	if count < e.Count {
		e.Advance(frames, count)
		o.account(e.Class, -len(frames))
		return
	}
	o.release(e)
	o.remove(e)
}

func (o *Outbox[T]) release(e *Entry[T]) {
	if e.Class.Persistent() {
		e.Buffer.Release()
	} else {
		o.meter.Release(e.Buffer)
	}
}

func (o *Outbox[T]) allRings() iter.Seq[*Ring[Entry[T]]] {
	return func(yield func(*Ring[Entry[T]]) bool) {
		for grade := range o.rings {
			for _, ring := range &o.rings[grade] {
				if ring != nil && !yield(ring) {
					return
				}
			}
		}
	}
}

// priorities has a bit for each priority that waits.
func (o *Outbox[T]) priorities() uint16 { return o.streamedPriorities() | o.occupied[persistentGrade] }

func (o *Outbox[T]) streamedPriorities() uint16 {
	return o.occupied[0] | o.occupied[1] | o.occupied[2] | o.occupied[3]
}

// topPriority returns the highest priority that waits, or 0.
func (o *Outbox[T]) topPriority() int { return bits.Len16(o.priorities() >> 1) }

// front returns the oldest entry of a priority, or nil.
func (o *Outbox[T]) front(priority int) *Entry[T] { return o.frontOf(grades, priority) }

// frontOf is front among the grades below one.
func (o *Outbox[T]) frontOf(below, priority int) (oldest *Entry[T]) {
	for grade, occupied := range o.occupied[:below] {
		if occupied&(1<<priority) == 0 {
			continue
		}
		if e := o.rings[grade][priority].Front(); oldest == nil || e.order < oldest.order {
			oldest = e
		}
	}
	return oldest
}

// oldest returns the entry that came first of all that have not left, or nil.
func (o *Outbox[T]) oldest() (oldest *Entry[T]) {
	consider := func(e *Entry[T]) {
		if e != nil && (oldest == nil || e.order < oldest.order) {
			oldest = e
		}
	}
	for priority := range o.topPriority() {
		consider(o.front(priority + 1))
	}
	for i := range o.sending {
		consider(&o.sending[i].Entry)
	}
	return oldest
}
