package fuzz

import (
	"bytes"
	"cmp"
	"errors"
	"iter"
	"reflect"
	"slices"
	"testing"

	"github.com/gannetmq/gannet/codec"
)

// FuzzDecoder gives each frame to every parser. What a parser accepts must encode
// back to the same, and what it rejects must have a code.
func FuzzDecoder(f *testing.F) {
	for _, seed := range slices.Concat(clientSeeds(), routingSeeds(), brokerSeeds(), [][]byte{[]byte("0x31323334"), []byte("a.%C3.*.>")}) {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, stream []byte) {
		checkText(t, string(stream))
		dataBytes, onlyData := 0, true
		for frame := range frames(stream) {
			if onlyData = onlyData && frame.Type().IsData(); onlyData {
				dataBytes += len(frame)
			}
			checkFrame(t, frame)
		}
		if got := codec.DataFrames(stream); got != dataBytes {
			t.Fatalf("DataFrames is %d, want %d", got, dataBytes)
		}
	})
}

// frames yields the whole frames that a stream starts with.
func frames(stream []byte) iter.Seq[codec.Frame] {
	return func(yield func(codec.Frame) bool) {
		for rest := stream; ; {
			frame, _ := codec.Next(rest)
			if frame == nil || !yield(frame) {
				return
			}
			rest = rest[len(frame):]
		}
	}
}

// accepted reports whether err is nil, and insists that it has a code otherwise.
func accepted(t *testing.T, err error) bool {
	if _, coded := errors.AsType[*codec.Error](err); err != nil && !coded {
		t.Fatalf("an error without a code: %v", err)
	}
	return err == nil
}

func wantSameFields(t *testing.T, encoded, frame codec.Frame) {
	if !bytes.Equal(encoded[3:], frame[3:]) {
		t.Fatalf("% X is encoded again as % X", frame, encoded)
	}
}

func reencode[T interface{ Append([]byte) []byte }](t *testing.T, frame codec.Frame, parse func(codec.Frame) (T, error)) {
	if parsed, err := parse(frame); accepted(t, err) {
		wantSameFields(t, parsed.Append(nil), frame)
	}
}

// reparse is reencode for a frame that has several spellings: the encoder's own must be stable.
func reparse[T interface{ Append([]byte) []byte }](t *testing.T, frame codec.Frame, parse func(codec.Frame) (T, error)) (T, bool) {
	parsed, err := parse(frame)
	if !accepted(t, err) {
		return parsed, false
	}
	again, err := parse(parsed.Append(nil))
	if err != nil {
		t.Fatalf("%+v does not come back: %v", parsed, err)
	}
	wantSameFields(t, again.Append(nil), parsed.Append(nil))
	return parsed, true
}

func checkFrame(t *testing.T, frame codec.Frame) {
	reencode(t, frame, codec.ParseHello)
	reencode(t, frame, codec.ParseWelcome)
	reencode(t, frame, codec.ParsePing)
	reencode(t, frame, codec.ParseOK)
	reencode(t, frame, codec.ParseCredit)
	reencode(t, frame, codec.ParseUnsubscribe)
	reencode(t, frame, codec.ParsePace)
	reencode(t, frame, codec.ParseOrdered)
	reencode(t, frame, codec.ParseLoss)
	reencode(t, frame, codec.ParseOrigin)
	reencode(t, frame, codec.ParseAbort)
	reencode(t, frame, codec.ParseSequence)
	reencode(t, frame, codec.ParseConfirm)
	reencode(t, frame, codec.ParseStored)
	reencode(t, frame, codec.ParseAck)
	reencode(t, frame, codec.ParseSettled)
	reencode(t, frame, codec.ParseDenied)
	reencode(t, frame, codec.ParseChunk)
	reencode(t, frame, codec.ParseInterest)
	reencode(t, frame, codec.ParseWithdraw)
	reencode(t, frame, codec.ParsePressure)
	reencode(t, frame, codec.ParseHold)
	reencode(t, frame, codec.ParsePublisher)
	reencode(t, frame, codec.ParseStanding)
	reencode(t, frame, codec.ParseVia)
	reencode(t, frame, codec.ParseSetback)
	reencode(t, frame, codec.ParseNodes)
	accepted(t, errorOf(codec.ParseRules(frame, nil)))
	if e, err := codec.ParseEnded(frame); accepted(t, err) && len(e.Failure.Cause) <= 2048 {
		wantSameFields(t, e.Append(nil), frame)
	}
	if s, ok := reparse(t, frame, codec.ParseSubscribe); ok {
		accepted(t, s.Check())
	}
	if len(frame) < codec.MaxFrameBytes/8 { // JSON may come back several times as long
		if a, ok := reparse(t, frame, alone(codec.ParseAdmin)); ok {
			accepted(t, cmp.Or(a.Durable.Check(), a.User.Check(), a.Namespace.Check(), a.Topic.Check(), a.Link.Check()))
		}
		reparse(t, frame, alone(codec.ParseItem))
	}
	if r, err := codec.ParseRefuse(frame); accepted(t, err) && len(r.Failure.Cause) <= 2048 {
		wantSameFields(t, r.Append(nil), frame)
	}
	if u, err := codec.ParseUnanswered(frame); accepted(t, err) && len(u.Failure.Cause) <= 2048 {
		wantSameFields(t, u.Append(nil), frame)
	}
	if r, err := codec.ParseReply(frame); accepted(t, err) {
		wantSameFields(t, append(r.AppendHead(nil, len(r.Data)), r.Data...), frame)
	}
	if p, err := codec.ParsePacket(frame); accepted(t, err) {
		wantSameFields(t, packet(p.Stream, int(p.Offset), string(p.Data)), frame)
	}
	if token, failure, err := codec.ParseError(frame); accepted(t, err) && len(failure.Cause) <= 2048 {
		wantSameFields(t, failure.Append(nil, token), frame)
	}
	if frame.Type().IsMessage() {
		checkMessage(t, frame)
	}
}

func checkMessage(t *testing.T, frame codec.Frame) {
	var e, again codec.Envelope
	body, err := e.Parse(frame)
	if bare := err == nil && frame.Type() == codec.TypeMessage; bare != (frame.Bare() > 0) || bare && frame.Bare() != len(frame)-len(body) {
		t.Fatalf("Bare is %d for % X, of which Parse says %v", frame.Bare(), frame, err)
	}
	const needsEnvelope = 0x66 // split, options, retain and assurance
	if short := err == nil && frame.Type()&needsEnvelope == 0; short != (frame.Optionless() > 0) || short && frame.Optionless() != len(frame)-len(body) {
		t.Fatalf("Optionless is %d for % X, of which Parse says %v", frame.Optionless(), frame, err)
	}
	if !accepted(t, err) {
		return
	}
	if !bytes.Equal(frame.Original(), e.Original) {
		t.Fatalf("Original is % X for % X", frame.Original(), frame)
	}
	checkText(t, e.Address.String())
	accepted(t, e.Check(codec.MaxPayloadBytes))
	if !e.Split && accepted(t, e.CheckBody(body)) {
		checkHeaders(t, body[e.AlsoBytes:e.PayloadOffset()])
	}

	// An option that is present and empty is not encoded again, so compare meanings.
	if len(e.Reply) == 0 {
		e.Reply = nil
	}
	if len(e.Key)+len(e.Notify) == 0 {
		e.Key, e.Notify = nil, nil
	}
	if e.Compression == codec.Uncompressed {
		e.PlainBytes = 0
	}
	bodyAgain, err := again.Parse(codec.First(append(e.Append(nil), body...)))
	if err != nil || !reflect.DeepEqual(e, again) || !bytes.Equal(body, bodyAgain) {
		t.Fatalf("%+v comes back as %+v, %v", e, again, err)
	}
}

func checkHeaders(t *testing.T, headers codec.Headers) {
	var again codec.Headers
	for key, value := range headers.All() {
		var err error
		if again, err = again.Add(string(key), string(value)); err != nil {
			t.Fatal(err)
		}
	}
	if !bytes.Equal(again, headers) {
		t.Fatalf("the headers % X are encoded again as % X", headers, again)
	}
}

func checkText(t *testing.T, text string) {
	isSubject, isPattern := accepted(t, codec.CheckSubject(text)), accepted(t, codec.CheckPattern([]byte(text)))
	if isSubject != (isPattern && !bytes.ContainsAny([]byte(text), "*>")) {
		t.Fatalf("%q: subject %v, pattern %v", text, isSubject, isPattern)
	}
	if isPattern && codec.NextAddress(subject(text)).String() != text {
		t.Fatalf("%q does not survive as an address", text)
	}
	if channel, err := codec.ParseChannel(text); accepted(t, err) {
		if again, err := codec.ParseChannel(channel.String()); again != channel || err != nil {
			t.Fatalf("the channel %q comes back as %v, %v", text, again, err)
		}
	}
}

// alone makes a parser of the documents that fit one frame.
func alone[T any](parse func(codec.Frame, *codec.More) (T, error)) func(codec.Frame) (T, error) {
	return func(f codec.Frame) (T, error) { return parse(f, nil) }
}
