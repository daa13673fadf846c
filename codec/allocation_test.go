//go:build !race

package codec_test

import (
	"cmp"
	"errors"
	"testing"
	"time"

	"github.com/gannetmq/gannet/codec"
)

func wantNoAllocation(t *testing.T, name string, f func() error) {
	t.Helper()
	var err error
	for range 8 { // fills the pools
		err = cmp.Or(err, f())
	}
	if n := testing.AllocsPerRun(100, func() { err = cmp.Or(err, f()) }); n != 0 || err != nil {
		t.Errorf("%s: %v allocations, error %v", name, n, err)
	}
}

func TestTheStreamingPathAllocatesNothing(t *testing.T) {
	out := make([]byte, 0, codec.MaxFrameBytes)
	address, body := subject("md.café.%2E"), []byte("\x01b\x01k\x01\x00vpayload")

	wantNoAllocation(t, "bare message", func() error {
		stream := codec.AppendBare(out, codec.DefaultClass, address, body)
		frame, err := codec.Next(stream[:codec.DataFrames(stream)])
		codec.Repeats(stream, frame.Head(frame.Bare()), len(body))
		return cmp.Or(err, frame.Address().Check())
	})
	wantNoAllocation(t, "message with options", func() error {
		e := codec.Envelope{
			Address: address, Class: codec.DefaultClass, TTL: time.Second, Token: 1, Reply: address.Subject(),
			AlsoBytes: 2, HeaderBytes: 5, BodyBytes: len(body),
		}
		parsed, err := e.Parse(append(e.Append(out), body...))
		return cmp.Or(err, e.Check(len(body)), e.CheckBody(parsed))
	})
	var r codec.Reassembler[int]
	wantNoAllocation(t, "split message", func() error {
		_, beginErr := r.Begin(&codec.Envelope{Stream: 1, BodyBytes: len(body)})
		u, _, err := r.Add(append(codec.AppendPacketHead(out, 1, 0, len(body)), body...))
		r.End(u)
		return cmp.Or(beginErr, err)
	})
	wantNoAllocation(t, "credit and origin", func() error {
		_, creditErr := codec.ParseCredit(codec.Credit{Window: 1}.Append(out))
		_, originErr := codec.ParseOrigin(codec.Origin{ID: 1}.Append(out))
		return cmp.Or(creditErr, originErr)
	})
}

func TestThePersistentPathAllocatesNothing(t *testing.T) {
	out, numbers := make([]byte, 0, codec.MaxFrameBytes), make([]byte, 0, 100)
	wantNoAllocation(t, "publishing", func() error {
		_, sequenceErr := codec.ParseSequence(codec.Sequence{Next: 1}.Append(out))
		_, confirmErr := codec.ParseConfirm(codec.Confirm{Count: 1, Duplicate: true}.Append(out))
		return cmp.Or(sequenceErr, confirmErr)
	})
	wantNoAllocation(t, "receiving", func() error {
		_, storedErr := codec.ParseStored(codec.Stored{Owed: true}.Append(out))
		_, ackErr := codec.ParseAck(codec.Ack{Numbers: codec.AppendSpan(numbers, codec.Span{To: 1})}.Append(out))
		_, settledErr := codec.ParseSettled(codec.Settled{Acks: 1}.Append(out))
		return cmp.Or(storedErr, ackErr, settledErr)
	})
}

func TestLinksAllocateNothing(t *testing.T) {
	out, room := make([]byte, 0, codec.MaxFrameBytes), make([]byte, 0, codec.MaxAddressBytes)
	link, source := codec.Link{From: "md.*.>", To: "eu.*.x.>"}, subject("md.a.b.c")
	filter := compile(t, codec.Rules{Allow: []string{"eu.>"}, Deny: []string{"md.secret.>"}})
	wantNoAllocation(t, "a copy", func() error {
		e := codec.Envelope{Address: link.AppendTarget(room, source.Subject()), Original: source, Class: codec.DefaultClass}
		frame := codec.Frame(e.Append(out))
		codec.SetTTLs(frame, time.Second)
		if frame.Optionless() == 0 || !filter.AllowsFrame(frame) || !frame.Original().Overlaps(source) {
			return errors.New("it does not pass")
		}
		return e.Check(1)
	})
}

func TestRequestsAllocateNothing(t *testing.T) {
	out := make([]byte, 0, codec.MaxFrameBytes)
	wantNoAllocation(t, "a reply", func() error {
		key, request, _ := codec.ParsePrivate(codec.AppendRequest(instance.ReplyKey().Append(out), 7))
		if key != instance.ReplyKey() {
			return errors.New("the key does not come back")
		}
		part := codec.Reply{Request: request}
		return errorOf(codec.ParseReply(part.AppendHead(out, 0)))
	})
}

func TestCompressionAllocatesNothing(t *testing.T) {
	eachCompression(t, func(t *testing.T, c codec.Compression) {
		plain, packed := ticks(4096), []byte(nil)
		wantNoAllocation(t, "round trip", func() error {
			packed = c.Compress(packed, plain)
			return c.Decompress(plain, packed)
		})
	})
}
