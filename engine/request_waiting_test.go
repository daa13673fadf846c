package engine_test

import (
	"testing"
	"time"

	"github.com/gannetmq/gannet/client"
	"github.com/gannetmq/gannet/codec"
	"github.com/gannetmq/gannet/engine"
	"github.com/gannetmq/gannet/fuzz/rig"
)

// rawAsker makes requests on "s", numbered from 0, and grants no credit by itself.
type rawAsker struct {
	*rig.Raw
	s        *site
	instance codec.Instance
	// requests is what the site's client has got of them.
	requests *rig.Inbox
}

func (s *site) rawAsker(requests *rig.Inbox, instance byte) *rawAsker {
	s.t.Helper()
	return &rawAsker{rig.GreetAs(s.t, s.Addr(), codec.Instance{instance}), s, codec.Instance{instance}, requests}
}

func (a *rawAsker) send(n int) {
	a.Send(message(nil, func(e *codec.Envelope) {
		e.Reply = codec.AppendRequest(a.instance.ReplyKey().Append(nil), uint64(codec.MaxRequests+n))
	}))
}

// ask returns once the broker has taken the reply.
func (a *rawAsker) ask(n, replyBytes int, options ...client.PublishOption) {
	s, asked := a.s, a.requests.Len()
	s.t.Helper()
	var offered uint64
	rig.Until(s.t, "the count stands still", func() bool { // as one between two nodes may be counted at both
		before := offered
		offered = rig.Stats(s.Broker).Offered
		return offered == before
	})
	a.send(n)
	rig.Check(s.t, s.c.Reply(s.ctx, a.requests.Await(asked + 1)[asked], make([]byte, replyBytes), options...))
	rig.Until(s.t, "the reply has reached its connection", func() bool { return rig.Stats(s.Broker).Offered >= offered+2 })
}

func (a *rawAsker) grant(bytes uint32) { a.Send(codec.ReplyCredit{Window: bytes}.Append(nil)) }

// wantNext checks which request is the next to end, and how.
func (a *rawAsker) wantNext(n int, failure error) {
	t := a.s.t
	t.Helper()
	for {
		switch frame := a.Next(); frame.Type() {
		case codec.TypeReply:
			part, err := codec.ParseReply(frame)
			if rig.Check(t, err); part.LeftBytes == 0 {
				wantEqual(t, "the request that is answered", int(part.Request-codec.MaxRequests), n)
				wantError(t, "the request", nil, failure)
				return
			}
		case codec.TypeUnanswered:
			unanswered, err := codec.ParseUnanswered(frame)
			rig.Check(t, err)
			wantEqual(t, "the request that fails", int(unanswered.Request-codec.MaxRequests), n)
			wantError(t, "the request", unanswered.Failure, failure)
			return
		default:
		}
	}
}

func startAsker(t *testing.T, config engine.Config) *rawAsker {
	t.Parallel()
	s := startSite(t, config)
	return s.rawAsker(rig.Subscribe(t, s.c, "s"), 1)
}

func TestRepliesLeaveByPriorityAndSmallOnesPassLargeOnes(t *testing.T) {
	a := startAsker(t, patientBroker)
	a.ask(0, 100_000)
	a.ask(1, 20_000)
	a.ask(2, 20_000, client.Priority(5))
	a.ask(3, 20_000, client.Priority(9))
	a.ask(4, 8)
	a.wantNext(4, nil)
	a.grant(1 << 20)
	for _, n := range []int{3, 2, 0, 1} {
		a.wantNext(n, nil)
	}
	rig.Settled(t, a.s.Broker)
}

func TestAMessageWaitsBehindNoMoreOfAReplyThanItsCredit(t *testing.T) {
	const creditBytes = 20_000
	a := startAsker(t, patientBroker)
	a.Send(codec.Credit{Window: 1 << 30}.Append(nil))
	a.Subscribe(1, "urgent")
	a.ask(0, 1<<20)
	a.grant(creditBytes)
	ahead := 0
	for ahead < creditBytes {
		ahead += len(a.Await(codec.TypeReply))
	}
	publish(t, a.s.c, "urgent", 0, 1, 8)
	for frame := a.Next(); !frame.Type().IsMessage(); frame = a.Next() {
		if frame.Type() == codec.TypeReply {
			t.Fatalf("more of the reply came after %d bytes", ahead)
		}
	}
	a.grant(2 << 20)
	a.wantNext(0, nil)
}

func TestTheRepliesThatWaitTakeAtMostHalfOfTheBudget(t *testing.T) {
	rig.Alone(t, "the limit is for each node")
	const replyBytes, count = 400_000, 100
	first := startAsker(t, engine.Config{BudgetBytes: 2 << 20, MaxPayloadBytes: 512 << 10, OutboxBytes: 512 << 10, StallLimit: time.Hour})
	s, second := first.s, first.s.rawAsker(first.requests, 2)
	first.ask(0, replyBytes)
	second.ask(0, replyBytes)
	late := s.rawAsker(first.requests, 3)
	for n := range 4 {
		late.ask(n, replyBytes)
		late.wantNext(n, client.ErrBusy)
	}

	other := stuck(t, s.Addr(), "other")
	publish(t, s.c, "other", 0, count, 2000, client.QoS(0))
	wantAll(t, other, rig.Span(0, count))

	first.grant(1 << 20)
	first.wantNext(0, nil)
	rig.Check(t, second.Close())
	rig.Settled(t, s.Broker)
	late.ask(4, replyBytes) // both have given their room back
	late.ask(5, replyBytes)
	late.grant(1 << 20)
	late.wantNext(4, nil)
	late.wantNext(5, nil)
}

func TestAModestReplyPassesWhileAnotherConnectionHasAllTheRoom(t *testing.T) {
	a := startAsker(t, engine.Config{BudgetBytes: 2 << 20, MaxPayloadBytes: 1 << 20, OutboxBytes: 512 << 10, StallLimit: time.Hour})
	a.ask(0, 1<<20)
	echo(t, a.s.connect(), "echo")
	rig.Check(t, askEcho(a.s.ctx, a.s.c, "echo", 0, 50_000))
}

func TestRepliesThatStayUnreadAreDropped(t *testing.T) {
	a := startAsker(t, impatientBroker)
	for n := range 2 {
		a.ask(n, 20_000)
		a.wantNext(n, client.ErrBusy)
	}
	wantEqual(t, "dropped", rig.Settled(t, a.s.Broker).Dropped, 2)
}

func TestARequestFailsIfItsReplyExpiresWhileItWaits(t *testing.T) {
	const ttl = time.Second
	a := startAsker(t, patientBroker)
	a.ask(0, 20_000)
	a.ask(1, 20_000, client.TTL(ttl))
	a.ask(2, 20_000)
	time.Sleep(ttl + 10*time.Millisecond)
	a.grant(1 << 20)
	a.wantNext(0, nil)
	a.wantNext(1, codec.CodeTimeout)
	a.wantNext(2, nil)
	wantEqual(t, "expired", rig.Settled(t, a.s.Broker).Expired, 1)
}

func TestRequestsFailAsBusyWhileTooManyRepliesAreUnread(t *testing.T) {
	const fitting, replyBytes = 4, 2*tinyOutbox - 1000
	a := startAsker(t, patientBroker)
	for n := range fitting + 1 {
		a.ask(n, replyBytes)
	}
	a.wantNext(fitting, client.ErrBusy)
	a.grant(8 * tinyOutbox * 2)
	for n := range fitting {
		a.wantNext(n, nil)
	}
	rig.Settled(t, a.s.Broker)
}
