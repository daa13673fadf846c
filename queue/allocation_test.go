//go:build !race

package queue_test

import (
	"testing"

	"github.com/gannetmq/gannet/codec"
	"github.com/gannetmq/gannet/queue"
)

// tally is an Owner that counts fates.
type tally [queue.Expired + 1]int32

func (*tally) Wanted(*entry) bool { return true }

func (*tally) Encode(dst []byte, _ *entry, frames []byte, _ int32) []byte {
	return append(dst, frames...)
}

func (t *tally) Retire(_ *entry, count int32, fate queue.Fate) { t[fate] += count }

func TestASteadyJamAllocatesNothing(t *testing.T) {
	var (
		outbox queue.Outbox[int]
		meter  queue.Meter
		fates  tally
	)
	outbox.Open(&fates, &meter, 1<<20)
	address, body, out := codec.AppendSubject(nil, "a"), make([]byte, 10_000), make([]byte, 0, 1<<20)
	frame := codec.AppendBare(nil, codec.DefaultClass, address, body[:100])
	push := func(run queue.Run) {
		run.Keep(&meter)
		outbox.Push(&run, 0, 0)
		meter.Release(run.Buffer)
	}
	jam := func() {
		for n := range 100 {
			push(queue.Run{Frames: frame, Count: 1, Class: codec.NewClass(codec.NonPersistent, n%4, 1+n%3), Deadline: queue.Time(n % 5)})
		}
		var chain queue.Chain
		chain.Append(&meter, body, len(body))
		push(queue.SplitRun(&meter, &codec.Envelope{Address: address, Class: codec.DefaultClass, BodyBytes: len(body)}, chain.First, 0))
		outbox.Shed(outbox.Bytes()-1000, func(*entry) bool { return false })
		outbox.Sweep(1)
		outbox.Fill(out, cap(out), codec.DefaultPacketBytes, queue.JamTime)
	}
	if n := testing.AllocsPerRun(100, jam); n != 0 {
		t.Errorf("%v allocations", n)
	}
	if min(fates[queue.Sent], fates[queue.Dropped], fates[queue.Expired]) == 0 {
		t.Errorf("the jam did not meet every fate: %v", fates)
	}
}

func TestASetThatSlidesRarelyAllocates(t *testing.T) {
	const steps = 100_000
	for _, backlog := range []uint64{0, 10, 1000, 200_000} {
		s, next := fragmented(backlog), 3*backlog
		n := testing.AllocsPerRun(3, func() {
			for range steps {
				s.Add(one(next))
				s.Add(one(next + 1))
				first := s.First(queue.Everything).From
				if next += 3; !s.Contains(next-2) || s.Remove(codec.Span{From: first, To: first + 2}) != 2 {
					t.Fatalf("the set has lost its way at %d", next)
				}
			}
		})
		if n > 2 { // the list of chunks moves on through memory
			t.Errorf("with a backlog of %d: %v allocations in %d steps", backlog, n, steps)
		}
	}
}
