package mqtt

// The identifiers of properties.
const (
	payloadFormat        = 0x01
	messageExpiry        = 0x02
	contentType          = 0x03
	responseTopic        = 0x08
	correlationData      = 0x09
	subscriptionID       = 0x0B
	sessionExpiry        = 0x11
	assignedClientID     = 0x12
	serverKeepalive      = 0x13
	authenticationMethod = 0x15
	authenticationData   = 0x16
	requestProblems      = 0x17
	willDelay            = 0x18
	requestResponse      = 0x19
	serverReference      = 0x1C
	reasonString         = 0x1F
	receiveMaximum       = 0x21
	aliasMaximum         = 0x22
	topicAlias           = 0x23
	userProperty         = 0x26
	maximumPacketSize    = 0x27
)

// allowed has a bit for each property that a client may put into some place.
type allowed uint64

const (
	inMessage   allowed = 1<<payloadFormat | 1<<messageExpiry | 1<<contentType | 1<<responseTopic | 1<<correlationData | 1<<userProperty
	inWill              = inMessage | 1<<willDelay
	inPublish           = inMessage | 1<<topicAlias | 1<<subscriptionID
	inAck       allowed = 1<<reasonString | 1<<userProperty
	inFarewell          = inAck | 1<<sessionExpiry | 1<<serverReference
	inSubscribe allowed = 1<<subscriptionID | 1<<userProperty
	inConnect   allowed = 1<<sessionExpiry | 1<<receiveMaximum | 1<<maximumPacketSize | 1<<aliasMaximum | 1<<requestResponse |
		1<<requestProblems | 1<<userProperty | 1<<authenticationMethod | 1<<authenticationData
)

type property struct {
	id     uint8
	number uint32
	// text is a string, binary data or the name of a user property, and value is the latter's.
	text, value []byte
	// bytes is all of it as it came.
	bytes []byte
}

// properties reads those that MQTT 5 has at this point, if it has any, and yields the valid ones.
func (r *reader) properties(may allowed) func(yield func(property) bool) {
	return func(yield func(property) bool) {
		if r.version != V5 {
			return
		}
		list := r.take(r.varint())
		after, seen := r.rest, allowed(0)
		for r.rest = list; len(r.rest) > 0 && r.fault == nil; {
			p := r.property(may)
			r.require(seen&(1<<p.id) == 0 || p.id == userProperty, ProtocolError, "has a property twice")
			if seen |= 1 << p.id; r.fault == nil && !yield(p) {
				break
			}
		}
		if r.rest = nil; r.fault == nil {
			r.rest = after
		}
	}
}

func (r *reader) skipProperties(may allowed) {
	r.properties(may)(func(property) bool { return true })
}

func (r *reader) property(may allowed) (p property) {
	p.bytes = r.rest
	p.id = r.u8()
	r.require(may&(1<<p.id) != 0, Malformed, "has a property that is not for it")
	switch p.id {
	case payloadFormat, requestProblems, requestResponse:
		p.number = uint32(r.u8())
		r.require(p.number <= 1, ProtocolError, "has a property that must be 0 or 1, and is not")
	case receiveMaximum, aliasMaximum, topicAlias:
		p.number = uint32(r.u16())
	case messageExpiry, sessionExpiry, willDelay, maximumPacketSize:
		p.number = r.u32()
	case subscriptionID:
		p.number = uint32(r.varint())
	case correlationData, authenticationData:
		p.text = r.binary()
	case userProperty:
		p.text, p.value = r.text(), r.text()
	default:
		p.text = r.text()
	}
	switch p.id {
	case receiveMaximum, maximumPacketSize, subscriptionID:
		r.require(p.number != 0, ProtocolError, "has a maximum or a subscription identifier of 0")
	case topicAlias:
		r.require(p.number != 0 && p.number <= MaxAliases, BadAlias, "has a topic alias that is 0, or above the Topic Alias Maximum")
	case responseTopic:
		r.require(isTopic(p.text), ProtocolError, "has a response topic that is empty or has a wildcard")
	}
	p.bytes = p.bytes[:len(p.bytes)-len(r.rest)]
	return p
}
