package mqtt

import "bytes"

// Options is how a subscription takes messages: the byte of a SUBSCRIBE, and above it the subscription identifier.
type Options uint64

const (
	noLocalFlag         = 1 << 2
	asPublishedFlag     = 1 << 3
	retainHandlingShift = 4
)

// QoS returns the highest at which it takes them.
func (o Options) QoS() uint8 { return uint8(o & 3) }

// AtMost returns the options with a QoS that is no higher than one.
func (o Options) AtMost(qos uint8) Options { return o&^3 | Options(min(o.QoS(), qos)) }

// NoLocal reports whether it leaves out the client's own.
func (o Options) NoLocal() bool { return o&noLocalFlag != 0 }

// RetainAsPublished reports whether they keep their RETAIN flag.
func (o Options) RetainAsPublished() bool { return o&asPublishedFlag != 0 }

// WantsRetained reports whether it starts with the retained values.
func (o Options) WantsRetained(isNew bool) bool {
	handling := o >> retainHandlingShift & 3
	return handling == 0 || handling == 1 && isNew
}

// ID returns the subscription identifier, or 0.
func (o Options) ID() uint32 { return uint32(o >> 8) }

// Request is one filter of a SUBSCRIBE or an UNSUBSCRIBE.
type Request struct {
	Filter
	Options Options
}

// ParseRequests parses and checks a SUBSCRIBE or an UNSUBSCRIBE. The result borrows nothing.
func ParseRequests(p *Packet) (id uint16, requests []Request, err error) {
	r, may, subscribes := p.read(), allowed(1<<userProperty), p.Type() == TypeSubscribe
	if subscribes {
		may = inSubscribe
	}
	var common Options
	id = r.packetID()
	for p := range r.properties(may) {
		common |= Options(p.number) << 8
	}
	r.require(len(r.rest) > 0, ProtocolError, "has no filter")
	for len(r.rest) > 0 {
		request := Request{Filter: r.filter(), Options: common}
		if subscribes {
			request.Options |= r.options()
		}
		r.require(request.Share() == "" || !request.Options.NoLocal(), ProtocolError, "asks for No Local in a shared subscription")
		requests = append(requests, request)
	}
	return id, requests, r.done()
}

func (r *reader) options() Options {
	o := Options(r.u8())
	r.require(o < 1<<6 && (r.version == V5 || o <= 2), Malformed, "has options that do not exist")
	r.require(o.QoS() <= 2 && o>>retainHandlingShift <= 2, ProtocolError, "asks for a QoS or a retain handling of 3")
	return o
}

func (r *reader) filter() Filter {
	text, start := r.text(), []byte(nil)
	if rest, shared := bytes.CutPrefix(text, []byte(sharePrefix)); shared {
		name, filter, _ := bytes.Cut(rest, []byte("/"))
		r.require(isTopic(name), ProtocolError, "has a share name that is empty or has a wildcard")
		text, start = filter, bytes.Clone(text[:len(text)-len(filter)])
	}
	r.require(isFilter(text), ProtocolError, "has a filter that is empty, or has a wildcard in the wrong place")
	return Filter(appendLevels(start, text))
}

// AppendOutcomes appends a SUBACK or an UNSUBACK, with a reason or a granted QoS for each filter. The cause may be "".
func (to *Peer) AppendOutcomes(dst []byte, t Type, id uint16, reasons []Reason, cause string) []byte {
	w := begin(dst, t).u16(id)
	if to.Version == V5 {
		w = to.explain(w, dst, to.unlessTerse(cause), len(reasons))
	}
	for _, reason := range reasons {
		if to.Version == V5 {
			w = w.u8(uint8(reason.inAnswer()))
		} else if t == TypeSuback {
			w = w.u8(uint8(min(reason, Unspecified)))
		}
	}
	return w.end(dst)
}
