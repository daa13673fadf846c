package mqtt

import (
	"slices"
	"time"
)

// maxCauseBytes is the most of a cause that is sent.
const maxCauseBytes = 1 << 10

// explain appends the properties of a packet that began after dst, and has some more bytes to come.
// They have the cause, if there is one and the client takes a packet of that size.
func (to *Peer) explain(w writer, dst []byte, cause string, moreBytes int) writer {
	start := len(w)
	if cause != "" {
		w, _ = w.u8(reasonString).text([]byte(cause[:min(len(cause), maxCauseBytes)]))
	}
	if w = w.sized(start); !to.Takes(len(w) - len(dst) - 1 + moreBytes) {
		return w[:start].u8(0)
	}
	return w
}

// Takes reports whether the client takes a packet whose fields have some size.
func (to *Peer) Takes(fieldsBytes int) bool {
	return uint32(1+varintBytes(fieldsBytes)+fieldsBytes) <= to.MaxPacketBytes
}

func (to *Peer) unlessTerse(cause string) string {
	if to.Terse {
		return ""
	}
	return cause
}

// ParseAck parses a PUBACK, PUBREC, PUBREL or PUBCOMP.
func ParseAck(p *Packet) (id uint16, reason Reason, err error) {
	r, valid := p.read(), "\x00\x10\x80\x83\x87\x90\x91\x97\x99"
	if p.Type() >= TypePubrel {
		valid = "\x00\x92"
	}
	if id, reason = r.packetID(), r.reason(valid); len(r.rest) > 0 {
		r.skipProperties(inAck)
	}
	return id, reason, r.done()
}

// reason reads one that may be left out.
func (r *reader) reason(valid string) Reason {
	if r.version != V5 || len(r.rest) == 0 {
		return Success
	}
	reason := r.u8()
	r.require(slices.Contains([]byte(valid), reason), ProtocolError, "has a reason code that is not for it")
	return Reason(reason)
}

// AppendAck appends a packet of one of those types. The failure may be nil.
func (to *Peer) AppendAck(dst []byte, t Type, id uint16, failure *Error) []byte {
	if failure == nil || to.Version != V5 {
		return writer(dst).u8(t.first()).u8(2).u16(id)
	}
	return to.explain(begin(dst, t).u16(id).u8(uint8(failure.Reason.inAnswer())), dst, to.unlessTerse(failure.Cause), 0).end(dst)
}

// CheckPingreq checks a PINGREQ.
func CheckPingreq(p *Packet) error {
	r := p.read()
	return r.done()
}

// AppendPingresp appends a PINGRESP.
func AppendPingresp(dst []byte) []byte { return begin(dst, TypePingresp).u8(0) }

// ParseDisconnect parses a DISCONNECT, given the session's expiry, and returns the new one.
func ParseDisconnect(p *Packet, before time.Duration) (reason Reason, expiry time.Duration, err error) {
	r := p.read()
	if reason, expiry = r.reason("\x00\x04\x80\x81\x82\x83\x90\x93\x94\x95\x96\x97\x98\x99"), before; len(r.rest) > 0 {
		for p := range r.properties(inFarewell) {
			if p.id == sessionExpiry {
				expiry = seconds(p.number)
			}
		}
	}
	r.require(before != 0 || expiry == 0, ProtocolError, "gives an expiry to a session that had none")
	return reason, expiry, r.done()
}

// AppendDisconnect appends a DISCONNECT, if the version lets a server send one.
func (to *Peer) AppendDisconnect(dst []byte, failure Error) []byte {
	if to.Version != V5 {
		return dst
	}
	if failure.Reason == Unavailable { // which only CONNACK has
		failure.Reason = Busy
	}
	return to.explain(begin(dst, TypeDisconnect).u8(uint8(failure.Reason)), dst, failure.Cause, 0).end(dst)
}
