package mqtt

import (
	"encoding/binary"
	"strconv"

	"github.com/gannetmq/gannet/codec"
)

// The headers that hold what native messages have no field for.
const (
	contentTypeHeader   = "$content-type"
	correlationHeader   = "$correlation-data"
	payloadFormatHeader = "$payload-format"
	responseTopicHeader = "$response-topic"
	// userPropertyHeader holds one whose name no header can have.
	userPropertyHeader = "$user-property"
	// SessionHeader tells a session its own messages.
	SessionHeader = "$mqtt-session"
)

// The user properties that set a message's class.
const (
	priorityProperty = "gannet-priority"
	gradeProperty    = "gannet-qos"
)

// propertyOf returns the identifier of the property that a header stands for, or 0 for a user property of that name.
func propertyOf(key []byte) uint8 {
	switch string(key) {
	case contentTypeHeader:
		return contentType
	case correlationHeader:
		return correlationData
	case payloadFormatHeader:
		return payloadFormat
	case responseTopicHeader:
		return responseTopic
	case userPropertyHeader:
		return userProperty
	}
	return 0
}

func (m *Publish) takeProperty(p *property) {
	switch p.id {
	case topicAlias:
		m.Alias = uint16(p.number)
	case messageExpiry:
		m.TTL = min(seconds(max(p.number, 1)), codec.MaxTTL)
	case payloadFormat:
		m.AddHeader([]byte(payloadFormatHeader), []byte{'0' + byte(p.number)})
	case contentType:
		m.AddHeader([]byte(contentTypeHeader), p.text)
	case correlationData:
		m.AddHeader([]byte(correlationHeader), p.text)
	case responseTopic:
		var tooLong error
		if m.Reply, tooLong = AppendAddress(m.Reply[:0], p.text); tooLong != nil {
			m.AddHeader([]byte(responseTopicHeader), p.text)
		}
	case userProperty:
		m.takeUserProperty(p)
	}
}

func (m *Publish) takeUserProperty(p *property) {
	switch name := p.text; {
	case string(name) == priorityProperty:
		m.Priority = m.number(p, codec.MinPriority, codec.MaxPriority)
	case string(name) == gradeProperty:
		m.Grade = m.number(p, 0, codec.MaxQoS)
	case len(name) == 0 || len(name) > codec.MaxNameBytes || propertyOf(name) != 0 || string(name) == SessionHeader:
		m.AddHeader([]byte(userPropertyHeader), p.bytes[1:3+len(name)], p.value)
		return
	}
	m.AddHeader(p.text, p.value)
}

func (m *Publish) number(p *property, lowest, highest int) int {
	n, err := strconv.Atoi(string(p.value))
	if err != nil || n < lowest || n > highest {
		m.Refusal = Errorf(ImplementationSpecific, "the user property %s is %.40q, and must be %d to %d", string(p.text), string(p.value), lowest, highest)
	}
	return n
}

// AddHeader adds one whose value has some parts, or sets the Refusal.
func (m *Publish) AddHeader(key []byte, value ...[]byte) {
	size := 0
	for _, part := range value {
		size += len(part)
	}
	if len(m.Headers)+3+len(key)+size > codec.MaxHeaderBytes {
		m.Refusal = errHeadersTooLarge
		return
	}
	m.Headers = binary.LittleEndian.AppendUint16(append(append(m.Headers, byte(len(key))), key...), uint16(size))
	for _, part := range value {
		m.Headers = append(m.Headers, part...)
	}
}

var errHeadersTooLarge = Errorf(ImplementationSpecific, "the properties have more than %d bytes as headers", codec.MaxHeaderBytes)

// headers appends the properties that stand for a reply subject and for headers, and reports whether MQTT can hold them.
// A header that cannot be the property which its key names is a user property.
func (w writer) headers(reply []byte, headers codec.Headers) (_ writer, fits bool) {
	seen := allowed(0)
	if fits = true; len(reply) > 0 {
		seen = 1 << responseTopic
		w, _ = writer(AppendTopic(w.u8(responseTopic).u16(0), reply)).endString(len(w) + 1)
	}
	for key, value := range headers.All() {
		id, nameFits, valueFits := propertyOf(key), true, true
		if seen&(1<<id) != 0 && id != userProperty {
			id = 0
		}
		switch seen |= 1 << id; {
		case string(key) == SessionHeader:
		case id == payloadFormat && (string(value) == "0" || string(value) == "1"):
			w = w.u8(id).u8(value[0] - '0')
		case id == correlationData:
			w = w.u8(id).binary(value)
		case id == contentType || id == responseTopic && isTopic(value):
			w, valueFits = w.u8(id).text(value)
		default:
			if id == userProperty && len(value) >= 2 && int(binary.BigEndian.Uint16(value)) <= len(value)-2 {
				end := 2 + int(binary.BigEndian.Uint16(value))
				key, value = value[2:end], value[end:]
			}
			w, nameFits = w.u8(userProperty).text(key)
			w, valueFits = w.text(value)
		}
		fits = fits && nameFits && valueFits
	}
	return w, fits
}
