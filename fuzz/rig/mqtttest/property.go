package mqtttest

import (
	"fmt"
	"slices"
)

// PropertyID names an MQTT 5 property.
type PropertyID byte

// The properties of MQTT 5, section 2.2.2.2.
const (
	PayloadFormat            PropertyID = 0x01
	MessageExpiry            PropertyID = 0x02
	ContentType              PropertyID = 0x03
	ResponseTopic            PropertyID = 0x08
	CorrelationData          PropertyID = 0x09
	SubscriptionID           PropertyID = 0x0B
	SessionExpiry            PropertyID = 0x11
	AssignedClientID         PropertyID = 0x12
	ServerKeepalive          PropertyID = 0x13
	AuthMethod               PropertyID = 0x15
	AuthData                 PropertyID = 0x16
	RequestProblemInfo       PropertyID = 0x17
	WillDelay                PropertyID = 0x18
	RequestResponseInfo      PropertyID = 0x19
	ResponseInfo             PropertyID = 0x1A
	ServerReference          PropertyID = 0x1C
	ReasonString             PropertyID = 0x1F
	ReceiveMaximum           PropertyID = 0x21
	TopicAliasMaximum        PropertyID = 0x22
	TopicAlias               PropertyID = 0x23
	MaximumQoS               PropertyID = 0x24
	RetainAvailable          PropertyID = 0x25
	UserProperty             PropertyID = 0x26
	MaximumPacketSize        PropertyID = 0x27
	WildcardsAvailable       PropertyID = 0x28
	SubscriptionIDsAvailable PropertyID = 0x29
	SharedAvailable          PropertyID = 0x2A
)

// form is how a value is written. The first three are numbers of that many bytes.
type form int

const (
	oneByte    form = 1
	twoBytes   form = 2
	fourBytes  form = 4
	varint     form = 5
	text       form = 6
	binaryData form = 7
	pair       form = 8
)

func (id PropertyID) form() form {
	switch id {
	case ServerKeepalive, ReceiveMaximum, TopicAliasMaximum, TopicAlias:
		return twoBytes
	case MessageExpiry, SessionExpiry, WillDelay, MaximumPacketSize:
		return fourBytes
	case SubscriptionID:
		return varint
	case ContentType, ResponseTopic, AssignedClientID, AuthMethod, ResponseInfo, ServerReference, ReasonString:
		return text
	case CorrelationData, AuthData:
		return binaryData
	case UserProperty:
		return pair
	}
	return oneByte
}

// Property has a Number or a Text, as its ID says. A user property has a Name too.
type Property struct {
	ID         PropertyID
	Number     uint32
	Name, Text string
}

// Number returns a property whose value is a number.
func (id PropertyID) Number(n uint32) Property { return Property{ID: id, Number: n} }

// Text returns a property whose value is a string or binary data.
func (id PropertyID) Text(s string) Property { return Property{ID: id, Text: s} }

// User returns a user property.
func User(name, value string) Property { return Property{ID: UserProperty, Name: name, Text: value} }

func (p Property) String() string {
	switch p.ID.form() {
	case pair:
		return fmt.Sprintf("%.40q=%.40q", p.Name, p.Text)
	case text, binaryData:
		return fmt.Sprintf("%#x=%.200q", byte(p.ID), p.Text)
	}
	return fmt.Sprintf("%#x=%d", byte(p.ID), p.Number)
}

// Properties is in the order of the packet.
type Properties []Property

// Get returns the first property with an ID.
func (ps Properties) Get(id PropertyID) (Property, bool) {
	if all := ps.All(id); len(all) > 0 {
		return all[0], true
	}
	return Property{}, false
}

// All returns those with an ID.
func (ps Properties) All(id PropertyID) Properties {
	return slices.DeleteFunc(slices.Clone(ps), func(p Property) bool { return p.ID != id })
}
