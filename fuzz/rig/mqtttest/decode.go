package mqtttest

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"
)

// ErrMalformed is for a packet that no server may send.
var ErrMalformed = errors.New("the broker broke the protocol")

// serverProperties is those that a server may send, by packet.
var serverProperties = map[Type][]PropertyID{
	Connack: {
		SessionExpiry, ReceiveMaximum, MaximumQoS, RetainAvailable, MaximumPacketSize, AssignedClientID, TopicAliasMaximum, ReasonString,
		WildcardsAvailable, SubscriptionIDsAvailable, SharedAvailable, ServerKeepalive, ResponseInfo, ServerReference, AuthMethod, AuthData,
	},
	Publish: {PayloadFormat, MessageExpiry, TopicAlias, ResponseTopic, CorrelationData, SubscriptionID, ContentType},
	Puback:  {ReasonString}, Pubrec: {ReasonString}, Pubrel: {ReasonString}, Pubcomp: {ReasonString},
	Suback: {ReasonString}, Unsuback: {ReasonString},
	Disconnect: {ReasonString, ServerReference},
}

// serverCodes is the same for the reason codes of MQTT 5.
var serverCodes = map[Type]string{
	Connack:    "\x00\x80\x81\x82\x83\x84\x85\x86\x87\x88\x89\x8A\x8C\x90\x95\x97\x99\x9A\x9B\x9C\x9D\x9F",
	Puback:     "\x00\x10\x80\x83\x87\x90\x91\x97\x99",
	Pubrec:     "\x00\x10\x80\x83\x87\x90\x91\x97\x99",
	Pubrel:     "\x00\x92",
	Pubcomp:    "\x00\x92",
	Suback:     "\x00\x01\x02\x80\x83\x87\x8F\x91\x97\x9E\xA1\xA2",
	Unsuback:   "\x00\x11\x80\x83\x87\x8F\x91",
	Disconnect: "\x00\x80\x81\x82\x83\x87\x89\x8B\x8C\x8D\x8E\x8F\x90\x93\x94\x95\x96\x97\x98\x99\x9A\x9B\x9C\x9D\x9E\x9F\xA0\xA1\xA2",
}

// decoder reads a server's packet, and keeps the first rule that it breaks.
type decoder struct {
	version Version
	packet  Packet
	rest    []byte
	broken  string
}

// decode takes one whole packet.
func decode(v Version, frame []byte) (Packet, error) {
	d := decoder{version: v, packet: Packet{Type: Type(frame[0] >> 4)}, rest: frame[1:]}
	p, flags := &d.packet, frame[0]&15
	d.varint()
	d.require(p.Type == Publish || flags == p.Type.flags(), "reserved flags [MQTT-2.1.3-1]")
	switch p.Type {
	case Connack:
		d.connack()
	case Publish:
		d.publish(flags)
	case Puback, Pubrec, Pubrel, Pubcomp:
		p.ID = uint16(d.number(twoBytes))
		d.reason()
	case Suback, Unsuback:
		p.ID = uint16(d.number(twoBytes))
		d.properties()
		for len(d.rest) > 0 && (v == V5 || p.Type == Suback) {
			p.Codes = append(p.Codes, d.code())
		}
	case Disconnect:
		d.require(v == V5, "only a client sends it")
		d.reason()
	default:
		d.require(p.Type == Pingresp, "only a client sends it")
	}
	if d.require(len(d.rest) == 0, "bytes are left over"); d.broken != "" {
		return *p, fmt.Errorf("%w: %v: %s: % .64x", ErrMalformed, p.Type, d.broken, frame)
	}
	return *p, nil
}

func (d *decoder) connack() {
	p, flags := &d.packet, d.number(oneByte)
	p.SessionPresent, p.Code = flags == 1, d.code()
	d.require(flags <= 1, "reserved flags [MQTT-3.2.2-1]")
	d.require(p.Code == 0 || !p.SessionPresent, "a refusal with Session Present [MQTT-3.2.2-6]")
	d.properties()
}

func (d *decoder) publish(flags byte) {
	p := &d.packet
	p.Dup, p.QoS, p.Retain, p.Topic = flags&8 != 0, flags>>1&3, flags&1 != 0, d.text()
	if p.QoS > 0 {
		p.ID = uint16(d.number(twoBytes))
	}
	d.properties()
	p.Payload = d.take(len(d.rest))
	_, aliased := p.Properties.Get(TopicAlias)
	response, _ := p.Properties.Get(ResponseTopic)
	d.require(p.QoS < 3, "QoS 3 [MQTT-3.3.1-4]")
	d.require(p.QoS > 0 || !p.Dup, "DUP at QoS 0 [MQTT-3.3.1-2]")
	d.require(p.QoS == 0 || p.ID != 0, "packet ID 0 [MQTT-2.2.1-4]")
	d.require(p.Topic != "" || aliased, "no topic [MQTT-4.7.3-1]")
	d.require(!strings.ContainsAny(p.Topic+response.Text, "+#"), "a wildcard in a topic [MQTT-3.3.2-2, MQTT-3.3.2-14]")
}

// reason reads a code and properties, which may be left out.
func (d *decoder) reason() {
	if d.version == V5 && len(d.rest) > 0 {
		if d.packet.Code = d.code(); len(d.rest) > 0 {
			d.properties()
		}
	}
}

func (d *decoder) code() byte {
	code := byte(d.number(oneByte))
	d.require(d.version != V5 || strings.IndexByte(serverCodes[d.packet.Type], code) >= 0, "a reason code that is not for this packet")
	return code
}

func (d *decoder) properties() {
	if d.version != V5 {
		return
	}
	block := d.take(int(d.varint()))
	after := d.rest
	for d.rest = block; len(d.rest) > 0; {
		p := Property{ID: PropertyID(d.number(oneByte))}
		switch f := p.ID.form(); f {
		case varint:
			p.Number = d.varint()
		case text:
			p.Text = d.text()
		case binaryData:
			p.Text = d.binary()
		case pair:
			p.Name, p.Text = d.text(), d.text()
		default:
			p.Number = d.number(f)
		}
		if p.ID != UserProperty {
			_, again := d.packet.Properties.Get(p.ID)
			d.require(!again || p.ID == SubscriptionID, "a property twice")
			d.require(slices.Contains(serverProperties[d.packet.Type], p.ID), "a property that is not for this packet")
		}
		d.packet.Properties = append(d.packet.Properties, p)
	}
	d.rest = after
}

func (d *decoder) text() string {
	s := d.binary()
	d.require(utf8.ValidString(s) && !strings.Contains(s, "\x00"), "a string that is not text [MQTT-1.5.4-1, MQTT-1.5.4-2]")
	return s
}

func (d *decoder) binary() string { return string(d.take(int(d.number(twoBytes)))) }

func (d *decoder) number(size form) (n uint32) {
	for _, b := range d.take(int(size)) {
		n = n<<8 | uint32(b)
	}
	return n
}

func (d *decoder) varint() uint32 {
	n, _ := binary.Uvarint(d.rest)
	shortest := binary.AppendUvarint(nil, n)
	d.require(len(shortest) <= 4 && bytes.Equal(d.take(len(shortest)), shortest), "a bad Variable Byte Integer [MQTT-1.5.5-1]")
	return uint32(n)
}

func (d *decoder) take(n int) (b []byte) {
	d.require(n <= len(d.rest), "cut short")
	n = min(n, len(d.rest))
	b, d.rest = d.rest[:n], d.rest[n:]
	return b
}

func (d *decoder) require(kept bool, rule string) {
	if !kept && d.broken == "" {
		d.broken = rule
	}
}
