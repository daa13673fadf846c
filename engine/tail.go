package engine

import "github.com/gannetmq/gannet/codec"

// A tail is a subscription that only watches. It gets a sample of what matches, messages for any
// included. It is nobody's receiver, so it takes no turn, paces nobody, and keeps nothing from being held.

func (s *subscription) isTail() bool { return s.sampler != nil }

// offerSample offers a tail the start of a delivery, and passes over the rest without looking at it.
func (s *subscription) offerSample(d *delivery) {
	c, taken := s.conn, int32(0)
	var one delivery // which the recursion would put on the heap if it were inside the loop
	for rest := d.Frames; len(rest) > 0; taken++ {
		frame := codec.First(rest)
		if rest = rest[len(frame):]; !s.sampler.Takes(len(frame)+int(d.SplitBytes), int(s.waiting), c.loop.now) || s.waiting > 0 && c.jam.HeldBytes() > burstBytes {
			break
		}
		if s.sampler.Skipped > 0 {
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

// showTails offers them a message for any.
func (l *loop) showTails(d *delivery, buckets []*bucket) {
	if l.broker.tails.Load() == 0 {
		return
	}
	l.routes.Lock()
	for _, b := range buckets {
		for _, member := range b.Members {
			if member.Subscription.isTail() {
				l.offerTo(member.Subscription, d)
			}
		}
	}
}
