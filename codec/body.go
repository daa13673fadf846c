package codec

import (
	"cmp"
	"iter"
)

// Headers is a message's headers as they are on the wire: in order, repeats allowed.
//
//	+---------------+-----+------------------+-------+ - - -
//	| key length u8 | key | value length u16 | value | next
//	+---------------+-----+------------------+-------+ - - -
type Headers []byte

// Add appends a header, or reports the limit that it would pass.
func (h Headers) Add(key, value string) (Headers, error) {
	if err := CheckRange("a header key's length", len(key), 1, MaxNameBytes); err != nil {
		return h, err
	}
	if size := len(h) + 3 + len(key) + len(value); size > MaxHeaderBytes {
		return h, Errorf(CodeTooLarge, "the headers have %d bytes, and must have 0 to %d", size, MaxHeaderBytes)
	}
	return append(Headers(writer(h).text(key).u16(uint16(len(value)))), value...), nil
}

// All yields each key and value, and stops at one that is cut short.
func (h Headers) All() iter.Seq2[[]byte, []byte] {
	return func(yield func(key, value []byte) bool) {
		for r := (reader{rest: h}); len(r.rest) > 0; {
			if key, value := r.header(); r.short || !yield(key, value) {
				return
			}
		}
	}
}

func (r *reader) header() (key, value []byte) { return r.text(), r.take(int(r.u16())) }

// CheckBody checks the further addresses and the headers of a message. Start is
// its body, at least up to PayloadOffset.
func (e *Envelope) CheckBody(start []byte) error {
	for also, count := start[:e.AlsoBytes], 1; len(also) > 0; count++ {
		address := NextAddress(also)
		if address == nil {
			return Errorf(CodeMalformed, "a message's list of further addresses is cut short")
		}
		if err := CheckRange("the number of further subjects", count, 0, MaxAlsoSubjects); err != nil {
			return err
		}
		if err := cmp.Or(address.Check(), e.checkAddress(address)); err != nil {
			return err
		}
		also = also[len(address):]
	}
	for r := (reader{rest: start[e.AlsoBytes:e.PayloadOffset()]}); len(r.rest) > 0; {
		if key, _ := r.header(); r.short || len(key) == 0 {
			return Errorf(CodeMalformed, "a message's header is cut short or has no key")
		}
	}
	return nil
}

// EachAddress turns e into the envelope that receivers get at each of the
// message's addresses in turn, and yields after each. Also is the checked list
// of further addresses, which those envelopes leave out of the body.
func (e *Envelope) EachAddress(also []byte) func(yield func() bool) {
	return func(yield func() bool) {
		e.BodyBytes, e.AlsoBytes = e.BodyBytes-e.AlsoBytes, 0
		for yield() && len(also) > 0 {
			e.Address = NextAddress(also)
			also = also[len(e.Address):]
		}
	}
}
