package client_test

import (
	"testing"
	"time"

	"github.com/gannetmq/gannet/client"
	"github.com/gannetmq/gannet/codec"
	"github.com/gannetmq/gannet/fuzz/rig"
)

var durable = client.Durable("d")

// firstSettled says that the first ACK frame has taken effect.
var firstSettled = codec.Settled{Acks: 1}.Append(nil)

func TestACopyThatCameBeforeTheSettlingIsNotHandled(t *testing.T) {
	s := newScript(t)
	in := s.subscribe(durable)
	s.deliver(1)
	s.wantVerdict(codec.Handled, 1)
	in.Pause()
	s.deliver(2, 1)
	s.Send(firstSettled)
	s.sync()
	in.Resume()
	s.deliver(3)
	wantNumbers(t, in.Await(3), 1, 2, 3)
}

func TestASplitCopyThatBeganBeforeTheSettlingIsNotHandled(t *testing.T) {
	s := newScript(t)
	in := s.subscribe(durable)
	s.deliver(1)
	s.wantVerdict(codec.Handled, 1)
	s.announce(1, true)
	s.Send((&codec.Envelope{Address: s.subscription.Pattern, Class: persistent, Split: true, Stream: 1, BodyBytes: 8}).Append(nil))
	s.Send(codec.AppendPackets(firstSettled, 1, 0, rig.Numbered(1, 8), 8))
	s.deliver(2)
	wantNumbers(t, in.Await(2), 1, 2)
}

// A durable that is made anew can be owed the same numbers.
func TestASettledNumberIsForgotten(t *testing.T) {
	s := newScript(t)
	in := s.subscribe(durable)
	s.deliver(1)
	s.wantVerdict(codec.Handled, 1)
	s.Send(firstSettled)
	s.deliver(1, 2)
	wantNumbers(t, in.Await(3), 1, 1, 2)
}

func TestUnsettledAcksAreRepeatedOnTheNextLink(t *testing.T) {
	s := newScript(t)
	in := s.subscribe(durable)
	for n := range 2 {
		s.deliver(n)
		s.wantVerdict(codec.Handled, n)
	}
	s.Send(firstSettled)
	s.sync()
	s.Reconnect()
	s.admit()
	s.wantVerdict(codec.Handled, 1)
	s.deliver(1, 2)
	s.wantVerdict(codec.Handled, 1, 2)
	wantNumbers(t, in.Await(3), 0, 1, 2)
}

func TestWhatABrokenLinkBroughtIsLeftToTheBroker(t *testing.T) {
	s := newScript(t)
	in := s.subscribe(durable, client.Shared())
	in.Pause()
	s.deliver(1, 2, 3)
	in.Await(1)
	s.sync()
	s.Reconnect()
	s.admit()
	in.Resume()
	s.deliver(4) // another member has had 2 and 3
	wantNumbers(t, in.Await(2), 1, 4)
}

func TestFlushWaitsForALinkToAcknowledgeOn(t *testing.T) {
	s, ctx := newScript(t), rig.Context(t)
	in := s.subscribe(durable, client.ManualAck())
	s.deliver(1)
	m := in.Await(1)[0]
	rig.Check(t, s.Close())
	rig.Until(t, "the client has noticed", func() bool { return s.Client.ID() == 0 })
	rig.Check(t, m.Ack())
	if s.Client.Flush(brief(t)) == nil {
		t.Error("Flush returned while the broker was away")
	}
	flushed := aside(func() error { return s.Client.Flush(ctx) })
	s.Accept()
	s.admit()
	s.wantVerdict(codec.Handled, 1)
	s.answer(codec.TypePing, codec.TypePing) // one is the reconnect's
	rig.Check(t, receive(t, flushed))
}

func TestAnAckForARefusedSubscriptionIsRemembered(t *testing.T) {
	s := newScript(t)
	first := s.subscribe(durable)
	s.deliver(1)
	s.wantVerdict(codec.Handled, 1)
	s.Reconnect()
	s.refuse(codec.CodeInUse)
	s.wantVerdict(codec.Handled, 1)
	s.Send(firstSettled)
	<-first.Done()
	second := s.subscribe(durable)
	s.deliver(1, 2)
	wantNumbers(t, second.Await(1), 2)
}

func TestASubscriptionOutlivesABrokerThatIsStopping(t *testing.T) {
	s := newScript(t)
	in := s.subscribe(durable)
	s.Reconnect()
	s.refuse(codec.CodeShuttingDown)
	s.sync()
	s.Reconnect()
	s.admit()
	s.deliver(1)
	wantNumbers(t, in.Await(1), 1)
}

func TestCloseSendsTheAckOfAHandlerThatReturnsMeanwhile(t *testing.T) {
	s := newScript(t)
	in := s.subscribe(durable)
	in.Pause()
	s.deliver(1)
	in.Await(1)
	closed := aside(s.Client.Close)
	if u := rig.Expect(s.Raw, codec.TypeUnsubscribe, codec.ParseUnsubscribe); !u.Pause {
		t.Fatalf("got %+v while the handler runs", u)
	}
	ping := rig.Expect(s.Raw, codec.TypePing, codec.ParsePing)
	in.Resume()
	s.wantVerdict(codec.Handled, 1)
	s.Send(codec.OK(ping).Append(nil))
	s.answer(codec.TypeUnsubscribe, codec.TypePing)
	rig.Check(t, receive(t, closed))
}

func TestLeavingRefusesWhatAwaitsAManualVerdict(t *testing.T) {
	s, ctx := newScript(t), rig.Context(t)
	in := s.subscribe(durable, client.ManualAck())
	s.deliver(1, 2)
	messages := in.Await(2)
	rig.Check(t, messages[0].Ack())
	s.wantVerdict(codec.Handled, 1)
	left := aside(func() error { return in.Drain(ctx) })
	s.answer(codec.TypeUnsubscribe)
	s.wantVerdict(codec.Deferred, 2)
	s.answer(codec.TypeUnsubscribe)
	rig.Check(t, receive(t, left))
	wantError(t, "a late Ack", messages[1].Ack(), client.ErrUnsubscribed)
}

func TestARefusalWithABadDelayLeavesTheVerdictToTheHandler(t *testing.T) {
	s, ctx := newScript(t), rig.Context(t)
	go func() {
		_, _ = s.Client.Subscribe(ctx, "a", func(m *client.Message) error { return m.Refuse(-time.Second) }, durable)
	}()
	s.admit()
	s.deliver(1)
	s.wantVerdict(codec.Failed, 1)
}

func TestAReplayResumesAtItsLastID(t *testing.T) {
	s := newScript(t)
	in := s.subscribe(client.FromStart())
	s.deliver(5, 6)
	in.Await(2)
	s.Reconnect()
	if s.admit(); s.subscription.From != 6 {
		t.Errorf("it resumes from %d", s.subscription.From)
	}
	s.deliver(6, 7)
	wantNumbers(t, in.Await(3), 5, 6, 7)
}

func TestAHandMadeMessageCanBeGivenToAHandler(t *testing.T) {
	m := (&client.Message{Data: []byte("x")}).Clone()
	if err := m.Ack(); err != nil || m.Persistent() || m.Subject() != "" || m.Priority() != 1 || m.Deliveries() != 1 || m.Key() != "" {
		t.Errorf("got %+v, %v", m, err)
	}
}

func TestAReplayGoesOnAtABrokerThatNumbersLower(t *testing.T) {
	s := newScript(t)
	in := s.subscribe(client.FromBookmark("6.1000"))
	s.deliver(6, 7, 7, 8, 1000)
	wantNumbers(t, in.Await(1)[:1], 7)
	wantNumbers(t, in.Await(3), 7, 8, 1000)
}

func TestADurableThatIsLeftIsForgottenOnceSettled(t *testing.T) {
	s, ctx := newScript(t), rig.Context(t)
	in := s.subscribe(durable)
	s.deliver(1)
	s.wantVerdict(codec.Handled, 1)
	left := aside(func() error { return in.Drain(ctx) })
	s.answer(codec.TypeUnsubscribe, codec.TypeUnsubscribe)
	rig.Check(t, receive(t, left))
	if !s.Client.Remembers("d") {
		t.Error("it is forgotten with a verdict unsettled")
	}
	s.Send(firstSettled)
	rig.Until(t, "it is forgotten", func() bool { return !s.Client.Remembers("d") })
}
