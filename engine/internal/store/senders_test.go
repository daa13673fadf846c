package store_test

import (
	"testing"

	"github.com/gannetmq/gannet/codec"
	"github.com/gannetmq/gannet/engine/internal/store"
)

// sender returns a function that stores one message, and keeps no log.
func (s script) sender() func(from codec.Instance, sequence uint64) {
	p := s.record(to("a"))
	return func(from codec.Instance, sequence uint64) {
		s.fx.Reset()
		p.Number, p.ID, p.Instance, p.Next = s.state.NextNumber, max(p.ID, s.state.NextID), from, sequence
		must(s.t, s.state.Publish(p, store.Place{File: segment(s.tail)}, &s.fx))
	}
}

func TestTheClientThatIsSilentLongestIsForgottenButNoLink(t *testing.T) {
	const limit = 200_000
	s, link := newScript(t), instances[2]
	send := s.sender()
	instance := func(i int) codec.Instance { return codec.Instance{1, byte(i), byte(i >> 8), byte(i >> 16)} }
	send(link, codec.InLane(1, 0))
	for i := range limit {
		send(instance(i), 0)
	}
	send(instance(0), 0)
	s.takeCheckpoint()
	s.restore()
	send(instance(limit), 0)
	for i, want := range []uint32{1, 0, 1} {
		if got := s.state.Recall(instance(i), 0).Count; got != want {
			t.Errorf("client %d has %d receipts, want %d", i, got, want)
		}
	}
	if got := s.state.Recall(link, codec.InLane(1, 0)); got.ID != idAt(start) {
		t.Errorf("the link has the receipt %+v", got)
	}
}

func TestALinkWhoseFloorStandsStillLosesItsOldestReceiptsAndStoresNothingTwice(t *testing.T) {
	const sent, forgotten = codec.MaxUnconfirmed + 2, codec.MaxUnconfirmed / 8
	s, link := newScript(t), instances[2]
	send := s.sender()
	sequence := func(i uint64) uint64 { return codec.InLane(3, 2*i) } // the gaps keep the receipts apart
	for i := range uint64(sent) {
		send(link, sequence(i))
	}
	for i, want := range map[uint64]store.Receipt{
		0:             belowFloor(sequence(0)),
		forgotten - 1: belowFloor(sequence(forgotten - 1)),
		forgotten:     {Sequence: sequence(forgotten), ID: idAt(start) + forgotten, Count: 1},
		sent - 1:      {Sequence: sequence(sent - 1), ID: idAt(start) + sent - 1, Count: 1},
	} {
		if send(link, sequence(i)); s.fx.Receipts[0] != want || s.state.Messages != sent {
			t.Errorf("message %d again: %+v, want %+v; %d are stored", i, s.fx.Receipts, want, s.state.Messages)
		}
	}
}
