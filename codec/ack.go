package codec

import (
	"encoding/binary"
	"iter"
	"time"
)

// StoredBytes is the length of a STORED frame.
const StoredBytes = frameHeaderBytes + 13

// Stored is to persistent messages what Origin is to all: what the broker adds.
// It stays in force for those that follow, whose numbers count up.
type Stored struct {
	// Number is what the message is acknowledged by. Unlike the ID, it is
	// different on each subject of one message.
	Number uint64
	// Deliveries counts this delivery and the earlier ones that may have reached a handler.
	Deliveries uint32
	// Owed says that the message waits for an acknowledgement.
	Owed bool
	// Queued says that it comes from a queue, and Dead that it is a dead letter.
	Queued, Dead bool
	// Retained says that it was published before the subscription, which gets it as a retained value.
	Retained bool
}

// Append appends the frame.
func (s Stored) Append(dst []byte) []byte {
	return begin(dst, TypeStored).u64(s.Number).u32(s.Deliveries).u8(flags(s.Owed, s.Queued, s.Dead, s.Retained)).end(dst)
}

// ParseStored parses a STORED frame.
func ParseStored(f Frame) (Stored, error) {
	r := read(f)
	s := Stored{Number: r.u64(), Deliveries: r.u32()}
	r.flags(&s.Owed, &s.Queued, &s.Dead, &s.Retained)
	return s, r.done("STORED")
}

// Span is the numbers from From up to, and not including, To.
type Span struct{ From, To uint64 }

// Len returns how many numbers the span has.
func (s Span) Len() int { return int(s.To - s.From) }

// Empty reports whether it has none.
func (s Span) Empty() bool { return s.From >= s.To }

// Within returns the part of s that other has too.
func (s Span) Within(other Span) Span { return Span{max(s.From, other.From), min(s.To, other.To)} }

// FirstStreamed is the first of the numbers by which a subscription that has a retry
// count judges non-persistent messages. Only how many there are matters.
const FirstStreamed = MaxPersistentID + 1

// Verdict is what a receiver says of messages.
type Verdict uint8

// The verdicts.
const (
	// Handled messages are no longer owed.
	Handled Verdict = iota
	// Failed messages come again, after a pause that grows with each failure.
	Failed
	// Deferred messages come again after the delay that the receiver chose.
	Deferred
	// Working starts their ack timeout afresh.
	Working
)

const (
	spanBytes = 12
	// MaxAckSpans is the most spans in an ACK frame, and MaxPrefetch the longest.
	MaxAckSpans = 512
)

// Ack is a subscription's verdict on messages.
type Ack struct {
	Subscription uint32
	Verdict      Verdict
	Delay        time.Duration
	// Numbers holds what AppendSpan made.
	Numbers []byte
}

// AppendSpan adds to the Numbers of an Ack.
func AppendSpan(numbers []byte, s Span) []byte {
	return writer(numbers).u64(s.From).u32(uint32(s.Len()))
}

// Spans yields the numbers.
func (a Ack) Spans() iter.Seq[Span] {
	return func(yield func(Span) bool) {
		for rest := a.Numbers; len(rest) >= spanBytes; rest = rest[spanBytes:] {
			from := binary.LittleEndian.Uint64(rest)
			if !yield(Span{from, from + uint64(binary.LittleEndian.Uint32(rest[8:]))}) {
				return
			}
		}
	}
}

// Append appends the frame.
func (a Ack) Append(dst []byte) []byte {
	return begin(dst, TypeAck).u32(a.Subscription).u8(uint8(a.Verdict)).u64(milliseconds(a.Delay)).bytes(a.Numbers).end(dst)
}

// ParseAck parses and checks an ACK frame.
func ParseAck(f Frame) (Ack, error) {
	r := read(f)
	a := Ack{r.u32(), Verdict(r.u8()), r.duration(), r.remainder()}
	valid := a.Verdict <= Working && a.Delay <= MaxTTL && len(a.Numbers) <= MaxAckSpans*spanBytes
	for s := range a.Spans() {
		valid = valid && !s.Empty() && s.Len() <= MaxPrefetch
	}
	if r.short || len(a.Numbers)%spanBytes != 0 {
		return a, misfit("ACK")
	}
	if !valid {
		return a, Errorf(CodeMalformed, "an ACK frame has a verdict, a delay or numbers that are out of range")
	}
	return a, nil
}

// Settled says how many of a connection's ACK frames have taken effect for good:
// the messages that they call handled will never come again.
type Settled struct{ Acks uint64 }

// Append appends the frame.
func (s Settled) Append(dst []byte) []byte { return begin(dst, TypeSettled).u64(s.Acks).end(dst) }

// ParseSettled parses a SETTLED frame.
func ParseSettled(f Frame) (Settled, error) {
	r := read(f)
	return Settled{r.u64()}, r.done("SETTLED")
}
