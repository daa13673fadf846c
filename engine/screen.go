package engine

import (
	"bytes"
	"iter"

	"github.com/gannetmq/gannet/codec"
)

// A subscription whose pattern lies wholly within its user's rules gets what it
// matches unseen. Only a screened one has the address of each run looked at.

func (s *subscription) setScreen(reach codec.Reach) {
	if s.screen = (codec.Screen{}); reach != codec.Everything {
		s.screen = s.conn.grant.Reads.Screen(codec.Address(s.pattern))
	}
}

func (s *subscription) screened() bool { return s.screen != codec.Screen{} }

// mayRead goes by the user's newest rules. Any goroutine may call it.
func (s *subscription) mayRead(address codec.Address) bool {
	return s.conn.session.Grant().Reads.Allows(address)
}

// mayReadAll remembers a yes for the next subscription, which often has the same screen.
func (s *subscription) mayReadAll(d *delivery) bool {
	rules := s.conn.grant.Reads
	if d.passed == s.screen {
		return true
	}
	if d.mixed && !rules.AllowsEach(d.Frames, s.pattern[1:]) || !d.mixed && !rules.Allows(codec.Frame(d.Frames).Address()) {
		return false
	}
	d.passed = s.screen
	return true
}

// stretch is consecutive frames of a run.
type stretch struct {
	frames []byte
	// first is the place of the first in the run.
	first, count int32
}

// readable yields the stretches of a run that rules allow.
func readable(frames []byte, rules *codec.Filter) iter.Seq[stretch] {
	return func(yield func(stretch) bool) {
		var (
			s       stretch
			last    codec.Address
			allowed bool
		)
		for place := int32(0); len(frames) > 0; place++ {
			frame := codec.First(frames)
			if address := frame.Address(); !bytes.Equal(address, last) {
				last, allowed = address, rules.Allows(address)
			}
			switch {
			case allowed && s.count == 0:
				s = stretch{frame, place, 1}
			case allowed:
				s.frames, s.count = s.frames[:len(s.frames)+len(frame)], s.count+1
			case s.count > 0 && !yield(s):
				return
			default:
				s.count = 0
			}
			frames = frames[len(frame):]
		}
		if s.count > 0 {
			yield(s)
		}
	}
}

// offerReadable offers what the user may read of a delivery. The rest is not
// offered, and so is no loss.
func (s *subscription) offerReadable(d *delivery) {
	if !d.mixed {
		return
	}
	for stretch := range readable(d.Frames, s.conn.grant.Reads) {
		part := *d
		part.Frames, part.Count, part.id, part.passed = stretch.frames, stretch.count, d.id+uint64(stretch.first), s.screen
		if s.offer(&part); d.Buffer == nil {
			s.conn.loop.outboxMeter.Release(part.Buffer)
		}
	}
}

// appendReadable is appendRun for messages that have waited through a change of
// rules. Those that are forbidden by now count as dropped.
func (c *conn) appendReadable(dst []byte, t *tag, frames []byte, count int32) []byte {
	for stretch := range readable(frames, c.grant.Reads) {
		dst = c.appendRun(dst, originOf(t.subscription, t.source, t.id+uint64(stretch.first)), stretch.frames, stretch.count)
		count -= stretch.count
	}
	if count > 0 { // which are about to be retired as sent
		c.loop.stats.Delivered -= uint64(count)
		c.loop.stats.Dropped += uint64(count)
		t.subscription.dropped += uint64(count)
		c.noteNews(t.subscription)
	}
	return dst
}
