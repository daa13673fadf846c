package engine

import (
	"bytes"
	"iter"

	"github.com/gannetmq/gannet/codec"
)

// A subscription whose pattern lies wholly within its user's rules gets what it
// matches unseen. Only a screened one has the address of each run looked at.
// Messages that have an original address are screened by the deny rules in any case.

func (s *subscription) setScreen(reach codec.Reach) {
	if s.screen = (codec.Screen{}); reach != codec.Everything {
		s.screen = s.conn.grant.Reads.Screen(codec.Address(s.pattern))
	}
}

func (s *subscription) screened() bool { return s.screen != codec.Screen{} }

// screenFor returns the zero value if the subscription may read all of a delivery unseen.
func (s *subscription) screenFor(d *delivery) codec.Screen {
	if rules := s.conn.grant.Reads; !s.screened() && d.hasOriginal && rules.HasDenials() {
		return rules.Denials()
	}
	return s.screen
}

// mayRead goes by the user's newest rules. The original may be nil. Any goroutine may call it.
func (s *subscription) mayRead(address, original codec.Address) bool {
	return s.conn.session.Grant().Reads.AllowsMessage(address, original)
}

// mayReadAll remembers a yes for the next subscription, which often has the same screen.
func (s *subscription) mayReadAll(d *delivery) (all bool) {
	rules, screen := s.conn.grant.Reads, s.screenFor(d)
	switch {
	case screen == d.passed || screen == codec.Screen{}:
		return true
	case !d.mixed:
		all = rules.AllowsFrame(d.Frames)
	case !d.hasOriginal:
		all = rules.AllowsEach(d.Frames, s.pattern[1:])
	default:
		for first := range readable(d.Frames, rules) {
			all = first.count == d.Count
			break
		}
	}
	if all {
		d.passed = screen
	}
	return all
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
			s                  stretch
			last, lastOriginal codec.Address
			allowed            bool
		)
		for place := int32(0); len(frames) > 0; place++ {
			frame := codec.First(frames)
			if address, original := frame.Address(), frame.Original(); !bytes.Equal(address, last) || !bytes.Equal(original, lastOriginal) {
				last, lastOriginal, allowed = address, original, rules.AllowsMessage(address, original)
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
	var part delivery // which the recursion would put on the heap if it were inside the loop
	for stretch := range readable(d.Frames, s.conn.grant.Reads) {
		part = *d
		part.Frames, part.Count, part.id, part.passed = stretch.frames, stretch.count, d.id+uint64(stretch.first), s.screenFor(d)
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
	if count > 0 {
		c.dropAfterAll(t.subscription, codec.Frame(frames).Class(), count)
	}
	return dst
}
