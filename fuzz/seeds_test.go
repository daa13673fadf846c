package fuzz

import (
	"bytes"
	"slices"
	"time"

	"github.com/gannetmq/gannet/codec"
)

// packetBytes is small, so that short inputs reach the splitting of messages.
const packetBytes = 64

var (
	hello   = codec.Hello{PacketBytes: packetBytes, Keepalive: time.Minute}.Append(nil)
	welcome = codec.Welcome{Connection: 1, MaxPayloadBytes: 1 << 20}.Append(nil)
	credit  = codec.Credit{Window: 1 << 16}.Append(nil)

	// poison makes any stream malformed: it completes a frame that was cut short,
	// and then gives a length of 0. A peer that reads it must hang up, so a
	// target never has to guess how long to wait.
	poison = make([]byte, codec.MaxFrameBytes+2)
)

func subject(text string) codec.Address { return codec.AppendSubject(nil, text) }

func subscribe(id uint32, pattern codec.Address) []byte {
	return codec.Subscribe{Token: id, Subscription: id, Pattern: pattern}.Append(nil)
}

// message returns a frame, by default to "md.a" in the default class.
func message(e codec.Envelope, body string) []byte {
	if e.Address == nil {
		e.Address = subject("md.a")
	}
	if e.Class == 0 {
		e.Class = codec.DefaultClass
	}
	e.BodyBytes += len(body)
	return append(e.Append(nil), body...)
}

func split(stream uint32, bodyBytes int) []byte {
	return message(codec.Envelope{Split: true, Stream: stream, BodyBytes: bodyBytes}, "")
}

func packet(stream uint32, offset int, data string) []byte {
	return append(codec.AppendPacketHead(nil, stream, offset, len(data)), data...)
}

func compressed(c codec.Compression, announcedBytes int) []byte {
	return message(codec.Envelope{Compression: c, PlainBytes: announcedBytes}, string(c.Compress(nil, make([]byte, 200))))
}

// dataSeeds returns streams of the frames that both sides send.
func dataSeeds() [][]byte {
	const alsoAndHeader = "\x04md.b" + "\x01k\x01\x00v"
	bare := message(codec.Envelope{}, "tick")
	return [][]byte{
		bytes.Repeat(bare, 3),
		bare[:len(bare)-1],
		message(codec.Envelope{Address: codec.AppendChannel(nil, 1), Class: codec.NewClass(codec.FireAndForget, 0, 9)}, "tick"),
		message(codec.Envelope{Address: subject("md.café.%.%2E"), Any: true}, ""),
		message(codec.Envelope{Address: subject("md.*"), Token: 7}, "refused"),
		message(codec.Envelope{TTL: time.Millisecond, Token: 7, Cost: 1, Reply: []byte("r"), AlsoBytes: 5, HeaderBytes: 5}, alsoAndHeader+"tick"),
		slices.Concat(compressed(codec.S2, 200), compressed(codec.Zstd, 200), compressed(codec.S2, 199), compressed(codec.Zstd, 201)),
		slices.Concat(split(1, 4), packet(1, 0, "ab"), split(2, 1), bare, packet(2, 0, "x"), packet(1, 2, "cd")),
		slices.Concat(split(1, 4), packet(1, 0, "ab"), codec.Abort{Stream: 1}.Append(nil), split(1, 1<<30), packet(1, 0, "a")),
		slices.Concat(
			message(codec.Envelope{Split: true, Stream: 3, Token: 8, BodyBytes: 110, AlsoBytes: 5, HeaderBytes: 5}, ""),
			packet(3, 0, alsoAndHeader), packet(3, 10, string(make([]byte, 100)))),
		slices.Concat(
			message(codec.Envelope{Original: subject("far.a"), Any: true}, "tick"), message(codec.Envelope{Original: subject("far.a"), TTL: time.Second}, "tick"),
			message(codec.Envelope{Original: codec.AppendChannel(nil, 1)}, "refused")),
	}
}

// clientSeeds returns streams that a client might send after HELLO.
func clientSeeds() (seeds [][]byte) {
	subscriptions := slices.Concat(subscribe(1, subject("md.>")), subscribe(2, subject("*.a")), subscribe(3, codec.AppendChannel(nil, 1)))
	drain := codec.Unsubscribe{Token: 4, Subscription: 1, Drain: true}.Append(nil)
	leave := codec.Unsubscribe{Token: 5, Subscription: 2}.Append(nil)
	ping := codec.Ping{Token: 6}.Append(nil)
	for _, data := range dataSeeds() {
		seeds = append(seeds,
			slices.Concat(credit, subscriptions, data, ping),
			slices.Concat(subscriptions, data, drain, leave, codec.Credit{Window: 40}.Append(nil), ping))
	}
	return append(append(seeds, storeClientSeeds()...), hello, []byte("GET / HTTP/1.1\r\n\r\n"))
}

// brokerSeeds returns streams that a broker might send to a client with subscription 1.
func brokerSeeds() (seeds [][]byte) {
	origin := codec.Origin{Subscription: 1, Connection: 2, ID: 3}.Append(nil)
	for _, data := range dataSeeds() {
		seeds = append(seeds, slices.Concat(origin, data))
	}
	return append(slices.Concat(seeds, storeBrokerSeeds(), answerSeeds()),
		welcome,
		slices.Concat(credit, codec.Pace{Priority: 1}.Append(nil), codec.OK{Token: 2}.Append(nil), codec.Pace{}.Append(nil)),
		slices.Concat(codec.Loss{Subscription: 1, Dropped: 2, Expired: 3}.Append(nil), (&codec.Error{Code: codec.CodeBusy}).Append(nil, 2)),
		slices.Concat(codec.AppendClosing(nil), (&codec.Error{Code: codec.CodeShutDown, Cause: "stop"}).Append(nil, 0)))
}
