package queue_test

import (
	"bytes"
	"maps"
	"math"
	"slices"
	"strconv"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/gannetmq/gannet/codec"
	"github.com/gannetmq/gannet/queue"
)

// entry is tagged with the ID of its next message.
type entry = queue.Entry[int]

// history takes an Outbox and the model through the same random steps. It is the
// outbox's Owner too. A message's subject is its ID.
type history struct {
	outbox queue.Outbox[int]
	meter  queue.Meter
	model  model
	now    queue.Time

	// By ID.
	pushed []*waiting
	bodies [][]byte

	// kept has a reference to each persistent run, to see that the outbox gives up its own.
	kept []*queue.Buffer

	departures []departure
	receiver   codec.Reassembler[arrival]
	marks      map[queue.Mark]int // how many had been pushed
}

type arrival struct {
	id   int
	body []byte
}

func (h *history) Wanted(e *entry) bool { return !h.pushed[e.Tag].unwanted }

func (*history) Encode(dst []byte, _ *entry, frames []byte, _ int32) []byte {
	return append(dst, frames...)
}

func (h *history) Retire(e *entry, count int32, fate queue.Fate) {
	for range count {
		h.departures = append(h.departures, departure{e.Tag, fate})
		e.Tag++
	}
}

func newHistory(t *rapid.T) *history {
	h := &history{now: time.Second, model: model{limitBytes: 2000}, marks: map[queue.Mark]int{}}
	h.model.patience = rapid.SampledFrom([]queue.Time{0, 1, 10, 1000}).Draw(t, "patience") * time.Millisecond
	h.outbox.PersistentPatience = h.model.patience
	h.outbox.Open(h, &h.meter, h.model.limitBytes)
	return h
}

// wander takes random steps, among some that send and all others.
func (h *history) wander(t *rapid.T, steps map[string]func(*rapid.T)) {
	maps.Copy(steps, map[string]func(*rapid.T){
		"push a run": h.pushRun, "push many runs": h.pushRuns, "push a split message": h.pushSplit,
		"shed": h.shed, "trim": h.trim, "sweep": h.sweep, "abandon": h.abandon, "wait": h.wait, "": h.compare,
	})
	for range 3 { // for longer histories than rapid makes by itself
		t.Repeat(steps)
	}
}

func (h *history) wantNothingLeft(t *rapid.T) {
	h.compare(t)
	if !h.outbox.Empty() || h.meter != 0 || len(h.receiver.All()) > 0 {
		t.Fatalf("in the end: empty %v, %d bytes metered, %d streams open", h.outbox.Empty(), h.meter, len(h.receiver.All()))
	}
	if slices.ContainsFunc(h.kept, (*queue.Buffer).Shared) {
		t.Fatal("the outbox still holds a persistent message's memory")
	}
}

func TestOutboxAgreesWithAList(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		h := newHistory(t)
		h.wander(t, map[string]func(*rapid.T){"fill": h.fill, "fill again": h.fill, "rewind": h.rewind, "hold back": h.holdBack})
		h.outbox.HoldBack(0)
		h.model.heldBack = 0
		h.fillWith(t, math.MaxInt32, codec.DefaultPacketBytes)
		h.wantNothingLeft(t)
	})
}

func TestAnOutboxThatIsOpenedAgainHoldsNothingBack(t *testing.T) {
	h := &history{marks: map[queue.Mark]int{}}
	h.outbox.HoldBack(codec.MaxPriority)
	h.outbox.Open(h, &h.meter, 2000)
	if h.pushLike(waiting{class: codec.NewClass(codec.NonPersistent, codec.MaxQoS, codec.MinPriority)}, 1); !h.outbox.Ready() {
		t.Error("a message is held back")
	}
}

func TestPersistentMessagesKeepTheirOrderUntilPatienceEnds(t *testing.T) {
	for waited, want := range map[queue.Time][]departure{time.Second - 1: {{id: 0}, {id: 1}}, time.Second: {{id: 1}, {id: 0}}} {
		h := &history{marks: map[queue.Mark]int{}}
		h.outbox.PersistentPatience = time.Second
		h.outbox.Open(h, &h.meter, 2000)
		for _, priority := range []int{1, 9} {
			h.pushLike(waiting{class: codec.NewClass(codec.Persistent, codec.MaxQoS, priority)}, 1)
		}
		if h.outbox.Fill(nil, 1000, codec.DefaultPacketBytes, waited); !slices.Equal(h.departures, want) {
			t.Errorf("after %v: %v, want %v", waited, h.departures, want)
		}
	}
}

func (h *history) drawRun(t *rapid.T) waiting {
	priority := rapid.SampledFrom([]int{1, 2, 8, 15}).Draw(t, "priority")
	mode := rapid.SampledFrom([]codec.Mode{codec.NonPersistent, codec.NonPersistent, codec.Persistent}).Draw(t, "mode")
	w := waiting{run: len(h.pushed), arrival: h.now, class: codec.NewClass(mode, rapid.IntRange(0, 3).Draw(t, "qos"), priority)}
	if ttl := rapid.SampledFrom([]time.Duration{0, 0, 1, 5, 20}).Draw(t, "ttl"); ttl > 0 {
		w.deadline = h.now + ttl*time.Millisecond
	}
	return w
}

// newMessage adds a message like w to the model.
func (h *history) newMessage(w waiting, bodyBytes int) (*waiting, codec.Address, []byte) {
	w.id = len(h.pushed)
	h.pushed, h.bodies = append(h.pushed, &w), append(h.bodies, patterned(w.id, bodyBytes))
	h.model.messages = append(h.model.messages, &w)
	return &w, codec.AppendSubject(nil, strconv.Itoa(w.id)), h.bodies[w.id]
}

// meterOf returns the meter for a message's memory. The outbox's has no part in a persistent one.
func (h *history) meterOf(class codec.Class) *queue.Meter {
	if class.Persistent() {
		return new(queue.Meter)
	}
	return &h.meter
}

func (h *history) push(run queue.Run, firstID int) {
	run.Keep(h.meterOf(run.Class))
	h.outbox.Push(&run, firstID, h.now)
	if run.Class.Persistent() {
		h.kept = append(h.kept, run.Buffer)
	} else {
		h.meter.Release(run.Buffer)
	}
	h.marks[h.outbox.Mark()] = len(h.pushed)
}

func (h *history) pushLike(like waiting, sizes ...int) {
	like.run = len(h.pushed)
	run := queue.Run{Class: like.class, Deadline: like.deadline, Count: int32(len(sizes))}
	for _, size := range sizes {
		w, address, body := h.newMessage(like, size)
		frame := codec.AppendBare(nil, w.class, address, body)
		run.Frames, w.frameBytes = append(run.Frames, frame...), len(frame)
	}
	h.push(run, like.run)
}

func (h *history) pushRun(t *rapid.T) {
	h.pushLike(h.drawRun(t), rapid.SliceOfN(rapid.IntRange(0, 80), 1, 6).Draw(t, "sizes")...)
}

// pushRuns pushes enough of one class, at times, for its ring to grow.
func (h *history) pushRuns(t *rapid.T) {
	like := h.drawRun(t)
	for range rapid.IntRange(2, 20).Draw(t, "runs") {
		h.pushLike(like, 1)
	}
}

func (h *history) pushSplit(t *rapid.T) {
	w, address, body := h.newMessage(h.drawRun(t), rapid.SampledFrom([]int{1, 100, 999, 1001, 5000}).Draw(t, "size"))
	var chain queue.Chain
	for piece := range slices.Chunk(body, 100) {
		chain.Append(h.meterOf(w.class), piece, len(body))
	}
	run := queue.SplitRun(h.meterOf(w.class), &codec.Envelope{Address: address, Class: w.class, BodyBytes: len(body)}, chain.First, w.deadline)
	w.frameBytes, w.splitBytes = len(run.Frames), len(body)
	h.push(run, w.id)
}

func (h *history) fill(t *rapid.T) {
	h.fillWith(t, rapid.IntRange(0, 1500).Draw(t, "room"), rapid.IntRange(1, 400).Draw(t, "packet size"))
}

func (h *history) fillWith(t *rapid.T, room, packetBytes int) {
	const before = "before"
	out := h.outbox.Fill([]byte(before), room, packetBytes, h.now)[len(before):]
	if want := h.model.fill(room, packetBytes, h.now); len(out) != want {
		t.Fatalf("Fill added %d bytes, want %d", len(out), want)
	}
	var want, got []int
	for _, d := range h.model.departures {
		if d.fate == queue.Sent {
			want = append(want, d.id)
		}
	}
	for len(out) > 0 {
		frame := codec.First(out)
		out = out[len(frame):]
		whole, err := h.receive(frame)
		if err != nil {
			t.Fatal(err)
		}
		if whole != nil {
			if got = append(got, whole.id); !bytes.Equal(whole.body, h.bodies[whole.id]) {
				t.Fatalf("message %d arrived with another body", whole.id)
			}
		}
	}
	if !slices.Equal(got, want) {
		t.Fatalf("messages %v arrived, want %v", got, want)
	}
}

// receive returns the message that a frame completes, if any.
func (h *history) receive(frame codec.Frame) (*arrival, error) {
	switch frame.Type() {
	case codec.TypeAbort:
		_, err := h.receiver.Abort(frame)
		return nil, err
	case codec.TypePacket:
		u, data, err := h.receiver.Add(frame)
		if err != nil {
			return nil, err
		}
		if u.Kept.body = append(u.Kept.body, data...); !u.Whole() {
			return nil, nil
		}
		return new(h.receiver.End(u)), nil
	}
	var e codec.Envelope
	body, err := e.Parse(frame)
	if err != nil {
		return nil, err
	}
	id, err := strconv.Atoi(e.Address.String())
	if err != nil || !e.Split {
		return &arrival{id, body}, err
	}
	u, err := h.receiver.Begin(&e)
	if err == nil {
		u.Kept.id = id
	}
	return nil, err
}

func (h *history) shed(t *rapid.T) {
	target := h.outbox.Bytes() - rapid.IntRange(0, h.outbox.Bytes()).Draw(t, "excess")
	spared := rapid.IntRange(2, codec.MaxQoS+1).Draw(t, "spared QoS")
	got := h.outbox.Shed(target, func(e *entry) bool { return e.Class.QoS() >= spared })
	if want := h.model.shed(target, spared); got != want {
		t.Fatalf("Shed returned %v", got)
	}
}

func (h *history) trim(t *rapid.T) {
	target := h.outbox.HeldBytes() - rapid.IntRange(0, h.outbox.HeldBytes()).Draw(t, "excess")
	h.outbox.Trim(target)
	h.model.trim(target)
}

func (h *history) sweep(t *rapid.T) {
	h.outbox.Sweep(h.now)
	h.model.sweep(h.now)
	slices.SortFunc(h.departures, func(a, b departure) int { return a.id - b.id }) // a sweep promises no order
	if h.outbox.HasExpired(h.now) {
		t.Fatal("HasExpired after a sweep")
	}
}

func (h *history) rewind(*rapid.T) {
	h.outbox.Rewind()
	h.model.rewind()
	h.receiver = codec.Reassembler[arrival]{}
}

func (h *history) holdBack(t *rapid.T) {
	h.model.heldBack = rapid.SampledFrom([]int{0, 0, 0, 1, 2, 9, 15}).Draw(t, "priority")
	h.outbox.HoldBack(h.model.heldBack)
}

func (h *history) abandon(t *rapid.T) {
	if len(h.model.messages) == 0 {
		t.Skip("nothing waits")
	}
	run := h.model.messages[rapid.IntRange(0, len(h.model.messages)-1).Draw(t, "message")].run
	for _, w := range h.model.messages {
		w.unwanted = w.unwanted || w.run == run
	}
}

func (h *history) wait(t *rapid.T) {
	h.now += time.Duration(rapid.IntRange(1, 4).Draw(t, "milliseconds")) * time.Millisecond
}

// compare follows each step. As the model lets each message leave once, equal
// departures mean that the outbox retires each once.
func (h *history) compare(t *rapid.T) {
	o, m := &h.outbox, &h.model
	if !slices.Equal(h.departures, m.departures) {
		t.Fatalf("these left: %v\nwant: %v", h.departures, m.departures)
	}
	h.departures, m.departures = nil, nil

	oldestID, age := len(h.pushed), queue.Time(0)
	if len(m.messages) > 0 {
		oldestID, age = m.messages[0].id, h.now-m.messages[0].arrival
	}
	type gauges struct {
		Bytes, Ahead, Held, Persistent int
		Age                            queue.Time
		Empty, Ready, HoldsBack        bool
	}
	got := gauges{o.Bytes(), o.BytesAhead(8), o.HeldBytes(), o.PersistentBytes(), o.Age(h.now), o.Empty(), o.Ready(), o.HoldsBack()}
	want := gauges{m.size(1), m.size(8), m.held(), m.persistentBytes(), age, len(m.messages)+m.abortsOwed == 0, m.ready(), m.heldBack > 0}
	if got != want {
		t.Fatalf("got %+v\nwant %+v", got, want)
	}
	for mark, pushed := range h.marks {
		if o.Passed(mark) != (oldestID >= pushed) {
			t.Fatalf("Passed is %v for the first %d messages, and the oldest is %d", o.Passed(mark), pushed, oldestID)
		}
	}
	if slices.ContainsFunc(m.messages, func(w *waiting) bool { return w.fate(h.now) == queue.Expired }) && !o.HasExpired(h.now) {
		t.Fatal("HasExpired misses a message")
	}
}
