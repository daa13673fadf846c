package mqtt

import (
	"bytes"
	"math"
	"time"
)

const (
	// MaxAliases is how many topic aliases a connection has in each direction.
	MaxAliases = 256
	// MaxUnanswered is the broker's Receive Maximum.
	MaxUnanswered = 1 << 15
	// Never is the expiry of a session that has none.
	Never = math.MaxUint32 * time.Second
)

// Peer is what a client has said that it takes.
type Peer struct {
	Version Version
	// Terse says that it wants no reason strings in acknowledgements.
	Terse                   bool
	ReceiveMaximum, Aliases uint16
	MaxPacketBytes          uint32
}

// Connect is a client's first packet. It borrows nothing.
type Connect struct {
	Peer
	ClientID, User, Password string
	CleanStart               bool
	Keepalive, Expiry        time.Duration
	// Will is nil, or the PUBLISH packet of MQTT 5 that the client would send.
	Will      []byte
	WillDelay time.Duration
}

// The flags of a CONNECT.
const (
	reservedFlag = 1 << iota
	cleanFlag
	willFlag
	_
	_
	willRetainFlag
	passwordFlag
	userFlag

	willQoSShift = 3
)

func seconds[T uint16 | uint32](n T) time.Duration { return time.Duration(n) * time.Second }

// ParseConnect parses and checks a CONNECT. Even with an error, the Version is the one to answer in, or 0 for no answer.
func ParseConnect(p *Packet) (*Connect, error) {
	r, c := p.read(), &Connect{Peer: Peer{ReceiveMaximum: math.MaxUint16, MaxPacketBytes: math.MaxUint32}}
	name, level := string(r.binary()), Version(r.u8())
	if r.fault != nil || name != "MQTT" && name != "MQIsdp" {
		return c, Errorf(ProtocolError, "the first packet is not MQTT's CONNECT")
	}
	if c.Version = min(max(level, V311), V5); name != "MQTT" || level != c.Version {
		return c, Errorf(UnsupportedVersion, "the protocol level is %d, and only MQTT 3.1.1 and 5 are spoken here", level)
	}
	r.version = level
	flags := r.u8()
	qos := flags >> willQoSShift & 3
	r.require(flags&reservedFlag == 0 && qos <= 2 && (flags&willFlag != 0 || qos == 0 && flags&willRetainFlag == 0), Malformed, "has flags that do not go together")
	r.require(level == V5 || flags&(userFlag|passwordFlag) != passwordFlag, Malformed, "has a password and no user name")
	if c.CleanStart, c.Keepalive = flags&cleanFlag != 0, seconds(r.u16()); level == V311 && !c.CleanStart {
		c.Expiry = Never
	}
	enhanced := c.readProperties(&r)
	if c.ClientID = string(r.text()); flags&willFlag != 0 {
		c.readWill(&r, Flags{QoS: qos, Retain: flags&willRetainFlag != 0})
	}
	if flags&userFlag != 0 {
		c.User = string(r.text())
	}
	if flags&passwordFlag != 0 {
		c.Password = string(r.binary())
	}
	switch err := r.done(); {
	case err != nil:
		return c, err
	case enhanced:
		return c, Errorf(BadAuthentication, "there is no enhanced authentication here; give a user name and a password")
	case c.ClientID == "" && c.Expiry != 0 && level == V311:
		return c, Errorf(BadClientID, "a session that is not clean needs a client ID")
	}
	return c, nil
}

// readProperties reports whether the client asks for enhanced authentication.
func (c *Connect) readProperties(r *reader) (enhanced bool) {
	hasData := false
	for p := range r.properties(inConnect) {
		switch p.id {
		case sessionExpiry:
			c.Expiry = seconds(p.number)
		case receiveMaximum:
			c.ReceiveMaximum = uint16(p.number)
		case maximumPacketSize:
			c.MaxPacketBytes = p.number
		case aliasMaximum:
			c.Aliases = uint16(min(p.number, MaxAliases))
		case requestProblems:
			c.Terse = p.number == 0
		case authenticationMethod:
			enhanced = true
		case authenticationData:
			hasData = true
		}
	}
	r.require(enhanced || !hasData, ProtocolError, "has authentication data and no method")
	return enhanced
}

func (c *Connect) readWill(r *reader, flags Flags) {
	var properties writer
	for p := range r.properties(inWill) {
		if p.id == willDelay {
			c.WillDelay = seconds(p.number)
		} else {
			properties = append(properties, p.bytes...)
		}
	}
	topic := r.text()
	r.require(isTopic(topic), BadTopic, "has a will whose topic is empty or has a wildcard")
	w := writer{flags.first()}.binary(topic)
	if flags.QoS > 0 {
		w = w.u16(1)
	}
	c.Will = append(append(w, properties.sized(0)...), r.binary()...).end(nil)
}

// Connack accepts a connection.
type Connack struct {
	SessionPresent bool
	MaxPacketBytes int
	// These are sent unless they are zero.
	AssignedID string
	Keepalive  time.Duration
}

// AppendConnack appends the packet.
func (to *Peer) AppendConnack(dst []byte, c *Connack) []byte {
	w := begin(dst, TypeConnack).u16(0)
	if c.SessionPresent {
		w[len(dst)+1] = 1
	}
	if to.Version != V5 {
		return w.end(dst)
	}
	start := len(w)
	w = w.u8(receiveMaximum).u16(MaxUnanswered).u8(aliasMaximum).u16(MaxAliases).u8(maximumPacketSize).u32(uint32(c.MaxPacketBytes))
	if c.AssignedID != "" {
		w = w.u8(assignedClientID).binary([]byte(c.AssignedID))
	}
	if c.Keepalive != 0 {
		w = w.u8(serverKeepalive).u16(uint16(c.Keepalive / time.Second))
	}
	return w.sized(start).end(dst)
}

// returnCodes is what MQTT 3.1.1 has for refusals. For all others it closes the connection.
var returnCodes = map[Reason]uint8{
	UnsupportedVersion: 1, BadClientID: 2, Unspecified: 3, Unavailable: 3, Busy: 3, QuotaExceeded: 3, BadLogin: 4, NotAuthorized: 5,
}

// AppendRefusal appends the CONNACK that refuses a connection, if the version has one for that.
func (to *Peer) AppendRefusal(dst []byte, refusal Error) []byte {
	if refusal.Reason == ShuttingDown || refusal.Reason == TakenOver || refusal.Reason == KeepaliveTimeout {
		refusal.Reason = Unavailable
	}
	switch code := returnCodes[refusal.Reason]; {
	case to.Version == V5:
		return to.explain(begin(dst, TypeConnack).u8(0).u8(uint8(refusal.Reason)), dst, refusal.Cause, 0).end(dst)
	case to.Version == V311 && code != 0:
		return begin(dst, TypeConnack).u8(0).u8(code).end(dst)
	}
	return dst
}

// StartsWithConnect reports whether the first bytes of a connection are those of an MQTT client.
func StartsWithConnect(data []byte) bool {
	if len(data) == 0 || Type(data[0]>>4) != TypeConnect {
		return false
	}
	_, n := varint(data[1:]) // the Remaining Length
	return n > 0 && bytes.HasPrefix(data[1+n:], []byte("\x00\x04MQTT"))
}
