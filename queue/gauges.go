package queue

import "iter"

// Empty reports whether there is nothing to send.
func (o *Outbox[T]) Empty() bool { return o.entries+len(o.sending)+len(o.aborted) == 0 }

// Entries returns the number of runs that wait.
func (o *Outbox[T]) Entries() int { return o.entries }

// All yields them, and the split messages that are being sent, in no particular order.
func (o *Outbox[T]) All() iter.Seq[*Entry[T]] {
	return func(yield func(*Entry[T]) bool) {
		for i := range o.sending {
			if !yield(&o.sending[i].Entry) {
				return
			}
		}
		for ring := range o.allRings() {
			for e := range ring.All() {
				if !yield(e) {
					return
				}
			}
		}
	}
}

// Bytes returns the size of what waits. A split message stops counting once its
// first frame has left.
func (o *Outbox[T]) Bytes() int { return o.bytes }

// HeldBytes is Bytes with split messages counted in full, those being sent too.
func (o *Outbox[T]) HeldBytes() int { return o.bytes + o.uncountedBytes + o.sendingBytes(false) }

// PersistentBytes is the same for persistent messages, which the other sizes leave out.
func (o *Outbox[T]) PersistentBytes() int { return o.persistentBytes + o.sendingBytes(true) }

func (o *Outbox[T]) sendingBytes(persistent bool) (bytes int) {
	for i := range o.sending {
		if t := &o.sending[i]; t.Class.Persistent() == persistent {
			bytes += int(t.SplitBytes)
		}
	}
	return bytes
}

// BytesAhead returns the part of Bytes that a new message of this priority would wait for.
func (o *Outbox[T]) BytesAhead(priority int) (bytes int) {
	for _, n := range o.priorityBytes[priority : max(o.topPriority(), priority)+1] {
		bytes += n
	}
	return bytes
}

// BytesAt returns the part of Bytes that has a priority.
func (o *Outbox[T]) BytesAt(priority int) int { return o.priorityBytes[priority] }

// Waited returns how long an entry has been in its outbox.
func (e *Entry[T]) Waited(now Time) Time { return now - e.arrival }

// Age returns how long the oldest message has been here.
func (o *Outbox[T]) Age(now Time) Time {
	if e := o.oldest(); e != nil {
		return now - e.arrival
	}
	return 0
}

// Mark stands for all that has been pushed so far.
type Mark uint64

// Mark returns the present Mark.
func (o *Outbox[T]) Mark() Mark { return Mark(o.pushed) }

// Passed reports whether all that the mark stands for has left.
func (o *Outbox[T]) Passed(mark Mark) bool {
	e := o.oldest()
	return e == nil || Mark(e.order) > mark
}
