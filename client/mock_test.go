package client_test

import (
	"encoding/binary"
	"slices"
	"testing"

	"github.com/gannetmq/gannet/client"
	"github.com/gannetmq/gannet/codec"
	"github.com/gannetmq/gannet/fuzz/rig"
)

// script is a mock broker, for orders of events that a real one makes only by chance.
type script struct {
	*rig.Mock
	t *testing.T
	// subscription is the last that the client asked for.
	subscription codec.Subscribe
}

func newScript(t *testing.T, options ...client.ConnectOption) *script {
	return &script{Mock: rig.NewMock(t, options...), t: t}
}

func aside(call func() error) chan error {
	done := make(chan error, 1)
	go func() { done <- call() }()
	return done
}

func (s *script) subscribe(options ...client.SubscribeOption) *rig.Inbox {
	s.t.Helper()
	in, ctx := rig.NewInbox(s.t), rig.Context(s.t)
	done := aside(func() (err error) {
		in.Subscription, err = s.Client.Subscribe(ctx, "a", in.Handle, options...)
		return err
	})
	s.admit()
	rig.Check(s.t, receive(s.t, done))
	return in
}

func (s *script) admit() {
	s.t.Helper()
	s.subscription = rig.Expect(s.Raw, codec.TypeSubscribe, codec.ParseSubscribe)
	s.Send(codec.OK{Token: s.subscription.Token}.Append(nil))
}

func (s *script) refuse(code codec.Code) {
	s.t.Helper()
	s.Send((&codec.Error{Code: code}).Append(nil, rig.Expect(s.Raw, codec.TypeSubscribe, codec.ParseSubscribe).Token))
}

var persistent = codec.NewClass(codec.Persistent, codec.MaxQoS, codec.MinPriority)

// announce says that the next message has n as its ID and number.
func (s *script) announce(n int, owed bool) {
	origin := codec.Origin{Subscription: s.subscription.Subscription, ID: uint64(n)}
	s.Send(codec.Stored{Number: uint64(n), Deliveries: 1, Owed: owed}.Append(origin.Append(nil)))
}

// deliver sends Numbered messages, which are owed unless the subscription is a replay.
func (s *script) deliver(numbers ...int) {
	for _, n := range numbers {
		s.announce(n, !s.subscription.Observes())
		s.Send(codec.AppendBare(nil, persistent, s.subscription.Pattern, rig.Numbered(n, 8)))
	}
}

// wantVerdict reads ACK frames until they have given a verdict on as many numbers as are wanted.
func (s *script) wantVerdict(verdict codec.Verdict, want ...int) {
	s.t.Helper()
	var got []int
	for len(got) < len(want) {
		ack := rig.Expect(s.Raw, codec.TypeAck, codec.ParseAck)
		for span := range ack.Spans() {
			got = append(got, rig.Span(int(span.From), int(span.To))...)
		}
		if ack.Verdict != verdict {
			s.t.Fatalf("got verdict %d on %v, want %d", ack.Verdict, got, verdict)
		}
	}
	if !slices.Equal(got, want) {
		s.t.Fatalf("got a verdict on %v, want %v", got, want)
	}
}

// answer gives an OK to the next request of each type, in turn.
func (s *script) answer(frames ...codec.Type) {
	s.t.Helper()
	for _, want := range frames {
		s.Send(codec.OK{Token: binary.LittleEndian.Uint32(s.Await(want)[3:])}.Append(nil))
	}
}

// sync returns once the client's reader has had all that was sent.
func (s *script) sync() {
	s.t.Helper()
	ctx := rig.Context(s.t)
	done := aside(func() error {
		_, err := s.Client.Store(ctx)
		return err
	})
	s.answer(codec.TypeAdmin)
	rig.Check(s.t, receive(s.t, done))
}

func (s *script) publishAsync(payload []byte, options ...client.PublishOption) *client.Confirmation {
	s.t.Helper()
	r, err := s.Client.PublishAsync(rig.Context(s.t), "a", payload, append(options, client.Persistent())...)
	rig.Check(s.t, err)
	return r
}

// wantMessages reads Numbered messages, each of which must have its number as its sequence number.
func (s *script) wantMessages(next *uint64, want ...int) {
	s.t.Helper()
	for len(want) > 0 {
		switch frame := s.Next(); {
		case frame.Type() == codec.TypeSequence:
			sequence, err := codec.ParseSequence(frame)
			rig.Check(s.t, err)
			*next = sequence.Next
		case frame.Type().IsMessage():
			if got := rig.Number(frame[len(frame)-8:]); got != want[0] || *next != uint64(got) {
				s.t.Fatalf("got message %d under number %d, want %d", got, *next, want[0])
			}
			*next, want = *next+1, want[1:]
		}
	}
}
