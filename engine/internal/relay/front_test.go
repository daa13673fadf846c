package relay

import (
	"errors"
	"sync/atomic"
	"testing"
	"time"

	"github.com/gannetmq/gannet/codec"
	"github.com/gannetmq/gannet/engine/internal/catalog"
	"github.com/gannetmq/gannet/engine/internal/courier"
	"github.com/gannetmq/gannet/engine/internal/partition"
	"github.com/gannetmq/gannet/queue"
)

// bench is a front with one partition, whose leaders the test plays.
type bench struct {
	*front
	stay *stay
	term uint64
}

func newBench() *bench {
	f := newFront(&Relay{config: Config{Partitions: 1}, epoch: time.Now(), leaders: make([]atomic.Uint32, 1)}, 0, func() {})
	b := &bench{front: f, stay: &f.stays[0]}
	b.elect()
	return b
}

func (b *bench) elect() {
	to := &link{node: 1, send: func(byte, []byte) {}}
	b.connect(to)
	b.term++
	b.follow(b.stay, b.outlets[to], b.term, true)
	b.flush()
}

// answer is the leader's to the oldest proposal.
func (b *bench) answer(refusal error) {
	o := outcome{codec.Confirm{Sequence: b.stay.pendings.at(0).Next, Count: 1}, refusal}
	b.readOutcomes(&coder{data: written(o.code), reading: true}, b.stay, 1, true)
}

func message(instance codec.Instance, sequence codec.Sequence) *pending {
	return &pending{Instance: instance, Sequence: sequence, Count: 1, Subjects: 1, Messages: queue.Copy([]byte("m")), Bytes: 1}
}

func TestALinksMessageDoesNotOvertakeOneThatTheLastLeaderHasRefused(t *testing.T) {
	b := newBench()
	send := func(numbers ...uint64) {
		for _, n := range numbers {
			b.enqueue(0, message(codec.Instance{1}, codec.Sequence{Next: codec.InLane(1, n), Floor: codec.InLane(1, 5)}))
		}
		b.flush()
	}
	send(5, 6)
	b.answer(codec.Errorf(codec.CodeDiskFailed, "full"))
	send(5, 6)
	b.elect()
	for place, want := range []error{errBehindGap, nil, nil} {
		if got := b.stay.pendings.at(place).Denial; !errors.Is(got, want) {
			t.Errorf("proposal %d is denied with %v, want %v", place, got, want)
		}
	}
	for _, refusal := range []error{errBehindGap, nil, nil} {
		b.answer(refusal)
	}
	if len(b.stay.gaps) > 0 {
		t.Errorf("these gaps are left: %v", b.stay.gaps)
	}
}

func TestASessionIsLeftOnlyBehindItsProposals(t *testing.T) {
	b := newBench()
	c := b.clientOf(b.port.NewClient(nil, courier.Identity{Connection: 7, Session: catalog.LinkSession()}))
	m := &member{client: c, isSession: true, scope: b.all, join: &join{asked: b.all, in: b.all}}
	b.sessions[c.Connection] = m

	waiting, own := message(codec.Instance{1}, codec.Sequence{}), message(codec.Instance{}, codec.Sequence{})
	waiting.behind, own.Sender = newParts(&partition.Proposal{}), c.Connection
	b.enqueue(0, waiting)
	b.enqueue(0, own)
	b.leave(m, leaving{})
	b.tick()
	if b.flush(); m.gone || b.stay.sent > 0 {
		t.Fatalf("it has left: %v, with %d proposals sent", m.gone, b.stay.sent)
	}
	waiting.behind.concluded = 1
	b.flush()
	b.tick()
	if b.flush(); !m.gone || b.stay.sent != 2 || b.stay.pendings.at(1).Denial != nil {
		t.Errorf("it has left: %v, with %d proposals sent", m.gone, b.stay.sent)
	}
}

func TestARepeatedAcknowledgementWaitsUntilItsJoinIsAnswered(t *testing.T) {
	b := newBench()
	c := b.clientOf(b.port.NewClient(nil, courier.Identity{Session: catalog.LinkSession()}))
	m := &member{client: c, scope: b.all, join: &join{task: c.begin(), owns: true, asked: b.all, in: b.all}}
	b.judge(m, &courier.Request{Verdict: codec.Handled, Span: codec.Span{From: 1, To: 2}})
	if b.endFrame(c); c.verdicts[0].serial != 0 {
		t.Error("it is sent while a second copy of its message would be held")
	}
	if b.conclude(m, nil); c.verdicts[0].serial == 0 {
		t.Error("it is not sent after the answer")
	}
}
