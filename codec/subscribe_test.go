package codec_test

import (
	"math"
	"testing"

	"github.com/gannetmq/gannet/codec"
)

func TestARetryCountComesWithItsFlag(t *testing.T) {
	for _, count := range []int{-1, 0, math.MaxInt32} {
		want := codec.Subscribe{Pattern: subject("a"), Terms: codec.Terms{Durable: "d", Retries: true, RetryCount: count}}
		wantError(t, want.Check(), "")
		frame := want.Append(nil)
		is(want, codec.ParseSubscribe)(t, frame)
		wantCode(t, errorOf(codec.ParseSubscribe(frame[:len(frame)-4])), codec.CodeMalformed)
	}
	ordered := codec.Subscribe{Pattern: codec.AppendChannel(nil, 1), Terms: codec.Terms{Ordered: true}}
	wantError(t, ordered.Check(), "")
	is(ordered, codec.ParseSubscribe)(t, ordered.Append(nil))
	wantCode(t, errorOf(codec.ParseSubscribe(append(ordered.Append(nil), 2, 0, 0, 0))), codec.CodeMalformed)
}

func TestOrderAndRetriesDoNotGoWithEverything(t *testing.T) {
	for want, all := range map[string][]codec.Terms{
		"a subscription with a retry count has a name, and is neither shared nor a replay": {
			{Retries: true}, {Retries: true, Durable: "d", Shared: true}, {Retries: true, Durable: "d", From: 1},
		},
		"an ordered subscription takes one message at a time, so it is not shared and has no prefetch": {
			{Ordered: true, Durable: "d", Shared: true}, {Ordered: true, MostPrefetch: 2},
		},
		"the retry count is -2, and must be -1 to 2147483647": {{Retries: true, Durable: "d", RetryCount: -2}},
	} {
		for _, terms := range all {
			wantError(t, codec.Subscribe{Pattern: subject("a"), Terms: terms}.Check(), "out of range: "+want)
		}
	}
	wantCode(t, codec.Durable{Name: "d", Filters: []string{"a"}, RetryCount: new(-2)}.Check(), codec.CodeOutOfRange)
}

func TestRetriesEndAfterOneFailureMoreThanTheCount(t *testing.T) {
	wantError(t, codec.CheckRetries(0, 0), "")
	wantError(t, codec.CheckRetries(2, 2), "")
	wantError(t, codec.CheckRetries(math.MaxInt, -1), "")
	wantError(t, codec.CheckRetries(3, 2), "retries exhausted: the failures in a row are 3, and the retry count is 2")
}

func TestOnlyAReplayHasPlacesAndOneInEachPartition(t *testing.T) {
	resume := func(terms codec.Terms, places ...uint64) codec.Subscribe {
		return codec.Subscribe{Pattern: subject("a"), Terms: terms, Places: places}
	}
	replay := codec.Terms{From: 1}
	good := resume(replay, 1, codec.InPartition(codec.MaxPartitions-1, 1))
	wantError(t, good.Check(), "")
	for _, bad := range []codec.Subscribe{
		resume(codec.Terms{}, 1), resume(codec.Terms{Tail: true}, 1), resume(codec.Terms{From: 1, Durable: "d"}, 1),
		resume(replay, 1, 2), resume(replay, codec.InPartition(1, 1), 1), resume(replay, codec.InPartition(codec.MaxPartitions, 1)),
	} {
		wantCode(t, bad.Check(), codec.CodeOutOfRange)
	}
	frame := good.Append(nil)
	for _, cut := range []int{1, 16} {
		wantCode(t, errorOf(codec.ParseSubscribe(frame[:len(frame)-cut])), codec.CodeMalformed)
	}
}
