package rawmqtt

import (
	"encoding/binary"
	"errors"
)

// The first bytes of packets. A PUBLISH adds its flags.
const (
	connect   = 0x10
	connAck   = 0x20
	publish   = 0x30
	pubAck    = 0x40
	pubRec    = 0x50
	pubRel    = 0x62
	pubComp   = 0x70
	subscribe = 0x82
	subAck    = 0x90
	goodbye   = 0xE0 // DISCONNECT

	typeMask   = 0xF0
	retainFlag = 0x01
	qosShift   = 1
	qosMask    = 3

	// firstFailure is the lowest reason code that refuses.
	firstFailure = 0x80
	idBytes      = 2
	// lengthBytes is the most that a packet's length takes. It is written as a [binary.Uvarint].
	lengthBytes = 4
)

var errMalformed = errors.New("the broker sent a malformed packet")

func appendHead(to []byte, first byte, bodyBytes int) []byte {
	return binary.AppendUvarint(append(to, first), uint64(bodyBytes))
}

func packet(first byte, body []byte) []byte {
	return append(appendHead(nil, first, len(body)), body...)
}

func appendText(to []byte, text string) []byte {
	return append(binary.BigEndian.AppendUint16(to, uint16(len(text))), text...)
}

func encodeProperties(properties []UserProperty) (encoded []byte) {
	const userProperty = 0x26
	for _, p := range properties {
		encoded = appendText(appendText(append(encoded, userProperty), p.Name), p.Value)
	}
	return encoded
}

// appendProperties adds nothing in MQTT 3.1.1.
func (d Driver) appendProperties(to, encoded []byte) []byte {
	if !d.Version5 {
		return to
	}
	return append(binary.AppendUvarint(to, uint64(len(encoded))), encoded...)
}

func (d Driver) connectPacket(clientID string) []byte {
	const cleanSession, noKeepalive = 0x02, 0
	level, flags := byte(4), byte(cleanSession)
	if d.Version5 {
		level = 5
	}
	if d.Persistent {
		flags = 0
	}
	body := binary.BigEndian.AppendUint16(append(appendText(nil, "MQTT"), level, flags), noKeepalive)
	return packet(connect, appendText(d.appendProperties(body, nil), clientID))
}

func (d Driver) subscribePacket(filter string) []byte {
	const id = 1
	body := d.appendProperties(binary.BigEndian.AppendUint16(nil, id), nil)
	return packet(subscribe, append(appendText(body, filter), d.QoS))
}

// A head is a PUBLISH up to its payload.
type head struct {
	bytes []byte
	idAt  int // above QoS 0
}

func (d Driver) publishHead(topic string, properties []byte, payloadBytes int) head {
	first, body := publish|d.QoS<<qosShift, appendText(nil, topic)
	if d.Retain {
		first |= retainFlag
	}
	idAt := len(body)
	if d.QoS > 0 {
		body = append(body, make([]byte, idBytes)...)
	}
	body = d.appendProperties(body, properties)
	fixed := appendHead(nil, first, len(body)+payloadBytes)
	return head{append(fixed, body...), len(fixed) + idAt}
}

// cutPacket returns the body of the packet that data starts with, and the size
// of all of it. That is 0 if the packet is not yet whole.
func cutPacket(data []byte) (body []byte, size int, err error) {
	if len(data) < 2 {
		return nil, 0, nil
	}
	length, n := binary.Uvarint(data[1:min(len(data), 1+lengthBytes)])
	if n == 0 && len(data) > lengthBytes {
		return nil, 0, errMalformed
	}
	if size = 1 + n + int(length); n == 0 || size > len(data) {
		return nil, 0, nil
	}
	return data[1+n : size], size, nil
}

// cutProperties splits what starts with the properties of MQTT 5.
func cutProperties(data []byte) (properties, rest []byte, ok bool) {
	length, n := binary.Uvarint(data)
	if n <= 0 || length > uint64(len(data)-n) {
		return nil, nil, false
	}
	return data[n:][:length], data[n:][length:], true
}
