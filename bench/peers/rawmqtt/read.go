package rawmqtt

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
)

const (
	// A connection's buffer starts small, so that idle ones are, and doubles when a read fills it.
	firstReadBytes = 512
	mostReadBytes  = 256 << 10

	lossTopic = "$gannet/loss"
)

var errProperties = errors.New("a message arrived without its user properties")

func (c *Conn) read() {
	err := c.readPackets()
	if c.ctx.Err() == nil {
		c.events.Failed(err)
	}
	c.end(err)
}

func (c *Conn) readPackets() error {
	buffer, held, most := make([]byte, firstReadBytes), 0, cmp.Or(c.driver.ReadBytes, mostReadBytes)
	for {
		n, err := c.stream.Read(buffer[held:])
		if err != nil {
			return err
		}
		filled := held + n
		rest, err := c.handleAll(buffer[:filled])
		if err != nil {
			return err
		}
		if filled == len(buffer) && (len(buffer) < most || len(rest) == filled) {
			buffer = make([]byte, 2*len(buffer))
		}
		held = copy(buffer, rest)
		if len(c.answers) > 0 {
			if _, err := c.stream.Write(c.answers); err != nil {
				return err
			}
			c.answers = c.answers[:0]
		}
	}
}

// handleAll returns the start of a packet that is not yet whole.
func (c *Conn) handleAll(data []byte) (rest []byte, err error) {
	for {
		body, size, err := cutPacket(data)
		if size == 0 {
			return data, err
		}
		if first := data[0]; first&typeMask == publish {
			err = c.receive(first>>qosShift&qosMask, body)
		} else {
			err = c.handle(first, body)
		}
		if err != nil {
			return nil, err
		}
		data = data[size:]
	}
}

func (c *Conn) receive(qos byte, body []byte) error {
	if qos != c.driver.QoS {
		return fmt.Errorf("a message arrived at QoS %d, not %d", qos, c.driver.QoS)
	}
	if len(body) < 2 {
		return errMalformed
	}
	topicEnd := 2 + int(binary.BigEndian.Uint16(body))
	idEnd := topicEnd + int(min(qos, 1))*idBytes
	if idEnd > len(body) {
		return errMalformed
	}
	topic, id, payload := body[2:topicEnd], body[topicEnd:idEnd], body[idEnd:]
	if c.driver.Version5 {
		properties, rest, ok := cutProperties(payload)
		if !ok {
			return errMalformed
		}
		if !bytes.Contains(properties, c.properties) {
			return errProperties
		}
		payload = rest
	}
	if string(topic) == lossTopic {
		return c.reportLoss(payload)
	}
	handler := c.handler.Load()
	if handler == nil {
		return errors.New("a message arrived without a subscription")
	}
	(*handler)(payload)
	switch qos {
	case 1:
		c.answer(pubAck, id)
	case 2:
		c.answer(pubRec, id)
	}
	return nil
}

func (c *Conn) reportLoss(payload []byte) error {
	var loss struct{ Dropped, Expired uint64 }
	if err := json.Unmarshal(payload, &loss); err != nil {
		return fmt.Errorf("read %s: %w", lossTopic, err)
	}
	c.events.Lost(loss.Dropped + loss.Expired)
	return nil
}

// handle is for all but PUBLISH.
func (c *Conn) handle(first byte, body []byte) error {
	if first == goodbye {
		return fmt.Errorf("the broker sent DISCONNECT: %q", body)
	}
	if len(body) < idBytes {
		return errMalformed
	}
	switch last := body[len(body)-1]; first {
	case connAck:
		if body[1] != 0 {
			return fmt.Errorf("the broker refused the client with code %#x", body[1])
		}
		signal(c.accepted)
	case subAck:
		if last != c.driver.QoS {
			return fmt.Errorf("the broker answered a subscription at QoS %d with code %#x", c.driver.QoS, last)
		}
		signal(c.accepted)
	case pubAck, pubRec, pubRel, pubComp:
		if len(body) > idBytes && body[idBytes] >= firstFailure {
			return fmt.Errorf("the broker refused a message with code %#x", body[idBytes])
		}
		c.advance(first, body)
	default:
		return fmt.Errorf("the broker sent an unexpected packet, %#x", first)
	}
	return nil
}

// advance takes a message's exchange one step on.
func (c *Conn) advance(first byte, id []byte) {
	switch first {
	case pubRec:
		c.answer(pubRel, id)
	case pubRel:
		c.answer(pubComp, id)
	default:
		c.finished.Add(1)
		signal(c.progress)
	}
}

func (c *Conn) answer(first byte, id []byte) {
	c.answers = append(c.answers, first, idBytes, id[0], id[1])
}
