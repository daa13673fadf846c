package codec

import (
	"encoding/binary"
	"time"
)

// MaxTTL is the longest time to live.
const MaxTTL = 10 * 365 * 24 * time.Hour

// Flags in the low bits of a message frame's type.
const (
	flagAny Type = 1 << iota
	flagSplit
	flagOptions
	flagHold
	flagOriginal
	flagRetain
	flagAssurance
)

// Bits of the options byte, in the order of the fields that they announce.
const (
	optionTTL uint8 = 1 << iota
	optionToken
	optionCost
	optionReply
	optionAlso
	optionHeaders
	optionCompression
	optionStorage
)

const (
	classOffset   = frameHeaderBytes
	addressOffset = classOffset + 1
)

// Envelope is all of a message frame but its body. A field with its zero value
// takes no room on the wire.
//
//	+--------+------+-------+---------+ - - - - -+ - - - - - - - - +-----------------------+
//	| length | type | class | address | original | options, fields | body, or for a split  |
//	|  u16   |  u8  |  u8   |         |          |                 | message stream, size  |
//	+--------+------+-------+---------+ - - - - -+ - - - - - - - - +-----------------------+
//
// The body is the list of further addresses, then the headers, then the payload.
type Envelope struct {
	Address Address
	// Original is where a message was published before it crossed a link, or where the
	// request was that it answers. A message that has one crosses no link.
	Original Address
	Class    Class
	// Any asks for one receiver, not all.
	Any bool
	// Split says that the body follows in the PACKET frames of Stream.
	Split bool
	// Hold makes a persistent message that finds no receiver wait for the first.
	Hold bool
	// Retain makes a persistent message its subject's retained value, or with no payload, removes that.
	Retain      bool
	Assurance   Assurance
	Compression Compression
	Stream      uint32

	TTL time.Duration // whole milliseconds
	// Token asks the broker for an OK or ERROR that carries it.
	Token uint32
	Cost  uint32
	Reply []byte
	// Key makes the broker discard repeats of a persistent message, and Notify is
	// the subject that is told if it reaches nobody.
	Key, Notify []byte

	BodyBytes   int
	AlsoBytes   int
	HeaderBytes int
	// PlainBytes is the size of a compressed payload before compression.
	PlainBytes int
}

// Assurance is the MQTT QoS that a persistent message was published with, plus 1, or 0 for none.
type Assurance uint8

// The assurances.
const (
	AtMostOnce Assurance = 1 + iota
	AtLeastOnce
	ExactlyOnce
)

// Lasts reports whether a persistent message never expires while it is owed or retained.
func (e *Envelope) Lasts() bool { return e.TTL == 0 && (e.Retain || e.Assurance > AtMostOnce) }

// ClearsValue reports whether a message removes its subject's retained value.
func (e *Envelope) ClearsValue() bool {
	return e.Retain && e.PlainBytes == 0 && (e.Compression != Uncompressed || e.BodyBytes == e.PayloadOffset())
}

// PayloadOffset returns where the payload starts in the body.
func (e *Envelope) PayloadOffset() int { return e.AlsoBytes + e.HeaderBytes }

// NotifyAddress returns Notify as an Address, in room that the caller has.
func (e *Envelope) NotifyAddress(room *[1 + MaxNameBytes]byte) Address {
	return append(append(room[:0], byte(len(e.Notify))), e.Notify...)
}

var errShortBody = Errorf(CodeMalformed, "a message's body is shorter than its parts")

// Parse reads a message frame into e and returns its body, which is empty for a
// split message. It checks the frame's shape; Check looks at the values.
func (e *Envelope) Parse(f Frame) (body []byte, err error) {
	flags := f.Type() &^ TypeMessage
	r := read(f)
	*e = Envelope{}
	e.Any, e.Split, e.Hold, e.Retain = flags&flagAny != 0, flags&flagSplit != 0, flags&flagHold != 0, flags&flagRetain != 0
	e.Class = Class(r.u8())
	if e.Address = r.address(); flags&flagOriginal != 0 {
		e.Original = r.address()
	}
	if flags&flagOptions != 0 {
		e.parseOptions(&r, r.u8())
	}
	if flags&flagAssurance != 0 {
		e.Assurance = Assurance(r.u8())
	}
	if e.Split {
		e.Stream, e.BodyBytes = r.u32(), int(r.u32())
	} else {
		body = r.remainder()
		e.BodyBytes = len(body)
	}
	switch {
	case flags&flagAssurance != 0 && e.Assurance-1 >= ExactlyOnce:
		return nil, Errorf(CodeMalformed, "a MESSAGE frame has an assurance that version %d lacks", Version)
	case e.PayloadOffset() > e.BodyBytes || e.Split && e.BodyBytes == e.AlsoBytes:
		return nil, errShortBody
	}
	return body, r.done("MESSAGE")
}

func (e *Envelope) parseOptions(r *reader, options uint8) {
	if options&optionTTL != 0 {
		e.TTL = r.duration()
	}
	if options&optionToken != 0 {
		e.Token = r.u32()
	}
	if options&optionCost != 0 {
		e.Cost = r.u32()
	}
	if options&optionReply != 0 {
		e.Reply = r.text()
	}
	if options&optionAlso != 0 {
		e.AlsoBytes = int(r.u16())
	}
	if options&optionHeaders != 0 {
		e.HeaderBytes = int(r.u16())
	}
	if options&optionCompression != 0 {
		e.Compression, e.PlainBytes = Compression(r.u8()), int(r.u32())
	}
	if options&optionStorage != 0 {
		e.Key, e.Notify = r.text(), r.text()
	}
}

// Append appends the frame up to its body. Unless the message is split, the
// caller appends BodyBytes bytes of body to finish the frame.
func (e *Envelope) Append(dst []byte) []byte {
	w := e.appendOptions(begin(dst, TypeMessage).u8(uint8(e.Class)).bytes(e.Address).bytes(e.Original), len(dst))
	if len(e.Original) > 0 {
		w[len(dst)+2] |= byte(flagOriginal)
	}
	if e.Any {
		w[len(dst)+2] |= byte(flagAny)
	}
	if e.Hold {
		w[len(dst)+2] |= byte(flagHold)
	}
	if e.Retain {
		w[len(dst)+2] |= byte(flagRetain)
	}
	if e.Assurance != 0 {
		w = w.u8(uint8(e.Assurance))
		w[len(dst)+2] |= byte(flagAssurance)
	}
	if e.Split {
		w[len(dst)+2] |= byte(flagSplit)
		return w.u32(e.Stream).u32(uint32(e.BodyBytes)).end(dst)
	}
	binary.LittleEndian.PutUint16(w[len(dst):], uint16(len(w)-len(dst)+e.BodyBytes))
	return w
}

func (e *Envelope) appendOptions(w writer, frameStart int) writer {
	at := len(w)
	var options uint8
	w = w.u8(0)
	if e.TTL != 0 {
		options, w = options|optionTTL, w.u64(milliseconds(e.TTL))
	}
	if e.Token != 0 {
		options, w = options|optionToken, w.u32(e.Token)
	}
	if e.Cost != 0 {
		options, w = options|optionCost, w.u32(e.Cost)
	}
	if len(e.Reply) != 0 {
		options, w = options|optionReply, w.u8(uint8(len(e.Reply))).bytes(e.Reply)
	}
	if e.AlsoBytes != 0 {
		options, w = options|optionAlso, w.u16(uint16(e.AlsoBytes))
	}
	if e.HeaderBytes != 0 {
		options, w = options|optionHeaders, w.u16(uint16(e.HeaderBytes))
	}
	if e.Compression != Uncompressed {
		options, w = options|optionCompression, w.u8(uint8(e.Compression)).u32(uint32(e.PlainBytes))
	}
	if len(e.Key)+len(e.Notify) != 0 {
		options, w = options|optionStorage, w.u8(uint8(len(e.Key))).bytes(e.Key).u8(uint8(len(e.Notify))).bytes(e.Notify)
	}
	if options == 0 {
		return w[:at]
	}
	w[at] = options
	w[frameStart+2] |= byte(flagOptions)
	return w
}

// milliseconds rounds up, since a TTL of 0 would mean none.
func milliseconds(ttl time.Duration) uint64 {
	return uint64((ttl + time.Millisecond - 1) / time.Millisecond)
}

// setTTL rewrites the TTL of a well-formed message frame, if it has one.
func setTTL(f Frame, ttl time.Duration) {
	options := addressOffset + len(f.Address()) + len(f.Original())
	if f.Type()&flagOptions != 0 && f[options]&optionTTL != 0 {
		binary.LittleEndian.PutUint64(f[options+1:], milliseconds(ttl))
	}
}

// SetTTLs rewrites the TTL of each of some well-formed message frames that has one.
func SetTTLs(frames []byte, ttl time.Duration) {
	for ; len(frames) > 0; frames = frames[len(First(frames)):] {
		setTTL(frames, ttl)
	}
}

// SetStream rewrites the stream of a split message's frame.
func SetStream(f Frame, stream uint32) { binary.LittleEndian.PutUint32(f[len(f)-8:], stream) }
