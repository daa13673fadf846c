package queue

import "math/bits"

// These take the place of Fill for an owner whose protocol cannot interleave
// messages, and which encodes them by itself.

// Front returns the entry whose turn it is, or nil. It is good until the outbox changes.
// Persistent messages can be left to wait. It is not for an outbox that has Begun one.
func (o *Outbox[T]) Front(persistentToo bool, now Time) *Entry[T] {
	for {
		var e *Entry[T]
		if streamed := o.streamedPriorities(); persistentToo && o.entries > 0 {
			e = o.next(o.topPriority(), now)
		} else if streamed != 0 {
			e = o.frontOf(persistentGrade, bits.Len16(streamed>>1))
		} else {
			return nil
		}
		fate := o.fate(e, now)
		if fate == Sent {
			return e
		}
		o.retire(e, e.Frames, e.Count, fate)
	}
}

// Pass takes the first count messages of the Front, which have these frames, for sent.
func (o *Outbox[T]) Pass(e *Entry[T], frames []byte, count int32) { o.retire(e, frames, count, Sent) }

// Begin keeps the Front, which is a split message, until Finish. It no longer expires.
func (o *Outbox[T]) Begin(e *Entry[T]) {
	o.begin(e)
	o.sending[0].Deadline = 0
}

// Begun reports whether the outbox still has that message. Trim and Sweep may have dropped it.
func (o *Outbox[T]) Begun() bool { return len(o.sending) > 0 }

// Finish takes it for sent.
func (o *Outbox[T]) Finish() { o.endTransfer(0, Sent) }
