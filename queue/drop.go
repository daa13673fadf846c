package queue

import "math/bits"

// Victim returns the entry that would be dropped next, or nil if none waits.
func (o *Outbox[T]) Victim() *Entry[T] {
	for qos, occupied := range o.occupied[:persistentGrade] {
		if occupied != 0 {
			return o.rings[qos][bits.TrailingZeros16(occupied)].Front()
		}
	}
	return nil
}

// Shed drops the least valuable messages until Bytes is at most targetBytes. It
// stops early, and returns false, at a victim that spare says to keep.
func (o *Outbox[T]) Shed(targetBytes int, spare func(*Entry[T]) bool) bool {
	for o.bytes > targetBytes {
		e := o.Victim()
		if spare(e) {
			return false
		}
		frames, count := e.Prefix(o.bytes - targetBytes)
		o.retire(e, frames, count, Dropped)
	}
	return true
}

// Trim drops messages until HeldBytes is at most targetBytes. It spares nothing
// that counts, and aborts a message being sent when that is the least valuable one.
func (o *Outbox[T]) Trim(targetBytes int) {
	for o.HeldBytes() > targetBytes {
		victim, sending := o.Victim(), -1
		for i := range o.sending {
			if e := &o.sending[i].Entry; !e.Class.Persistent() && (victim == nil || worth(e) < worth(victim)) {
				victim, sending = e, i
			}
		}
		if sending >= 0 {
			o.endTransfer(sending, Dropped)
			continue
		}
		frames, count := victim.Prefix(o.HeldBytes() - targetBytes)
		o.retire(victim, frames, count, Dropped)
	}
}

// Clear drops everything.
func (o *Outbox[T]) Clear() {
	for len(o.sending) > 0 {
		o.endTransfer(0, Dropped)
	}
	for o.entries > 0 {
		e := o.front(o.topPriority())
		o.retire(e, e.Frames, e.Count, Dropped)
	}
}

func worth[T any](e *Entry[T]) int { return e.Class.QoS()<<4 | e.Class.Priority() }

// HasExpired reports whether Sweep may find an expired message.
func (o *Outbox[T]) HasExpired(now Time) bool { return o.firstDeadline != 0 && now >= o.firstDeadline }

// Sweep retires all that has expired or is no longer wanted. Fill never sends
// such messages, but meets them only in their turn; Sweep looks at every entry.
func (o *Outbox[T]) Sweep(now Time) {
	o.firstDeadline = 0
	for i := len(o.sending) - 1; i >= 0; i-- {
		if fate := o.fate(&o.sending[i].Entry, now); fate != Sent {
			o.endTransfer(i, fate)
		} else {
			o.noteDeadline(&o.sending[i].Entry)
		}
	}
	for ring := range o.allRings() {
		o.sweepRing(ring, now)
	}
}

// sweepRing turns the ring once, moving what stays from the front to the back.
func (o *Outbox[T]) sweepRing(ring *Ring[Entry[T]], now Time) {
	var firstKept uint64
	for e := ring.Front(); e != nil && e.order != firstKept; e = ring.Front() {
		if fate := o.fate(e, now); fate != Sent {
			o.retire(e, e.Frames, e.Count, fate)
			continue
		}
		if firstKept == 0 {
			firstKept = e.order
		}
		kept := *e
		o.remove(e)
		o.insert(&kept)
	}
}
