package engine

import (
	"math/bits"
	"sync"
)

const (
	// maxHandedBytes is how far other loops may be behind with what a loop has
	// handed them before its publishers get no more credit.
	maxHandedBytes = 4 << 20
	parcelBytes    = 128 // about the size of a parcel
)

// handover is all that one turn of a loop has for another loop.
type handover struct {
	parcels []parcel
	// frames backs the parcels whose frames were borrowed.
	frames []byte
	// repace holds the other loop's connections whose pacing may have changed.
	repace []*conn
	// calls are made after the parcels have been delivered.
	calls []func()
	bytes int64
	// dispatch says which of the loop's dispatches the last parcel came from.
	dispatch uint64
}

// parcel is a delivery for all of a bucket, or for one subscription.
type parcel struct {
	delivery
	bucket       *bucket
	subscription *subscription
}

var handovers = sync.Pool{New: func() any { return new(handover) }}

// stage returns what this turn has for another loop.
func (l *loop) stage(to int) *handover {
	if l.staged[to] == nil {
		l.staged[to] = handovers.Get().(*handover)
		l.stagedLoops |= 1 << to
	}
	return l.staged[to]
}

// handOver stages a parcel. The frames are copied once for a loop, however many
// buckets it has.
func (l *loop) handOver(to int, d *delivery, b *bucket, s *subscription) {
	h := l.stage(to)
	p := parcel{*d, b, s}
	first := h.dispatch != l.dispatches
	if d.Buffer != nil {
		d.Buffer.Retain()
	} else {
		if first {
			h.frames = append(h.frames, d.Frames...)
		}
		p.Frames = h.frames[len(h.frames)-len(d.Frames):]
	}
	if first {
		h.bytes += int64(len(d.Frames)) + int64(d.SplitBytes)
	}
	h.parcels, h.bytes, h.dispatch = append(h.parcels, p), h.bytes+parcelBytes, l.dispatches
}

// runOn calls f on a loop, behind what this one has handed over. It allocates, so it is not for the path of messages.
func (l *loop) runOn(to *loop, f func()) {
	if to == l {
		f()
		return
	}
	h := l.stage(to.index)
	h.calls = append(h.calls, f)
}

// post hands what is staged to the other loops.
func (l *loop) post() {
	for ; l.stagedLoops != 0; l.stagedLoops &= l.stagedLoops - 1 {
		index := bits.TrailingZeros64(l.stagedLoops)
		h, to := l.staged[index], l.broker.loops[index]
		l.staged[index] = nil
		h.bytes += parcelBytes
		l.handedBytes.Add(h.bytes)
		to.inbox[l.index].Push(&h)
		to.doorbell.ring()
	}
}

// unlockRoutes lets other loops change the table again. It posts first, so a loop
// that has removed a subscription finds in its rings all that was picked for it.
func (l *loop) unlockRoutes() {
	if l.routes.Locked() {
		l.post()
		l.routes.Unlock()
	}
}

// collect takes in all that other loops have posted. What they post meanwhile
// may be left for the ring of the doorbell that comes with it.
func (l *loop) collect() {
	for index, ring := range l.inbox {
		if ring.Front() == nil {
			continue
		}
		from := l.broker.loops[index]
		for left := from.handedBytes.Load(); left > 0 && ring.Front() != nil; ring.Pop() {
			h := *ring.Front()
			bytes := h.bytes
			l.unpack(h)
			left -= bytes
			if handed := from.handedBytes.Add(-bytes); handed < maxHandedBytes && handed+bytes >= maxHandedBytes {
				from.doorbell.ring() // it may be holding back credit
			}
		}
	}
}

func (l *loop) unpack(h *handover) {
	for i := range h.parcels {
		p := &h.parcels[i]
		if p.bucket != nil {
			offerToBucket(&p.delivery, p.bucket)
		} else {
			p.subscription.take(&p.delivery)
		}
		l.outboxMeter.Release(p.Buffer)
	}
	for _, c := range h.repace {
		c.announcePace()
	}
	for _, f := range h.calls {
		f()
	}
	clear(h.parcels)
	clear(h.repace)
	*h = handover{parcels: h.parcels[:0], frames: h.frames[:0], repace: h.repace[:0]}
	handovers.Put(h)
}
