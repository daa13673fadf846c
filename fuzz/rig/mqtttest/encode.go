package mqtttest

import (
	"encoding/binary"
	"slices"
)

// Frame returns a packet of any first byte and any body, with the right Remaining Length.
func Frame(first byte, body ...[]byte) []byte {
	return appendSized([]byte{first}, slices.Concat(body...))
}

// String returns a string or binary data as MQTT writes it.
func String(s string) []byte { return appendString(nil, s) }

// Encode returns the packet's bytes. It checks nothing, so that a test can break the rules.
func (p Packet) Encode(v Version) []byte {
	flags := p.Type.flags()
	id, properties := binary.BigEndian.AppendUint16(nil, p.ID), p.Properties.encode(v)
	var reason []byte
	if v == V5 && (p.Code != 0 || len(p.Properties) > 0) {
		reason = append([]byte{p.Code}, properties...)
	}
	var body []byte
	switch p.Type {
	case Connect:
		body = p.connect(v)
	case Connack:
		body = append([]byte{bit(p.SessionPresent), p.Code}, properties...)
	case Publish:
		if flags = bit(p.Dup)<<3 | p.QoS<<1 | bit(p.Retain); p.QoS == 0 {
			id = nil
		}
		body = slices.Concat(String(p.Topic), id, properties, p.Payload)
	case Puback, Pubrec, Pubrel, Pubcomp:
		body = slices.Concat(id, reason)
	case Subscribe, Unsubscribe:
		body = slices.Concat(id, properties)
		for _, f := range p.Filters {
			if body = appendString(body, f.Topic); p.Type == Subscribe {
				body = append(body, f.RetainHandling<<4|bit(f.RetainAsPublished)<<3|bit(f.NoLocal)<<2|f.QoS)
			}
		}
	case Suback, Unsuback:
		body = slices.Concat(id, properties, p.Codes)
	case Disconnect, Auth:
		body = reason
	}
	return Frame(byte(p.Type)<<4|flags, body)
}

func (p Packet) connect(v Version) []byte {
	flags := bit(p.User != "")<<7 | bit(p.Password != "")<<6 | bit(p.Clean)<<1
	payload := String(p.ClientID)
	if w := p.Will; w != nil {
		flags |= bit(w.Retain)<<5 | w.QoS<<3 | 1<<2
		payload = slices.Concat(payload, w.Properties.encode(v), String(w.Topic), String(string(w.Payload)))
	}
	for _, s := range []string{p.User, p.Password} {
		if s != "" {
			payload = appendString(payload, s)
		}
	}
	head := binary.BigEndian.AppendUint16(append(String("MQTT"), byte(v), flags), p.Keepalive)
	return slices.Concat(head, p.Properties.encode(v), payload)
}

func (ps Properties) encode(v Version) []byte {
	if v != V5 {
		return nil
	}
	var b []byte
	for _, p := range ps {
		b = append(b, byte(p.ID))
		switch f := p.ID.form(); f {
		case varint:
			b = binary.AppendUvarint(b, uint64(p.Number))
		case text, binaryData:
			b = appendString(b, p.Text)
		case pair:
			b = appendString(appendString(b, p.Name), p.Text)
		default:
			b = append(b, binary.BigEndian.AppendUint32(nil, p.Number)[4-f:]...)
		}
	}
	return appendSized(nil, b)
}

func appendSized(b, body []byte) []byte {
	return append(binary.AppendUvarint(b, uint64(len(body))), body...)
}

func appendString(b []byte, s string) []byte {
	return append(binary.BigEndian.AppendUint16(b, uint16(len(s))), s...)
}

func bit(set bool) byte {
	if set {
		return 1
	}
	return 0
}
