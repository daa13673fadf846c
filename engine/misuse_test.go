package engine_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/gannetmq/gannet/client"
	"github.com/gannetmq/gannet/codec"
	"github.com/gannetmq/gannet/engine"
	"github.com/gannetmq/gannet/fuzz/rig"
)

// stored is message for a persistent one.
func stored(body []byte, edit func(*codec.Envelope)) []byte {
	return message(body, func(e *codec.Envelope) {
		e.Class = codec.NewClass(codec.Persistent, codec.MaxQoS, codec.MinPriority)
		edit(e)
	})
}

// sequenced returns Numbered message n under that sequence number.
func sequenced(n int) []byte {
	return join(codec.Sequence{Next: uint64(n)}.Append(nil), stored(rig.Numbered(n, 8), func(*codec.Envelope) {}))
}

// joinRaw grants credit, and subscribes under the number 1.
func joinRaw(raw *rig.Raw, pattern string, terms codec.Terms) {
	raw.Send(codec.Subscribe{Token: 1, Subscription: 1, Pattern: subject(pattern), Terms: terms}.Append(nil))
	raw.Await(codec.TypeOK)
	raw.Send(codec.Credit{Window: 1 << 20}.Append(nil))
}

func ack(subscription uint32, verdict codec.Verdict, from, to uint64) []byte {
	return codec.Ack{Subscription: subscription, Verdict: verdict, Numbers: codec.AppendSpan(nil, codec.Span{From: from, To: to})}.Append(nil)
}

// answers reads until count messages have an answer, and returns the ID of each, or its refusal's code.
func answers(t *testing.T, raw *rig.Raw, count int) map[uint64]uint64 {
	t.Helper()
	all := map[uint64]uint64{}
	for len(all) < count {
		switch frame := raw.Next(); {
		case frame == nil || frame.Type() == codec.TypeError:
			t.Fatalf("got %q", frame)
		case frame.Type() == codec.TypeConfirm:
			confirm, err := codec.ParseConfirm(frame)
			rig.Check(t, err)
			for i := range uint64(confirm.Count) {
				all[confirm.Sequence+i] = confirm.ID + i
			}
		case frame.Type() == codec.TypeRefuse:
			refuse, err := codec.ParseRefuse(frame)
			rig.Check(t, err)
			for i := range uint64(refuse.Count) {
				all[refuse.Sequence+i] = uint64(refuse.Failure.Code)
			}
		}
	}
	return all
}

func TestABadFrameOfPersistenceEndsItsConnection(t *testing.T) {
	s := newSite(t, engine.StoreConfig{})
	for name, test := range map[string]struct {
		frames []byte
		want   codec.Code
	}{
		"STORED":             {codec.Stored{}.Append(nil), codec.CodeProtocol},
		"CONFIRM":            {codec.Confirm{}.Append(nil), codec.CodeProtocol},
		"SETTLED":            {codec.Settled{}.Append(nil), codec.CodeProtocol},
		"ITEM":               {codec.Item{}.Append(nil), codec.CodeProtocol},
		"floor above next":   {join(codec.Sequence{Next: 1, Floor: 2}.Append(nil), stored(nil, func(*codec.Envelope) {})), codec.CodeProtocol},
		"far from the floor": {sequenced(2 * codec.MaxUnconfirmed), codec.CodeProtocol},
		"short SEQUENCE":     {[]byte{4, 0, byte(codec.TypeSequence), 0}, codec.CodeMalformed},
		"unknown verdict":    {ack(1, 9, 0, 1), codec.CodeMalformed},
		"empty span":         {ack(1, codec.Handled, 1, 1), codec.CodeMalformed},
		"bad JSON":           {[]byte{8, 0, byte(codec.TypeAdmin), 1, 0, 0, 0, '{'}, codec.CodeMalformed},
		"header cut short":   {stored([]byte{9, 'k'}, func(e *codec.Envelope) { e.HeaderBytes = 2 }), codec.CodeMalformed},
		"body not split":     {stored(make([]byte, 4000), func(*codec.Envelope) {}), codec.CodeProtocol},
	} {
		raw := rig.Greet(t, s.Addr())
		raw.Send(test.frames)
		wantError(t, name, raw.AwaitError(), test.want)
	}
	s.store("s", 0, 1, 8)
	wantMessages(t, "the history", s.history(">"), []int{0})
}

func TestARefusedPersistentMessageTakesItsNumber(t *testing.T) {
	t.Parallel()
	b := rig.Broker(t, engine.Config{MaxPayloadBytes: 100})
	in := rig.Subscribe(t, rig.Connect(t, b.Addr()), ">")
	tests := map[string]struct {
		frames []byte
		want   codec.Code
	}{
		"wildcard":     {stored(nil, func(e *codec.Envelope) { e.Address = subject("*") }), codec.CodeInvalidSubject},
		"bad notify":   {stored(nil, func(e *codec.Envelope) { e.Notify = []byte("a b") }), codec.CodeInvalidSubject},
		"channel":      {stored(nil, func(e *codec.Envelope) { e.Address = codec.AppendChannel(nil, 1) }), codec.CodeUnsupported},
		"also channel": {stored(codec.AppendChannel(nil, 1), func(e *codec.Envelope) { e.AlsoBytes = 5 }), codec.CodeUnsupported},
		"token":        {stored(nil, func(e *codec.Envelope) { e.Token = 1 }), codec.CodeOutOfRange},
		"priority 0":   {stored(nil, func(e *codec.Envelope) { e.Class = 0xB0 }), codec.CodeOutOfRange},
		"large":        {stored(make([]byte, 101), func(*codec.Envelope) {}), codec.CodeTooLarge},
		"large split":  {join(stored(nil, func(e *codec.Envelope) { e.Split, e.BodyBytes = true, 101 }), packet(0, 0, 101)), codec.CodeTooLarge},
	}
	good := stored(rig.Numbered(0, 8), func(*codec.Envelope) {})
	for name, test := range tests {
		raw := rig.Greet(t, b.Addr())
		raw.Send(join(good, test.frames, good))
		if got := answers(t, raw, 3); got[1] != uint64(test.want) || got[0] < 1<<codec.IDTimeShift || got[2] <= got[0] {
			t.Errorf("%s: got %v, want code %d between two IDs", name, got, test.want)
		}
	}
	wantAll(t, in, make([]int, 2*len(tests)))
}

func TestAResendIsKnownAmongGaps(t *testing.T) {
	s := newSite(t, engine.StoreConfig{})
	raw := rig.GreetAs(t, s.Addr(), codec.Instance{1})
	raw.Send(join(sequenced(4), sequenced(0), sequenced(2), sequenced(2)))
	first := answers(t, raw, 3)
	s.restart()
	raw = rig.GreetAs(t, s.Addr(), codec.Instance{1})
	raw.Send(join(sequenced(0), sequenced(1), sequenced(2), sequenced(3), sequenced(4)))
	second := answers(t, raw, 5)
	for sequence, id := range first {
		wantEqual(t, fmt.Sprint("the ID of ", sequence), second[sequence], id)
	}
	stranger := rig.Greet(t, s.Addr())
	stranger.Send(sequenced(0))
	answers(t, stranger, 1)
	wantMessages(t, "the history", s.history("s"), []int{4, 0, 2, 1, 3, 0})
}

func TestABadRequestIsRefused(t *testing.T) {
	raw := rig.Greet(t, newSite(t, engine.StoreConfig{}).Addr())
	subscribe := func(terms codec.Terms) []byte {
		return codec.Subscribe{Token: 1, Subscription: 1, Pattern: subject("a"), Terms: terms}.Append(nil)
	}
	put := func(d codec.Durable) []byte {
		return codec.Admin{Token: 1, Operation: codec.PutDurable, Durable: d}.Append(nil)
	}
	for want, requests := range map[codec.Code][][]byte{
		codec.CodeOutOfRange: {
			subscribe(codec.Terms{Shared: true}), subscribe(codec.Terms{Durable: "\n"}), subscribe(codec.Terms{MostPrefetch: 1 << 30}),
			put(codec.Durable{Name: "d"}), put(codec.Durable{Name: strings.Repeat("d", 7000), Filters: []string{"a"}}),
		},
		codec.CodeInvalidSubject: {
			put(codec.Durable{Name: "d", Filters: []string{strings.Repeat("a", 300)}}),
			codec.Admin{Token: 1, Operation: codec.Purge}.Append(nil), codec.Admin{Token: 1, Operation: codec.Resend, Pattern: ">.a"}.Append(nil),
		},
		codec.CodeUnsupported: {codec.Admin{Token: 1, Operation: "dance"}.Append(nil)},
	} {
		for _, request := range requests {
			raw.Send(request)
			wantError(t, fmt.Sprintf("%.80q", request), raw.AwaitError(), want)
		}
	}
	joinRaw(raw, "a", codec.Terms{Durable: "d"})
}

func TestAnAckReachesOnlyItsOwnSubscription(t *testing.T) {
	s := newSite(t, engine.StoreConfig{})
	s.declare("d", "a")
	s.store("a", 0, 1, 8)
	s.store("jobs", 1, 2, 8, queued)
	observer := rig.Greet(t, s.Addr())
	joinRaw(observer, ">", codec.Terms{From: 1})
	first := rig.Expect(observer, codec.TypeStored, codec.ParseStored).Number
	stranger := rig.Greet(t, s.Addr())
	joinRaw(stranger, "other", codec.Terms{Durable: "other"})

	for _, raw := range []*rig.Raw{observer, stranger} {
		for verdict := range codec.Working + 1 {
			raw.Send(join(ack(1, verdict, first, first+codec.MaxPrefetch), ack(99, verdict, first, first+2)))
		}
		rig.Until(t, "all are settled", func() bool { return rig.Expect(raw, codec.TypeSettled, codec.ParseSettled).Acks == 8 })
	}
	s.store("other", 2, 3, 8) // under a number that was acknowledged in advance
	rig.Expect(stranger, codec.TypeStored, codec.ParseStored)
	wantDeliveries(t, wantAll(t, s.subscribe("jobs"), []int{1}), 1)
	wantDeliveries(t, wantAll(t, s.subscribe("a", client.Durable("d")), []int{0}), 1)
}
