package fuzz

import (
	"slices"
	"strings"
	"time"

	"github.com/gannetmq/gannet/codec"
)

// firstRequest stands for the number of the client library's first request, which is random.
const firstRequest = codec.MaxRequests

// instance has private addresses, which that of hello lacks.
var instance = codec.Instance{1}

func replyTo(request uint64) []byte {
	return codec.AppendRequest(instance.ReplyKey().Append(nil), request)
}

// replyParts returns the REPLY frames of a whole reply.
func replyParts(request uint64, whole []byte, partBytes int) (stream []byte) {
	part := codec.Reply{Request: request, Connection: 2, ID: 1<<63 | 3, LeftBytes: len(whole)}
	for data := range slices.Chunk(whole, partBytes) {
		part.LeftBytes -= len(data)
		stream = append(part.AppendHead(stream, len(data)), data...)
	}
	return stream
}

// routingSeeds returns streams for a client that has greeted as instance.
func routingSeeds() [][]byte {
	return slices.Concat(requestSeeds(), retrySeeds(), catalogSeeds())
}

func requestSeeds() [][]byte {
	listener, private := subscribe(1, subject("md.>")), subject(string(instance.SubscriptionKey(1).Append(nil)))
	ask := func(request uint64) []byte { return message(codec.Envelope{Reply: replyTo(request)}, "ask") }
	answer := func(request uint64, e codec.Envelope, body string) []byte {
		e.Address, e.Original = subject(string(replyTo(request))), subject("md.a")
		return message(e, body)
	}
	large := func(request uint64, e codec.Envelope) []byte {
		e.Split, e.Stream, e.BodyBytes = true, 1, 200
		return slices.Concat(ask(request), answer(request, e, ""), packet(1, 0, strings.Repeat("a", 100)), packet(1, 100, strings.Repeat("b", 100)))
	}
	grant := func(consumed uint64, window uint32) []byte {
		return codec.ReplyCredit{Consumed: consumed, Window: window}.Append(nil)
	}
	return [][]byte{
		slices.Concat(credit, listener, ask(1), answer(1, codec.Envelope{}, "first"), answer(1, codec.Envelope{Token: 7}, "second")),
		slices.Concat(listener, ask(1), ask(1+codec.MaxRequests), answer(1, codec.Envelope{}, "late"), answer(1+codec.MaxRequests, codec.Envelope{}, "newest")),
		slices.Concat(listener, large(2, codec.Envelope{})),
		slices.Concat(grant(0, 1), listener, large(2, codec.Envelope{}), large(3, codec.Envelope{Class: codec.DefaultClass + 8}), grant(0, 1<<16)),
		slices.Concat(listener, ask(1), grant(0, 1<<16), large(2, codec.Envelope{}), grant(1, 0), grant(1<<40, 1)),
		slices.Concat(
			message(codec.Envelope{Address: codec.AppendChannel(nil, 9), Reply: replyTo(3), Token: 7}, "to nobody"),
			message(codec.Envelope{Address: subject("md.*"), Class: persistent, Reply: replyTo(4)}, "refused"),
			message(codec.Envelope{Class: persistent, Any: true, Reply: replyTo(5)}, "waits"), answer(5, codec.Envelope{}, "done")),
		slices.Concat(credit, listener, message(codec.Envelope{Address: private, Reply: replyTo(6)}, "for one"),
			message(codec.Envelope{Address: private, Class: persistent}, "refused"), subscribe(2, private),
			codec.Unsubscribe{Token: 3, Subscription: 1}.Append(nil), message(codec.Envelope{Address: private, Token: 4}, "gone")),
	}
}

func retrySeeds() (seeds [][]byte) {
	subscriptions := slices.Concat(
		join(1, "md.>", codec.Terms{Durable: "r", Retries: true, RetryCount: 1, Expiry: time.Second}),
		join(2, "md.a", codec.Terms{Durable: "o", Retries: true, RetryCount: -1, Ordered: true}), join(3, "*.a", codec.Terms{Ordered: true}))
	data := slices.Concat(message(codec.Envelope{}, "tick"), message(codec.Envelope{Class: persistent}, "tick"), message(codec.Envelope{Class: persistent + 8}, "urgent"))
	for verdict := range codec.Working + 1 {
		ack := codec.Ack{Subscription: 1, Verdict: verdict, Numbers: codec.AppendSpan(nil, codec.Span{From: codec.FirstStreamed, To: codec.FirstStreamed + 2})}
		seeds = append(seeds, slices.Concat(credit, subscriptions, data, ack.Append(nil), data))
	}
	crossed := message(codec.Envelope{Class: persistent + 8, Original: subject("far.a")}, "tick")
	inLane := func(lane int, next, floor uint64) []byte {
		return codec.Sequence{Next: codec.InLane(lane, next), Floor: codec.InLane(lane, floor)}.Append(nil)
	}
	return append(seeds, slices.Concat(inLane(9, 1<<40, 1), crossed, inLane(1, 5, 5), crossed, inLane(9, 1<<40, 2), crossed, inLane(15, 1<<59-1, 0), crossed, crossed))
}

func catalogSeeds() (seeds [][]byte) {
	topics := []codec.Topic{
		{Name: "md.>", TTL: time.Second, Overflow: codec.OverflowBlock, Compression: codec.S2, Eviction: codec.EvictionLow},
		{Name: "md.a", Compression: codec.Zstd, MaxDeliveries: 1, Hold: true},
		{Name: "*.a", Overflow: codec.OverflowDisconnect, Priority: 9, QoS: new(0)},
	}
	links := []codec.Link{{From: "md.*", To: "eu.*.x", Cost: 1}, {From: "md.>", To: "md.a"}}
	compressible := slices.Concat(message(codec.Envelope{}, strings.Repeat("a", packetBytes)), split(1, 200), packet(1, 0, strings.Repeat("a", 200)))
	for n, data := range slices.Concat(slices.Repeat([][]byte{compressible}, len(topics)), dataSeeds(), persistentSeeds()) {
		ask := func(operations ...codec.Operation) (stream []byte) {
			for _, operation := range operations {
				stream = codec.Admin{Token: 7, Operation: operation, Topic: topics[n%len(topics)], Link: links[n%len(links)], Purge: n%2 == 0}.Append(stream)
			}
			return stream
		}
		seeds = append(seeds, slices.Concat(credit, subscribe(1, subject(">")), ask(codec.CreateTopic, codec.AddLink), data,
			ask(codec.SetTopic, codec.SetLink, codec.DescribeTopic, codec.ListTopics, codec.ListLinks), data, ask(codec.DeleteTopic, codec.RemoveLink)))
	}
	return seeds
}

// answerSeeds returns streams that a broker might send to a client whose first request waits.
func answerSeeds() (seeds [][]byte) {
	plain := message(codec.Envelope{Address: subject(string(replyTo(firstRequest))), Original: subject("a"), HeaderBytes: 5}, "\x01k\x01\x00vanswer")
	for _, whole := range [][]byte{
		plain, plain[:len(plain)-1], slices.Concat(plain, plain), credit, append(split(1, 100), make([]byte, 100)...), append(split(1, 100), 0),
		compressed(codec.S2, 200), compressed(codec.Zstd, 200), compressed(codec.Zstd, 201),
	} {
		seeds = append(seeds, replyParts(firstRequest, whole, 1000), replyParts(firstRequest, whole, 9))
	}
	unanswered := codec.Unanswered{Request: firstRequest, Failure: &codec.Error{Code: codec.CodeNoListener, Cause: "no"}}.Append(nil)
	huge := codec.Reply{Request: firstRequest, LeftBytes: codec.MaxMessageBytes + 1}
	return append(seeds,
		slices.Concat(replyParts(2*firstRequest, plain, 1000), replyParts(1, plain, 1000), replyParts(firstRequest, plain, 1000), unanswered),
		slices.Concat(replyParts(firstRequest, plain, 9)[:codec.ReplyHeadBytes+9], unanswered),
		huge.AppendHead(nil, 0),
		slices.Concat((&codec.Error{Code: codec.CodeTopicDeleted, Cause: "md.>"}).Append(nil, 0),
			codec.Ended{Subscription: 1, Failure: &codec.Error{Code: codec.CodeRetriesExhausted, Cause: "3"}}.Append(nil)),
		codec.Item{Token: 2, Topic: &codec.Topic{Name: "a"}, Link: &codec.LinkInfo{State: codec.LinkUp}}.Append(nil))
}
