package codec_test

import (
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/gannetmq/gannet/codec"
)

func errorOf[T any](_ T, err error) error { return err }

func numbers(spans ...codec.Span) (list []byte) {
	for _, span := range spans {
		list = codec.AppendSpan(list, span)
	}
	return list
}

func TestAFlagThatStandsForNothingIsMalformed(t *testing.T) {
	withLast := func(frame []byte, flags byte) codec.Frame { return append(frame[:len(frame)-1], flags) }
	wantCode(t, errorOf(codec.ParseStored(withLast(codec.Stored{}.Append(nil), 16))), codec.CodeMalformed)
	wantCode(t, errorOf(codec.ParseConfirm(withLast(codec.Confirm{}.Append(nil), 4))), codec.CodeMalformed)
	wantCode(t, errorOf(codec.ParseUnsubscribe(withLast(codec.Unsubscribe{}.Append(nil), 4))), codec.CodeMalformed)
}

func TestTermsAreWholeOrAbsent(t *testing.T) {
	plain := codec.Subscribe{Token: 1, Subscription: 2, Pattern: subject("a")}
	full := plain
	full.Terms = codec.Terms{Durable: "d", Shared: true, From: math.MaxUint64, Expiry: codec.MaxTTL, LeastPrefetch: 3, MostPrefetch: 4}
	frame := full.Append(nil)
	is(full, codec.ParseSubscribe)(t, frame)
	for n := len(plain.Append(nil)) + 1; n < len(frame); n++ {
		wantCode(t, errorOf(codec.ParseSubscribe(frame[:n])), codec.CodeMalformed)
	}
	wantCode(t, errorOf(codec.ParseSubscribe(append(frame, 0))), codec.CodeMalformed)
	for _, full.Terms = range []codec.Terms{{Peek: true}, {Retained: true}, {Tail: true}} {
		is(full, codec.ParseSubscribe)(t, full.Append(nil))
	}
}

func TestSubscribeNamesWhatIsNotAllowed(t *testing.T) {
	for _, test := range []struct {
		terms codec.Terms
		want  string
	}{
		{codec.Terms{Durable: "rés umé", Shared: true, From: codec.MaxPersistentID, Expiry: codec.MaxTTL, LeastPrefetch: codec.MaxPrefetch}, ""},
		{codec.Terms{Shared: true}, "only a durable subscription can be shared or expire"},
		{codec.Terms{Expiry: 1}, "only a durable subscription can be shared or expire"},
		{codec.Terms{Peek: true, From: 1}, "a peek is neither durable nor a replay"},
		{codec.Terms{Peek: true, Durable: "d"}, "a peek is neither durable nor a replay"},
		{codec.Terms{Retained: true, Peek: true}, ""},
		{codec.Terms{Retained: true, Ordered: true}, ""},
		{codec.Terms{Retained: true, Durable: "d"}, "a subscription that starts with the retained values is neither durable nor a replay"},
		{codec.Terms{Retained: true, From: 1}, "a subscription that starts with the retained values is neither durable nor a replay"},
		{codec.Terms{Tail: true}, ""},
		{codec.Terms{Tail: true, Durable: "d"}, "a tail has no other terms"},
		{codec.Terms{Tail: true, MostPrefetch: 1}, "a tail has no other terms"},
		{codec.Terms{From: 1 << 63}, "9223372036854775808 is the ID of a non-persistent message, from which no replay can start"},
		{codec.Terms{Durable: "a\nb"}, `the durable name "a\nb" must be printable text`},
		{codec.Terms{Durable: "\xff"}, `the durable name "\xff" must be printable text`},
		{codec.Terms{Durable: strings.Repeat("d", 256)}, "a durable name's length is 256, and must be 1 to 255"},
		{codec.Terms{Durable: "d", Expiry: -1}, "the idle expiry is -1ns, and must be 0s to 87600h0m0s"},
		{codec.Terms{MostPrefetch: 65537}, "the prefetch is 65537, and must be 0 to 65536"},
		{codec.Terms{LeastPrefetch: 3, MostPrefetch: 2}, "the least prefetch is 3, and must be 0 to 2"},
	} {
		if test.want != "" {
			test.want = "out of range: " + test.want
		}
		wantError(t, codec.Subscribe{Pattern: subject("a.>"), Terms: test.terms}.Check(), test.want)
	}
	for _, terms := range []codec.Terms{{Durable: "d"}, {From: 1}, {Peek: true}, {Retained: true}} {
		wantCode(t, codec.Subscribe{Pattern: codec.AppendChannel(nil, 1), Terms: terms}.Check(), codec.CodeUnsupported)
		wantCode(t, codec.Subscribe{Pattern: subject("a b"), Terms: terms}.Check(), codec.CodeInvalidSubject)
	}
}

func TestATailMayWatchAChannelButNoPrivateAddress(t *testing.T) {
	tail := codec.Terms{Tail: true}
	wantError(t, codec.Subscribe{Pattern: codec.AppendChannel(nil, 1), Terms: tail}.Check(), "")
	wantCode(t, codec.Subscribe{Pattern: subject("_private.>"), Terms: tail}.Check(), codec.CodeInvalidSubject)
	wantCode(t, codec.Subscribe{Pattern: subject("a b"), Terms: tail}.Check(), codec.CodeInvalidSubject)
}

func TestAcksRoundTrip(t *testing.T) {
	spans := rapid.Custom(func(t *rapid.T) codec.Span {
		from := rapid.Uint64Max(math.MaxUint64-codec.MaxPrefetch).Draw(t, "from")
		return codec.Span{From: from, To: from + rapid.Uint64Range(1, codec.MaxPrefetch).Draw(t, "length")}
	})
	rapid.Check(t, func(t *rapid.T) {
		list := rapid.SliceOfN(spans, 0, codec.MaxAckSpans).Draw(t, "spans")
		want := codec.Ack{
			Subscription: rapid.Uint32().Draw(t, "subscription"), Verdict: codec.Verdict(rapid.IntRange(0, 3).Draw(t, "verdict")),
			Delay: time.Duration(rapid.Int64Range(0, codec.MaxTTL.Milliseconds()).Draw(t, "delay")) * time.Millisecond, Numbers: numbers(list...),
		}
		got, err := codec.ParseAck(codec.First(want.Append(nil)))
		if err != nil || got.Subscription != want.Subscription || got.Verdict != want.Verdict || got.Delay != want.Delay ||
			!slices.Equal(slices.Collect(got.Spans()), list) {
			t.Fatalf("got %+v, %v\nwant %+v", got, err, want)
		}
	})
}

func TestAnAckOutOfRangeIsMalformed(t *testing.T) {
	one := numbers(codec.Span{To: 1})
	for name, ack := range map[string]codec.Ack{
		"verdict":           {Verdict: codec.Working + 1},
		"delay":             {Delay: codec.MaxTTL + 1},
		"part of a span":    {Numbers: one[:11]},
		"empty span":        {Numbers: numbers(codec.Span{From: 1, To: 1})},
		"long span":         {Numbers: numbers(codec.Span{To: codec.MaxPrefetch + 1})},
		"span past the end": {Numbers: numbers(codec.Span{From: math.MaxUint64, To: 1})},
		"too many spans":    {Numbers: slices.Repeat(one, codec.MaxAckSpans+1)},
	} {
		t.Run(name, func(t *testing.T) { wantCode(t, errorOf(codec.ParseAck(ack.Append(nil))), codec.CodeMalformed) })
	}
	wantCode(t, errorOf(codec.ParseAck(framed(codec.TypeAck, 1, 0, 0, 0, 0))), codec.CodeMalformed)
}

func TestARefusalNeedsItsCode(t *testing.T) {
	want := codec.Refuse{Sequence: math.MaxUint64, Count: math.MaxUint32, Failure: &codec.Error{Code: codec.CodeStoreFull}}
	frame := want.Append(nil)
	is(want, codec.ParseRefuse)(t, frame)
	wantCode(t, errorOf(codec.ParseRefuse(frame[:len(frame)-1])), codec.CodeMalformed)
}

func TestTheLargestRequestAndItemFitAFrame(t *testing.T) {
	// JSON spells each of these characters with six bytes.
	name, filter := strings.Repeat("<", codec.MaxNameBytes), strings.Repeat("\u2028", codec.MaxSubjectBytes/3)
	durable := codec.Durable{Name: name, Filters: slices.Repeat([]string{filter}, codec.MaxFilters), Shared: true, Expiry: codec.MaxTTL, From: codec.MaxPersistentID}
	wantError(t, durable.Check(), "")
	admin := codec.Admin{Token: math.MaxUint32, Operation: codec.PutDurable, Pattern: filter, Durable: durable, After: name}
	item := codec.Item{Token: math.MaxUint32, Durable: &codec.DurableInfo{
		Durable: durable, Backlog: codec.Backlog{Owed: math.MaxInt, Oldest: codec.IDTime(codec.MaxPersistentID).UTC()},
		Owner: name, Members: math.MaxInt, Expired: math.MaxUint64, Dropped: math.MaxUint64,
	}}
	stream := item.Append(admin.Append(nil))
	frames := wholeFrames(stream)
	if len(frames) != 2 {
		t.Fatalf("%d bytes are %d frames", len(stream), len(frames))
	}
	is(admin, alone(codec.ParseAdmin))(t, frames[0])
	is(item, alone(codec.ParseItem))(t, frames[1])
}

func TestBadJSONIsMalformed(t *testing.T) {
	for _, fields := range []string{"", "{}", "tokn", "tokn{", "tokn[]", `tokn{"durable":1}`} {
		wantCode(t, errorOf(alone(codec.ParseAdmin)(framed(codec.TypeAdmin, []byte(fields)...))), codec.CodeMalformed)
		wantCode(t, errorOf(alone(codec.ParseItem)(framed(codec.TypeItem, []byte(fields)...))), codec.CodeMalformed)
	}
}

func TestADurableIsChecked(t *testing.T) {
	one := []string{"a.>"}
	for _, d := range []codec.Durable{
		{Filters: one}, {Name: "d"}, {Name: "d", Filters: slices.Repeat(one, codec.MaxFilters+1)},
		{Name: "d", Filters: one, Expiry: -1}, {Name: "d", Filters: one, From: 1 << 63},
	} {
		wantCode(t, d.Check(), codec.CodeOutOfRange)
	}
	wantCode(t, codec.Durable{Name: "d", Filters: []string{"a", ">.b"}}.Check(), codec.CodeInvalidSubject)
}

func TestAnIDTellsTheTime(t *testing.T) {
	at := time.Date(2030, 5, 6, 7, 8, 9, 10e6, time.UTC)
	first := codec.FirstID(at.Add(time.Millisecond - 1))
	wantEqual(t, codec.IDTime(first).UTC(), at)
	wantEqual(t, codec.IDTime(first-1).UTC(), at.Add(-time.Millisecond))
	wantEqual(t, codec.IDTime(0).UTC(), time.Date(2025, 1, 1, 0, 0, 0, 0, time.UTC))
	wantEqual(t, codec.FirstID(time.Time{}), 1)
	wantEqual(t, codec.FirstID(at.AddDate(500, 0, 0)), codec.MaxPersistentID>>codec.IDTimeShift<<codec.IDTimeShift)
}
