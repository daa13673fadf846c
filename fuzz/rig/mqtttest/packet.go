package mqtttest

import "fmt"

// Version is a protocol level, as CONNECT gives it.
type Version byte

// The versions.
const (
	V311 Version = 4
	V5   Version = 5
)

func (v Version) String() string {
	if v == V311 {
		return "3.1.1"
	}
	return fmt.Sprint(byte(v))
}

// Type is a packet's type.
type Type byte

// The types of packets.
const (
	Connect Type = iota + 1
	Connack
	Publish
	Puback
	Pubrec
	Pubrel
	Pubcomp
	Subscribe
	Suback
	Unsubscribe
	Unsuback
	Pingreq
	Pingresp
	Disconnect
	Auth
)

func (t Type) String() string {
	return [...]string{
		"reserved", "CONNECT", "CONNACK", "PUBLISH", "PUBACK", "PUBREC", "PUBREL", "PUBCOMP",
		"SUBSCRIBE", "SUBACK", "UNSUBSCRIBE", "UNSUBACK", "PINGREQ", "PINGRESP", "DISCONNECT", "AUTH",
	}[t]
}

// flags returns the low bits of the first byte, for all but PUBLISH.
func (t Type) flags() byte {
	if t == Pubrel || t == Subscribe || t == Unsubscribe {
		return 2
	}
	return 0
}

// Packet is a packet of any type and either version. What its type or version has no place for is not sent.
type Packet struct {
	Type       Type
	ID         uint16
	Properties Properties
	// Code is the reason code of CONNACK, DISCONNECT, AUTH, and PUBACK to PUBCOMP.
	Code byte

	// For PUBLISH, and for a will.
	Topic       string
	Payload     []byte
	QoS         byte
	Retain, Dup bool

	// Filters is for SUBSCRIBE and UNSUBSCRIBE, and Codes for their answers.
	Filters []Filter
	Codes   []byte

	// For CONNECT. An empty User or Password is left out.
	ClientID, User, Password string
	Clean                    bool
	Keepalive                uint16
	Will                     *Packet

	// SessionPresent is for CONNACK.
	SessionPresent bool
}

// String is short, however large the payload.
func (p Packet) String() string {
	switch p.Type {
	case Publish:
		return fmt.Sprintf("PUBLISH(%.60q, %.40q of %d bytes, QoS %d, ID %d, retain %t, dup %t, %v)",
			p.Topic, p.Payload, len(p.Payload), p.QoS, p.ID, p.Retain, p.Dup, p.Properties)
	case Suback, Unsuback:
		return fmt.Sprintf("%v(ID %d, codes %#x, %v)", p.Type, p.ID, p.Codes, p.Properties)
	}
	return fmt.Sprintf("%v(ID %d, code %#x, %v)", p.Type, p.ID, p.Code, p.Properties)
}

// Filter is a topic filter with its subscription options.
type Filter struct {
	Topic                      string
	QoS                        byte
	NoLocal, RetainAsPublished bool
	RetainHandling             byte
}
