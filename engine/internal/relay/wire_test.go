package relay

import (
	"bytes"
	"testing"
	"time"

	"github.com/gannetmq/gannet/codec"
	"github.com/gannetmq/gannet/engine/internal/courier"
	"github.com/gannetmq/gannet/engine/internal/partition"
	"github.com/gannetmq/gannet/queue"
)

// layout is a record's body with a value in each field, and the making of an empty one.
type layout struct {
	sample func(*coder)
	empty  func() func(*coder)
}

func layoutOf[T any](sample T, code func(*T, *coder)) layout {
	return layout{func(c *coder) { code(&sample, c) }, func() func(*coder) {
		v := new(T)
		return func(c *coder) { code(v, c) }
	}}
}

func layouts() []layout {
	among, failure, frames := new(queue.Set), codec.Errorf(codec.CodeInUse, "taken"), queue.Copy([]byte("frames"))
	among.Add(codec.Span{From: 3, To: 9})
	frames.Next = queue.Copy([]byte("body"))
	return []layout{
		layoutOf(identity{Identity: courier.Identity{Connection: 7, Instance: codec.Instance{1}, Namespace: codec.Namespace{Group: "\xff", Product: "p"}, MQTT: true, Born: -1}, user: "u"}, (*identity).code),
		layoutOf(interest{client: 1, pattern: codec.AppendSubject(nil, "a.>"), terms: codec.Terms{Durable: "d", Retries: true, RetryCount: -1}, paused: true}, (*interest).code),
		layoutOf(lost, (*leaving).code),
		layoutOf(attachment{term: 2, tenure: 3, floor: 4, places: map[uint64]*places{5: {1: 6}}}, (*attachment).code),
		layoutOf(request{1, courier.Request{Kind: courier.ToSendRetained, Priority: 15, Details: &courier.Details{IsNew: true, Among: among}}}, (*request).code),
		layoutOf(partition.Proposal{Space: []byte("s"), Count: 1, Bytes: 10, Messages: frames, Notes: queue.Copy([]byte("n")), Offsets: queue.Copy([]byte{0, 0}), Denial: failure}, func(p *partition.Proposal, c *coder) { c.proposal(p) }),
		layoutOf(outcome{codec.Confirm{Sequence: 1, Count: 2, ID: 3, Duplicate: true}, failure}, (*outcome).code),
		layoutOf(answer{&[]codec.Item{{Count: 1}}, failure}, (*answer).code),
		layoutOf(settlement{9, true}, (*settlement).code),
		layoutOf(joined{true, &courier.Session{Present: true}, nil}, (*joined).code),
		layoutOf(courier.Delivery{Run: queue.Run{Frames: frames.B, Buffer: frames, Count: 1, SplitBytes: 4, Deadline: time.Hour}}, func(d *courier.Delivery, c *coder) { c.delivery(d, time.Minute) }),
	}
}

func written(code func(*coder)) []byte {
	var c coder
	code(&c)
	return c.data
}

func TestEachRecordIsReadAsItWasWrittenOrNotAtAll(t *testing.T) {
	for i, l := range layouts() {
		data := written(l.sample)
		for end := range len(data) + 1 {
			code, c := l.empty(), coder{data: data[:end], reading: true}
			if code(&c); c.bad != (end < len(data)) {
				t.Errorf("layout %d: reading %d of %d bytes fails: %v", i, end, len(data), c.bad)
			} else if !c.bad && !bytes.Equal(written(code), data) {
				t.Errorf("layout %d: %q is read as %q", i, data, written(code))
			}
		}
	}
}

func FuzzRecords(f *testing.F) {
	all := layouts()
	for i, l := range all {
		f.Add(uint8(i), written(l.sample))
	}
	f.Fuzz(func(t *testing.T, which uint8, data []byte) {
		c := coder{data: data, reading: true}
		if all[int(which)%len(all)].empty()(&c); !bytes.HasSuffix(data, c.data) {
			t.Errorf("%q is left of %q", c.data, data)
		}
	})
}
