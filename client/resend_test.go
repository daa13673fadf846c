package client_test

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/gannetmq/gannet/client"
	"github.com/gannetmq/gannet/codec"
	"github.com/gannetmq/gannet/fuzz/rig"
)

func refusal(sequence uint64, code codec.Code) []byte {
	return codec.Refuse{Sequence: sequence, Count: 1, Failure: &codec.Error{Code: code}}.Append(nil)
}

func TestOnlyWhatHasNoAnswerIsResent(t *testing.T) {
	s, ctx := newScript(t), rig.Context(t)
	var confirmations []*client.Confirmation
	for n := range 6 {
		confirmations = append(confirmations, s.publishAsync(rig.Numbered(n, 8)))
	}
	s.wantMessages(new(uint64), rig.Span(0, 6)...)
	s.Send(codec.Confirm{Sequence: 1, Count: 1, ID: 101, Duplicate: true}.Append(refusal(3, codec.CodeStoreFull)))
	s.Send(refusal(4, codec.CodeShuttingDown))
	s.sync()
	s.Reconnect()
	s.wantMessages(new(uint64), 0, 2, 4, 5)
	s.Send(codec.Confirm{Count: 6, ID: 200, Transient: true}.Append(nil))

	for n, id := range []uint64{200, 101, 202, 0, 204, 205} {
		r := confirmations[n]
		if err := r.Wait(ctx); errors.Is(err, client.ErrStoreFull) != (n == 3) || r.ID() != id || r.Duplicate() != (n == 1) || r.Transient() != (id >= 200) {
			t.Errorf("message %d: ID %d, duplicate %v, transient %v, error %v", n, r.ID(), r.Duplicate(), r.Transient(), err)
		}
	}
}

func TestAMessageThatLeftUnansweredHasAnUnknownOutcome(t *testing.T) {
	s := newScript(t, client.NoReconnect())
	sent := s.publishAsync(rig.Numbered(0, 8))
	s.wantMessages(new(uint64), 0)
	err := sent.Wait(brief(t))
	wantError(t, "while it waits", err, client.ErrUnknownOutcome)
	wantError(t, "while it waits", err, context.DeadlineExceeded)
	rig.Check(t, s.Close())
	err = sent.Wait(rig.Context(t))
	wantError(t, "in the end", err, client.ErrUnknownOutcome)
	wantError(t, "in the end", err, client.ErrDisconnected)
}

func TestAMessageThatExpiresBeforeItLeavesIsKnownNotToBeStored(t *testing.T) {
	s := newScript(t)
	rig.Check(t, s.Close())
	rig.Until(t, "the client has noticed", func() bool { return s.Client.ID() == 0 })
	short := s.publishAsync(rig.Numbered(0, 8), client.TTL(time.Millisecond))
	s.publishAsync(rig.Numbered(1, 8), client.TTL(time.Hour))
	<-brief(t).Done()
	s.Accept()
	s.wantMessages(new(uint64), 1)
	if err := short.Wait(rig.Context(t)); !errors.Is(err, client.ErrExpired) || errors.Is(err, client.ErrUnknownOutcome) {
		t.Errorf("got %v", err)
	}
}

func TestUnconfirmedMessagesAreBoundedButForOneThatIsLarge(t *testing.T) {
	s, large := newScript(t, client.BufferSize(10_000)), make([]byte, 50_000)
	s.publishAsync(make([]byte, 3000))
	s.publishAsync(large)
	s.publishAsync(make([]byte, 3000))
	s.publishAsync(make([]byte, 3000))
	for _, payload := range [][]byte{large, large[:3000]} {
		_, err := s.Client.PublishAsync(brief(t), "a", payload, client.Persistent())
		wantError(t, "with a full buffer", err, context.DeadlineExceeded)
	}
	s.Send(codec.Confirm{Count: 2}.Append(nil))
	s.publishAsync(large)
}

func TestTheSequenceStaysWithinReachOfItsFloor(t *testing.T) {
	s, ctx := newScript(t), rig.Context(t)
	for range codec.MaxUnconfirmed {
		_, err := s.Client.PublishAsync(ctx, "a", nil, client.Persistent())
		rig.Check(t, err)
	}
	s.Send(codec.Confirm{Sequence: 1, Count: 1000}.Append(nil))
	_, err := s.Client.PublishAsync(brief(t), "a", nil, client.Persistent())
	wantError(t, "while the first has no answer", err, context.DeadlineExceeded)
	s.Send(codec.Confirm{Count: 1}.Append(nil))
	s.publishAsync(nil)
}
