package mqtttest

// The usual exchanges. Each expects its answer to be the next packet, and sets the Type of the packet that it is given.

// NextID returns 1, 2 and so on, and 1 again after 65,535.
func (c *Client) NextID() uint16 {
	c.lastID = c.lastID%65535 + 1
	return c.lastID
}

// Connect sends a CONNECT and returns the CONNACK, whatever that says.
func (c *Client) Connect(p Packet) Packet {
	c.t.Helper()
	p.Type = Connect
	c.Send(p)
	c.Connack = c.Expect(Connack)
	return c.Connack
}

// Ask sends a packet, and returns the answer, which must have its ID.
func (c *Client) Ask(p Packet, answer Type) Packet {
	c.t.Helper()
	c.Send(p)
	got := c.Expect(answer)
	if got.ID != p.ID {
		c.t.Fatalf("got %v for ID %d", got, p.ID)
	}
	return got
}

// Subscribe stops the test unless the QoS is granted.
func (c *Client) Subscribe(filter string, qos byte) {
	c.t.Helper()
	if code := c.TrySubscribe(Filter{Topic: filter, QoS: qos}); code != qos {
		c.t.Fatalf("SUBACK for %q has %#x, want %d", filter, code, qos)
	}
}

// TrySubscribe returns the code of the SUBACK.
func (c *Client) TrySubscribe(f Filter, properties ...Property) byte {
	c.t.Helper()
	ack := c.Ask(Packet{Type: Subscribe, ID: c.NextID(), Filters: []Filter{f}, Properties: properties}, Suback)
	if len(ack.Codes) != 1 {
		c.t.Fatalf("got %v for one filter", ack)
	}
	return ack.Codes[0]
}

// Unsubscribe returns the UNSUBACK.
func (c *Client) Unsubscribe(filter string) Packet {
	c.t.Helper()
	return c.Ask(Packet{Type: Unsubscribe, ID: c.NextID(), Filters: []Filter{{Topic: filter}}}, Unsuback)
}

// Publish sends a message under the next ID, and takes all steps of its QoS. It stops the test if the message is refused.
func (c *Client) Publish(p Packet) {
	c.t.Helper()
	if ack := c.TryPublish(p); ack.Code >= 0x80 {
		c.t.Fatalf("the message on %.60q was refused: %v", p.Topic, ack)
	}
}

// TryPublish is Publish for a message that may be refused. It returns the PUBACK or PUBREC, or nothing at QoS 0.
func (c *Client) TryPublish(p Packet) (ack Packet) {
	c.t.Helper()
	switch p.Type, p.ID = Publish, c.NextID(); p.QoS {
	case 0:
		c.Send(p)
	case 1:
		ack = c.Ask(p, Puback)
	default:
		if ack = c.Ask(p, Pubrec); ack.Code < 0x80 {
			if done := c.Ask(Packet{Type: Pubrel, ID: p.ID}, Pubcomp); done.Code != 0 {
				c.t.Fatalf("got %v", done)
			}
		}
	}
	return ack
}

// Receive returns the next packet, which must be a PUBLISH, and acknowledges it.
func (c *Client) Receive() Packet {
	c.t.Helper()
	p := c.Expect(Publish)
	c.Acknowledge(p)
	return p
}

// ReceiveMany is Receive for n messages, which may be on their way together.
func (c *Client) ReceiveMany(n int) (messages []Packet) {
	c.t.Helper()
	for unreleased := 0; len(messages) < n || unreleased > 0; {
		switch p, err := c.Read(); {
		case err != nil:
			c.t.Fatalf("after %d of %d messages: %v", len(messages), n, err)
		case p.Type == Pubrel && unreleased > 0:
			unreleased--
			c.Send(Packet{Type: Pubcomp, ID: p.ID})
		case p.Type != Publish || len(messages) == n:
			c.t.Fatalf("got %v after %d of %d messages", p, len(messages), n)
		case p.QoS == 2:
			messages, unreleased = append(messages, p), unreleased+1
			c.Send(Packet{Type: Pubrec, ID: p.ID})
		default:
			messages = append(messages, p)
			c.Acknowledge(p)
		}
	}
	return messages
}

// Acknowledge takes a receiver's steps for a message. At QoS 2 no other message may be on its way.
func (c *Client) Acknowledge(p Packet) {
	c.t.Helper()
	switch p.QoS {
	case 1:
		c.Send(Packet{Type: Puback, ID: p.ID})
	case 2:
		c.Ask(Packet{Type: Pubrec, ID: p.ID}, Pubrel)
		c.Send(Packet{Type: Pubcomp, ID: p.ID})
	}
}

// Ping shows that the broker has read all that was sent, and has sent nothing else.
func (c *Client) Ping() {
	c.t.Helper()
	c.Ask(Packet{Type: Pingreq}, Pingresp)
}

// Disconnect sends a normal DISCONNECT, and waits until the broker has closed the connection.
func (c *Client) Disconnect() {
	c.t.Helper()
	c.Send(Packet{Type: Disconnect})
	c.UntilClosed()
	c.Close()
}
