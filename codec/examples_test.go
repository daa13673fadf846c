package codec_test

import (
	"cmp"
	"testing"
	"time"

	"github.com/gannetmq/gannet/codec"
)

// A check compares one frame of an example with the encoder and the parser.
type check func(*testing.T, codec.Frame)

type appender interface{ Append(dst []byte) []byte }

func is[T appender](want T, parse func(codec.Frame) (T, error)) check {
	return func(t *testing.T, f codec.Frame) {
		wantBytes(t, f, want.Append(nil))
		got, err := parse(f)
		wantError(t, err, "")
		wantEqual(t, got, want)
	}
}

func isMessage(e codec.Envelope, body string) check {
	e.BodyBytes += len(body)
	return is(message{e, body}, parseMessage)
}

func isBare(to, payload string) check {
	return isMessage(codec.Envelope{Address: subject(to), Class: codec.DefaultClass}, payload)
}

var instance = codec.Instance{0x5E, 0x01, 0xC4, 0x77, 0x9A, 0x20, 0x3B, 0xD8, 0x41, 0xF6, 0x0C, 0x83, 0x6D, 0xE9, 0x12, 0xAF}

// examples has, for each example in the document, a check of each of its frames.
var examples = map[string][]check{
	"hello":       {is(codec.Hello{PacketBytes: 3072, Keepalive: 10 * time.Second, Group: "fx", Product: "eu", Name: "app", Instance: instance}, codec.ParseHello)},
	"welcome":     {is(codec.Welcome{Connection: 7, MaxPayloadBytes: 64 << 20}, codec.ParseWelcome)},
	"ok":          {is(codec.OK{Token: 2}, codec.ParseOK)},
	"ping":        {is(codec.Ping{Token: 2}, codec.ParsePing)},
	"subscribe":   {is(codec.Subscribe{Token: 1, Subscription: 5, Pattern: subject("md.>")}, codec.ParseSubscribe)},
	"unsubscribe": {is(codec.Unsubscribe{Token: 3, Subscription: 5, Drain: true}, codec.ParseUnsubscribe)},
	"origin":      {is(codec.Origin{Subscription: 5, Connection: 7, ID: 1<<63 | 1}, codec.ParseOrigin)},
	"abort":       {is(codec.Abort{Stream: 1}, codec.ParseAbort)},
	"credit":      {is(codec.Credit{Consumed: 4096, Window: 65536}, codec.ParseCredit)},
	"pace":        {is(codec.Pace{Priority: 1, Patterns: codec.AppendSubject(nil, "md.>")}, codec.ParsePace)},
	"ordered":     {is(codec.Ordered{Patterns: codec.AppendSubject(nil, "md.>")}, codec.ParseOrdered)},
	"loss":        {is(codec.Loss{Subscription: 5, Dropped: 3, Expired: 1}, codec.ParseLoss)},
	"denied":      {is(codec.Denied{Address: subject("b")}, codec.ParseDenied)},
	"nodes":       {is(codec.Nodes{Partitions: 8, Leaderless: 1, Addresses: []string{"a:7420", "b:7420"}}, codec.ParseNodes)},
	"missed":      {is(codec.Missed{Count: 3}, codec.ParseMissed)},
	"ended":       {is(codec.Ended{Subscription: 5, Failure: &codec.Error{Code: codec.CodeForbidden, Cause: "no"}}, codec.ParseEnded)},
	"rules": {is(codec.Rules{Allow: []string{"a.*"}, Deny: []string{}}, func(f codec.Frame) (codec.Rules, error) {
		filter, err := codec.ParseRules(f, nil)
		return cmp.Or(filter, new(codec.Filter)).Rules(), err
	})},
	"more": {func(t *testing.T, f codec.Frame) {
		var more codec.More
		wantError(t, more.Add(f), "")
		item, err := codec.ParseItem(framed(codec.TypeItem, []byte("\x04\x00\x00\x00"+`count":3}`)...), &more)
		wantError(t, err, "")
		wantEqual(t, item, codec.Item{Token: 4, Count: 3})
	}},
	"closing": {func(t *testing.T, f codec.Frame) { wantBytes(t, f, codec.AppendClosing(nil)) }},
	"error": {func(t *testing.T, f codec.Frame) {
		want := &codec.Error{Code: codec.CodeTooLarge, Cause: "big"}
		wantBytes(t, f, want.Append(nil, 2))
		token, got, err := codec.ParseError(f)
		wantError(t, err, "")
		wantEqual(t, token, 2)
		wantEqual(t, got, want)
	}},
	"packet": {func(t *testing.T, f codec.Frame) {
		wantBytes(t, f, packet(1, 0, "hel"))
		got, err := codec.ParsePacket(f)
		wantError(t, err, "")
		wantEqual(t, got, codec.Packet{Stream: 1, Data: []byte("hel")})
	}},

	"message": {isBare("md.A", "hi")},
	"message-to-channel": {isMessage(codec.Envelope{
		Address: codec.AppendChannel(nil, 0x31323334), Class: codec.NewClass(codec.FireAndForget, 0, 9), Any: true,
	}, "hi")},
	"message-with-options": {isMessage(codec.Envelope{
		Address: subject("a"), Class: codec.DefaultClass,
		TTL: 1500 * time.Millisecond, Token: 9, Cost: 2, Reply: []byte("r"), AlsoBytes: 2, HeaderBytes: 5,
	}, "\x01b"+"\x01k\x01\x00v"+"hi!")},
	"message-compressed": {isMessage(codec.Envelope{
		Address: subject("a"), Class: codec.DefaultClass, Compression: codec.S2, PlainBytes: 2,
	}, string(codec.S2.Compress(nil, []byte("hi"))))},
	"message-split": {isMessage(codec.Envelope{
		Address: subject("a"), Class: codec.DefaultClass, Split: true, Stream: 1, BodyBytes: 5,
	}, "")},
	"message-persistent": {isMessage(codec.Envelope{
		Address: subject("a"), Class: codec.NewClass(codec.Persistent, 3, 1), Hold: true, Key: []byte("k"), Notify: []byte("n"),
	}, "hi!")},
	"message-retained": {isMessage(codec.Envelope{
		Address: subject("a"), Class: codec.NewClass(codec.Persistent, 3, 1), Retain: true, Assurance: codec.AtLeastOnce,
	}, "hi")},

	"subscribe-with-terms": {is(codec.Subscribe{Token: 1, Subscription: 5, Pattern: subject("md.>"), Terms: codec.Terms{
		Durable: "risk", Shared: true, From: 1, Expiry: time.Minute, LeastPrefetch: 8, MostPrefetch: 64,
	}}, codec.ParseSubscribe)},
	"subscribe-with-retries": {is(codec.Subscribe{Token: 1, Subscription: 5, Pattern: subject("md.>"), Terms: codec.Terms{
		Durable: "r", Ordered: true, Retries: true, RetryCount: 2,
	}}, codec.ParseSubscribe)},
	"subscribe-to-resume": {is(codec.Subscribe{
		Token: 1, Subscription: 5, Pattern: subject("md.>"), Terms: codec.Terms{From: 1}, Places: []uint64{42, codec.InPartition(3, 7)},
	}, codec.ParseSubscribe)},
	"subscribe-to-tail": {is(codec.Subscribe{Token: 1, Subscription: 5, Pattern: subject("md.>"), Terms: codec.Terms{Tail: true}}, codec.ParseSubscribe)},
	"sequence":          {is(codec.Sequence{Next: 12, Floor: 10}, codec.ParseSequence)},
	"confirm":           {is(codec.Confirm{Sequence: 12, Count: 3, ID: 1000<<codec.IDTimeShift + 5}, codec.ParseConfirm)},
	"refuse":            {is(codec.Refuse{Sequence: 15, Count: 1, Failure: &codec.Error{Code: codec.CodeStoreFull, Cause: "full"}}, codec.ParseRefuse)},
	"stored":            {is(codec.Stored{Number: 42, Deliveries: 2, Owed: true, Queued: true}, codec.ParseStored)},
	"ack":               {is(codec.Ack{Subscription: 5, Numbers: numbers(codec.Span{From: 42, To: 45}, codec.Span{From: 50, To: 51})}, codec.ParseAck)},
	"settled":           {is(codec.Settled{Acks: 1}, codec.ParseSettled)},
	"admin":             {is(codec.Admin{Token: 4, Operation: codec.DescribeStore}, alone(codec.ParseAdmin))},
	"item":              {is(codec.Item{Token: 4, Count: 3}, alone(codec.ParseItem))},
	"chunk":             {is(codec.Chunk{Token: 5, Data: []byte("backup.json")}, codec.ParseChunk)},

	"message-with-original": {isMessage(codec.Envelope{Address: subject("b"), Original: subject("a"), Class: codec.DefaultClass}, "hi")},
	"sequence-in-lane":      {is(codec.Sequence{Next: codec.InLane(9, 12), Floor: codec.InLane(9, 10)}, codec.ParseSequence)},
	"ack-of-streamed": {is(codec.Ack{
		Subscription: 5, Verdict: codec.Failed, Numbers: numbers(codec.Span{From: codec.FirstStreamed, To: codec.FirstStreamed + 2}),
	}, codec.ParseAck)},
	"replycredit": {is(codec.ReplyCredit{Consumed: 37, Window: 4096}, func(f codec.Frame) (codec.ReplyCredit, error) {
		credit, err := codec.ParseCredit(f)
		return codec.ReplyCredit(credit), err
	})},
	"unanswered": {is(codec.Unanswered{Request: 65537, Failure: &codec.Error{Code: codec.CodeNoListener, Cause: "no"}}, codec.ParseUnanswered)},
	"reply": {func(t *testing.T, f codec.Frame) {
		whole := message{codec.Envelope{Address: subject(replyTo(65537)), Original: subject("md.A"), Class: codec.DefaultClass, BodyBytes: 6}, "187.42"}.Append(nil)
		is(reply{codec.Reply{Request: 65537, Connection: 7, ID: 1<<63 | 1, LeftBytes: len(whole) - 10, Data: whole[:10]}}, parseReply)(t, f)
	}},

	"session": {
		is(codec.Hello{PacketBytes: 3072, Keepalive: 10 * time.Second, Instance: instance}, codec.ParseHello),
		is(codec.Welcome{Connection: 1, MaxPayloadBytes: 64 << 20}, codec.ParseWelcome),
		is(codec.Credit{Window: 4000}, codec.ParseCredit),
		is(codec.Credit{Window: 65536}, codec.ParseCredit),
		is(codec.Subscribe{Token: 1, Subscription: 5, Pattern: subject("md.>")}, codec.ParseSubscribe),
		is(codec.OK{Token: 1}, codec.ParseOK),
		isBare("md.A", "hi"),
		isBare("md.B", "ho"),
		is(codec.Origin{Subscription: 5, Connection: 1, ID: 1<<63 | 1}, codec.ParseOrigin),
		isBare("md.A", "hi"),
		isBare("md.B", "ho"),
		is(codec.Credit{Consumed: 41, Window: 65536}, codec.ParseCredit),
		is(codec.Ping{Token: 2}, codec.ParsePing),
		is(codec.OK{Token: 2}, codec.ParseOK),
	},
}
