package engine

import (
	"slices"

	"github.com/gannetmq/gannet/codec"
	"github.com/gannetmq/gannet/engine/internal/mqtt"
)

// receive handles the bytes of one read, in place.
func (c *conn) receive(data []byte) {
	if c.state >= lingering {
		return
	}
	if c.readBytes, c.loop.readBytes = c.readBytes+uint64(len(data)), c.loop.readBytes+uint64(len(data)); c.mqtt != nil {
		c.mqtt.receive(data)
		return
	}
	if c.state == greeting && mqtt.StartsWithConnect(data) {
		c.fail(codec.Errorf(codec.CodeProtocol, "this port is for native clients, and the client speaks MQTT; use the port of --mqtt"))
		return
	}
	l := c.loop
	c.window.Read(len(data), l.config.OutboxBytes/16) // which a jammed outbox would have to take too
	data, err := c.finishPartial(data)
	if err == nil {
		data, err = c.handleFrames(data)
	}
	l.proposing.finish()
	switch {
	case err != nil:
		c.fail(err)
	case c.window.Consumed >= c.window.Granted().Limit()+codec.MaxFrameBytes:
		c.fail(codec.Errorf(codec.CodeProtocol, "more was sent than the credit allows"))
	case c.state < lingering && len(data) > 0:
		c.partial = l.readMeter.Copy(data)
	}
	if c.state == open {
		c.lastHeard = l.now
		if c.window.Consumed >= c.window.DueAt() {
			c.oweCredit()
		}
	}
}

// finishPartial gives the frame that the last read cut short what it lacks, and
// handles it if it is then whole. It returns the rest of data.
func (c *conn) finishPartial(data []byte) ([]byte, error) {
	meter := &c.loop.readMeter
	for c.partial != nil && len(data) > 0 {
		n := min(codec.Missing(c.partial.B), len(data))
		c.partial = meter.Grow(c.partial, len(c.partial.B)+n)
		c.partial.B, data = append(c.partial.B, data[:n]...), data[n:]
		rest, err := c.handleFrames(c.partial.B)
		if err != nil {
			return nil, err
		}
		if len(rest) == 0 {
			meter.Release(c.partial)
			c.partial = nil
		}
	}
	return data, nil
}

// handleFrames handles the whole frames that data starts with, and returns the rest.
func (c *conn) handleFrames(data []byte) ([]byte, error) {
	if end := c.hopEnd(); end != nil {
		return c.hearNode(end, data)
	}
	g := &c.loop.gathering
	defer g.dispatch()
	for c.state < lingering {
		frame, err := codec.Next(data)
		if frame == nil {
			return data, err
		}
		data = data[len(frame):]
		switch t := frame.Type(); {
		case c.state == greeting:
			err = c.hello(frame)
		case c.state == checking:
			err = codec.Errorf(codec.CodeProtocol, "a client that gives a password must wait for WELCOME")
		case c.uplink != nil:
			err = c.hear(frame)
		case t.IsMessage():
			if err := c.publish(frame); err != nil {
				return nil, err
			}
			var repeats int
			if g.head != nil {
				repeats = g.takeRepeats(data)
			} else if p := &c.loop.proposing; p.head != nil {
				repeats = p.takeRepeats(data)
			}
			data = data[repeats:]
			c.window.Consumed += uint64(len(frame) + repeats)
		default:
			g.dispatch()
			err = c.handleOther(frame)
		}
		if err != nil {
			return nil, err
		}
	}
	return nil, nil
}

func (c *conn) handleOther(frame codec.Frame) error {
	if session, ok := c.socket.(*udpSession); ok && (frame.Type() == codec.TypeLost || frame.Type() == codec.TypePatch) {
		return session.mend(frame)
	}
	if frame.Type().IsData() {
		c.window.Consumed += uint64(len(frame))
	}
	switch frame.Type() {
	case codec.TypePacket:
		return c.packet(frame)
	case codec.TypeAbort:
		return c.abort(frame)
	case codec.TypeCredit:
		return c.credit(frame)
	case codec.TypeReplyCredit:
		return c.replyCredit(frame)
	case codec.TypePing:
		return c.ping(frame)
	case codec.TypeSubscribe:
		return c.subscribe(frame)
	case codec.TypeUnsubscribe:
		return c.unsubscribe(frame)
	case codec.TypeSequence:
		return c.setSequence(frame)
	case codec.TypeAck:
		return c.acknowledge(frame)
	case codec.TypeAdmin:
		return c.administer(frame)
	case codec.TypeMore:
		return c.more(frame)
	case codec.TypeDenied:
		return c.denied(frame)
	default:
		return codec.Errorf(codec.CodeProtocol, "a client may not send a frame of type 0x%02x here", uint8(frame.Type()))
	}
}

func (c *conn) credit(frame codec.Frame) error {
	credit, err := codec.ParseCredit(frame)
	if err != nil {
		return err
	}
	if !c.measured {
		c.measured = true
		c.window.MeasureRoundTrip(c.loop.now - c.welcomedAt)
	}
	progress, err := c.allowance.Update(credit)
	if progress {
		c.lastRead = c.loop.now
		if client := c.client.Load(); client != nil {
			client.Read(credit.Consumed, c.loop.now)
		}
	}
	if c.jam != nil {
		c.markDirty()
	}
	return err
}

func (c *conn) ping(frame codec.Frame) error {
	ping, err := codec.ParsePing(frame)
	if err != nil {
		return err
	}
	c.loop.collect()
	c.report()
	c.answerInTurn(ping.Token)
	return nil
}

// oweCredit has credit granted at the end of the turn, or of the first turn in
// which those who got the connection's messages from this loop are not behind.
func (c *conn) oweCredit() {
	if !c.owedCredit {
		c.owedCredit = true
		c.loop.creditors = append(c.loop.creditors, c)
	}
}

func (l *loop) grantCredit() {
	if len(l.creditors) == 0 || l.handedBytes.Load() >= maxHandedBytes {
		return
	}
	congested := l.port != nil && l.port.Congested()
	l.creditors = slices.DeleteFunc(l.creditors, func(c *conn) bool {
		if c.custody != nil {
			if congested && c.custody.proposed {
				return false
			}
			c.custody.proposed = false
		}
		c.sendCredit()
		return true
	})
}

func (c *conn) sendCredit() {
	if c.owedCredit = false; c.mqtt != nil {
		c.loop.resumed = append(c.loop.resumed, c)
	} else if c.state == open {
		c.catchUpOnOrdered()
		if c.put(c.window.Grant(c.loop.now).Append(c.reserveControl())); len(c.loop.dirty) > mostWrites {
			c.write() // or its publisher would wait for all of them
		}
	}
}
