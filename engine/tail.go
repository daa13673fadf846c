package engine

import (
	"sync/atomic"

	"github.com/gannetmq/gannet/codec"
	"github.com/gannetmq/gannet/queue"
)

// A tail is a subscription that only watches. It gets a sample of what matches, messages for any
// included. It is nobody's receiver, so it takes no turn, paces nobody, and keeps nothing from being held.

type sampler struct {
	// Only the tail's loop looks into this.
	queue.Sampler
	// restsUntil tells other loops to hand it nothing before then, and only to count what they passed over.
	restsUntil atomic.Int64
	passedOver atomic.Uint64
}

func (s *subscription) isTail() bool { return s.sampler != nil }

// offerSample offers a tail the start of a delivery, and passes over the rest without looking at it.
func (s *subscription) offerSample(d *delivery) {
	c, taken := s.conn.carrier(), int32(0)
	var one delivery // which the recursion would put on the heap if it were inside the loop
	for rest := d.Frames; len(rest) > 0; taken++ {
		frame := codec.First(rest)
		if rest = rest[len(frame):]; !s.sampler.Takes(len(frame)+int(d.SplitBytes), int(s.waiting), c.loop.now) || s.waiting > 0 && c.jam.HeldBytes() > burstBytes {
			s.sampler.restsUntil.Store(int64(c.loop.now + queue.SampleInterval))
			break
		}
		if s.sampler.Skipped += s.sampler.passedOver.Swap(0); s.sampler.Skipped > 0 {
			c.sendLoss(codec.Loss{Subscription: s.id, Dropped: s.sampler.Skipped})
			s.sampler.Skipped = 0
		}
		one = *d
		one.Frames, one.Count, one.id, one.sampled = frame, 1, d.id+uint64(taken), true
		if s.offer(&one); d.Buffer == nil {
			c.loop.outboxMeter.Release(one.Buffer)
		}
	}
	s.sampler.Skipped += uint64(d.Count - taken)
}

// passOver spares a delivery the copy to another loop, if that is only for tails that would take none of it.
// It leaves a tail with deny rules to its own loop, as the count must not give away what those hide.
func (l *loop) passOver(d *delivery, b *bucket) bool {
	if b.Gateway != nil { // which has no tails, and stands for the other buckets of its node
		return false
	}
	l.routes.Lock()
	for _, member := range b.Members {
		if s := member.Subscription; !s.isTail() || int64(l.now) >= s.sampler.restsUntil.Load() || s.conn.session.Grant().Reads.HasDenials() {
			return false
		}
	}
	for _, member := range b.Members {
		member.Subscription.sampler.passedOver.Add(uint64(d.Count))
	}
	return true
}

// showTails offers them a message for any.
func (l *loop) showTails(d *delivery, buckets []*bucket) {
	if l.broker.tails.Load() == 0 {
		return
	}
	l.routes.Lock()
	for _, b := range buckets {
		for _, member := range b.Tails() {
			l.offerTo(member.Subscription, d)
		}
	}
}
