package engine_test

import (
	"context"
	"testing"

	"github.com/gannetmq/gannet/client"
	"github.com/gannetmq/gannet/codec"
	"github.com/gannetmq/gannet/engine"
	"github.com/gannetmq/gannet/fuzz/rig"
)

// linkToMock returns a broker with a link from "a" to one that the test plays.
func linkToMock(t *testing.T) (*site, *rig.Mock) {
	t.Helper()
	s := newSite(t, engine.StoreConfig{Transient: true}) // first, as it waits for its turn, in which the mock's client would reconnect
	far := rig.NewMock(t)
	ended, cancel := context.WithCancel(s.ctx)
	cancel()
	_ = far.Client.Drain(ended) // so that only the link connects
	l, added := client.Link{From: "a", To: "b", Remote: far.LocalAddr().String()}, make(chan error, 1)
	go func() { added <- errorOf(s.c.AddLink(s.ctx, l)) }()
	far.Reconnect()
	rig.Check(t, <-added)
	return s, far
}

// cutShort takes the last byte from a small frame, and from the length in its header.
func cutShort(frame []byte) []byte {
	frame[0]--
	return frame[:len(frame)-1]
}

func TestAMalformedAnswerAcknowledgesNothing(t *testing.T) {
	rig.Alone(t, "it expects a link to be one connection")
	t.Parallel()
	for name, answer := range map[string]func(sequence uint64) []byte{
		"CONFIRM": func(sequence uint64) []byte {
			return cutShort(codec.Confirm{Sequence: sequence, Count: 1}.Append(nil))
		},
		"REFUSE": func(sequence uint64) []byte {
			return cutShort(codec.Refuse{Sequence: sequence, Count: 1, Failure: &codec.Error{Code: codec.CodeTooLarge}}.Append(nil))
		},
	} {
		t.Run(name, func(t *testing.T) {
			s, far := linkToMock(t)
			s.store("a", 0, 1, 8)
			sequence := rig.Expect(far.Raw, codec.TypeSequence, codec.ParseSequence).Next
			far.Send(answer(sequence))
			s.awaitLog("malformed")
			far.Reconnect()
			wantEqual(t, "what is sent again", rig.Expect(far.Raw, codec.TypeSequence, codec.ParseSequence).Next, sequence)
			far.Send(codec.Confirm{Sequence: sequence, Count: 1}.Append(nil))
			s.awaitLinkCounts(linkCounts{taken: 1})
		})
	}
}

func TestAPacedLinkWithNothingWaitingDoesNotHoldUpAShutdown(t *testing.T) {
	rig.Alone(t, "it expects a link to be one connection")
	s, far := linkToMock(t)
	s.store("a", 0, 1, 8)
	sequence := rig.Expect(far.Raw, codec.TypeSequence, codec.ParseSequence).Next
	far.Send(codec.Confirm{Sequence: sequence, Count: 1}.Append(codec.Pace{Priority: codec.MaxPriority}.Append(nil)))
	s.awaitLinkCounts(linkCounts{taken: 1}) // so it has heard the PACE
	rig.Check(t, s.c.Close())

	stopped := make(chan error, 1)
	go func() { stopped <- s.Shutdown(s.ctx) }()
	for frame := far.Next(); frame != nil; frame = far.Next() {
		if frame.Type() == codec.TypePing { // or the link would end for the silence
			far.Send(codec.OK{Token: 1}.Append(nil))
		}
	}
	rig.Check(t, far.Close())
	rig.Check(t, <-stopped)
}
