package fuzz

import (
	"slices"
	"time"

	"github.com/gannetmq/gannet/codec"
)

var persistent = codec.NewClass(codec.Persistent, codec.MaxQoS, codec.MinPriority)

// persistentSeeds returns streams of persistent messages.
func persistentSeeds() [][]byte {
	return [][]byte{
		slices.Repeat(message(codec.Envelope{Class: persistent}, "tick"), 3),
		slices.Concat(message(codec.Envelope{Class: persistent, Any: true}, "j"), message(codec.Envelope{Class: persistent + 8, Any: true}, "job")),
		slices.Repeat(message(codec.Envelope{Class: persistent, Hold: true, TTL: time.Millisecond, Key: []byte("k"), Notify: []byte("n")}, "hi"), 2),
		slices.Concat(
			message(codec.Envelope{Class: persistent, Retain: true}, "set"),
			message(codec.Envelope{Class: persistent, Retain: true, Assurance: codec.AtMostOnce, TTL: time.Second}, "replaced"),
			message(codec.Envelope{Class: persistent, Assurance: codec.ExactlyOnce}, "tick")),
		slices.Concat(message(codec.Envelope{Class: persistent, Retain: true}, "removed"), message(codec.Envelope{Class: persistent, Retain: true}, "")),
		message(codec.Envelope{Class: persistent, AlsoBytes: 5, HeaderBytes: 5}, "\x04md.b\x01k\x01\x00vtick"),
		message(codec.Envelope{Class: persistent, Compression: codec.S2, PlainBytes: 9}, "broken"),
		slices.Concat(
			message(codec.Envelope{Class: persistent, Split: true, Stream: 1, BodyBytes: 100}, ""), packet(1, 0, "a"),
			message(codec.Envelope{Class: persistent + 1}, "tick"), packet(1, 1, string(make([]byte, 99)))),
		slices.Concat(message(codec.Envelope{Class: persistent, Split: true, Stream: 1, BodyBytes: 9}, ""), codec.Abort{Stream: 1}.Append(nil)),
	}
}

func join(id uint32, pattern string, terms codec.Terms) []byte {
	return codec.Subscribe{Token: id, Subscription: id, Pattern: subject(pattern), Terms: terms}.Append(nil)
}

func storeClientSeeds() (seeds [][]byte) {
	subscriptions := slices.Concat(
		join(1, "md.>", codec.Terms{Durable: "d", From: 1, Expiry: time.Second}),
		join(2, "*.a", codec.Terms{Durable: "s", Shared: true, LeastPrefetch: 1, MostPrefetch: 2}),
		join(3, ">", codec.Terms{From: 1}), join(4, "md.a", codec.Terms{Peek: true}), join(5, "_dead.>", codec.Terms{}),
		join(6, "md.*", codec.Terms{Retained: true}), join(7, ">", codec.Terms{Retained: true, Peek: true}))
	var verdicts, questions []byte
	for verdict := range codec.Working + 1 {
		verdicts = codec.Ack{Subscription: 1, Verdict: verdict, Delay: time.Millisecond, Numbers: codec.AppendSpan(nil, codec.Span{To: 9})}.Append(verdicts)
	}
	for _, operation := range []codec.Operation{
		codec.PutDurable, codec.ListDurables, codec.ListQueues, codec.Resend, codec.Purge, codec.RemoveDurable, codec.DescribeStore,
	} {
		durable := codec.Durable{Name: "p", Filters: []string{"md.a", "md.*"}, From: 1}
		questions = codec.Admin{Token: 7, Operation: operation, Pattern: "md.>", Durable: durable}.Append(questions)
	}
	pause := codec.Unsubscribe{Token: 8, Subscription: 1, Pause: true}.Append(nil)
	drain := codec.Unsubscribe{Token: 9, Subscription: 3, Drain: true}.Append(nil)
	for _, data := range persistentSeeds() {
		seeds = append(seeds,
			slices.Concat(credit, subscriptions, codec.Sequence{}.Append(nil), data, verdicts, pause, drain),
			slices.Concat(data, codec.Sequence{Next: 9, Floor: 2}.Append(nil), data, subscriptions, questions))
	}
	return seeds
}

func storeBrokerSeeds() (seeds [][]byte) {
	origin := codec.Origin{Subscription: 1, Connection: 2, ID: 3}.Append(nil)
	for n, data := range persistentSeeds() {
		stored := codec.Stored{Number: 5, Deliveries: 1, Owed: true, Queued: n%2 == 1, Retained: n%4 == 2}.Append(nil)
		seeds = append(seeds, slices.Concat(origin, stored, data, stored, data, codec.Settled{Acks: 1}.Append(nil)))
	}
	return append(seeds,
		slices.Concat(credit, codec.Confirm{Count: 2, ID: 3, Duplicate: true}.Append(nil)),
		codec.Refuse{Count: 1, Failure: &codec.Error{Code: codec.CodeStoreFull, Cause: "full"}}.Append(nil),
		codec.Item{Token: 2, Durable: &codec.DurableInfo{Backlog: codec.Backlog{Oldest: codec.IDTime(1).UTC()}}, Queue: &codec.QueueInfo{}}.Append(nil))
}
