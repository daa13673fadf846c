package client

import (
	"context"
	"runtime"
	"time"

	"github.com/gannetmq/gannet/codec"
	"github.com/gannetmq/gannet/queue"
)

// Channel is a four-byte address, for the smallest frames. It has no wildcards.
type Channel = codec.Channel

// ParseChannel reads a channel that is given as its four bytes, "1234", or in
// hexadecimal, "0x31323334".
func ParseChannel(text string) (Channel, error) { return codec.ParseChannel(text) }

// Publish sends a message to a subject. It returns once the message is buffered,
// and the payload is then the caller's again. That takes up to 3 ms if credit
// has run out, and longer, until ctx ends, only while the broker paces it or the
// buffer is full. A message that the user may not publish returns ErrForbidden.
// A later failure is returned by Flush.
//
// With Confirm or Persistent it returns what Confirmation.Wait would.
func (c *Conn) Publish(ctx context.Context, subject string, payload []byte, options ...PublishOption) error {
	if class, ok := c.bareClass(ctx, payload, options); ok {
		c.mu.Lock()
		if c.setSubject(subject) && c.sendsAtOnce() && !c.link.pace.Holds(class, c.address) {
			c.sendBareAndUnlock(class, c.address, payload)
			return nil
		}
		c.mu.Unlock()
	}
	r, err := c.publishToSubject(ctx, subject, payload, options, false)
	return awaitIfAny(ctx, r, err)
}

// PublishChannel is Publish for a channel.
func (c *Conn) PublishChannel(ctx context.Context, channel Channel, payload []byte, options ...PublishOption) error {
	if class, ok := c.bareClass(ctx, payload, options); ok {
		address := codec.AppendChannel(make([]byte, 0, 8), channel)
		c.mu.Lock()
		if c.sendsAtOnce() && c.rules.allows(address) && !c.link.pace.Holds(class, address) {
			c.sendBareAndUnlock(class, address, payload)
			return nil
		}
		c.mu.Unlock()
	}
	d := newDraft()
	d.Address = codec.AppendChannel(d.Address, channel)
	r, err := c.publish(ctx, d, payload, options)
	return awaitIfAny(ctx, r, err)
}

// PublishAsync is Publish with Confirm, but returns once the message is
// buffered, so that many can be on their way at a time.
func (c *Conn) PublishAsync(ctx context.Context, subject string, payload []byte, options ...PublishOption) (*Confirmation, error) {
	return c.publishToSubject(ctx, subject, payload, options, true)
}

func awaitIfAny(ctx context.Context, r *Confirmation, err error) error {
	if r == nil {
		return err
	}
	return r.Wait(ctx)
}

// bareClass returns the class of a message that is valid and bare. The short
// path that such a message may take reports no errors; the long one does.
func (c *Conn) bareClass(ctx context.Context, payload []byte, options []PublishOption) (codec.Class, bool) {
	if len(payload) > min(c.settings.packetBytes, int(c.maxPayloadBytes.Load())) || ctx.Err() != nil {
		return 0, false
	}
	if len(options) == 0 {
		return codec.DefaultClass, true
	}
	class, bare, err := classOf(options)
	return class, bare && err == nil && !class.Persistent()
}

// setSubject makes c.address that of subject, if it is valid and allowed.
func (c *Conn) setSubject(subject string) bool {
	if len(c.address) > 0 && string(c.address.Subject()) == subject {
		return true
	}
	known := c.rules.writes != nil && c.rules.writes.KnowsToAllow(subject)
	if !known && codec.CheckSubject(subject) != nil {
		return false
	}
	if c.address = codec.AppendSubject(c.address[:0], subject); !known && !c.rules.allows(c.address) {
		c.address = c.address[:0]
	}
	return len(c.address) > 0
}

// sendsAtOnce reports whether a message can go straight to the writer.
func (c *Conn) sendsAtOnce() bool { return c.link.room() > 0 && c.backlog.empty() }

func (c *Conn) sendBareAndUnlock(class codec.Class, address codec.Address, payload []byte) {
	c.putAndUnlock(codec.AppendBare(c.link.out, class, address, payload))
}

// putAndUnlock hands messages to the writer. When a write's worth has gathered
// it yields, in case the writer is waiting for this very core: the data is then
// written while it is still in the cache.
func (c *Conn) putAndUnlock(out []byte) {
	gathered := len(out) >= writeBytes && len(c.link.out) < writeBytes
	c.link.putData(out)
	c.mu.Unlock()
	if gathered {
		runtime.Gosched()
	}
}

func (c *Conn) publishToSubject(ctx context.Context, subject string, payload []byte, options []PublishOption, confirm bool) (*Confirmation, error) {
	if err := codec.CheckSubject(subject); err != nil {
		return nil, err
	}
	d := newDraft()
	d.Address, d.confirm = codec.AppendSubject(d.Address, subject), confirm
	return c.publish(ctx, d, payload, options)
}

// publish is the long path, for any message. It releases the draft.
func (c *Conn) publish(ctx context.Context, d *draft, payload []byte, options []PublishOption) (*Confirmation, error) {
	defer d.release()
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	var deadline queue.Time
	if err := d.compose(payload, options, int(c.maxPayloadBytes.Load())); err != nil {
		return nil, err
	}
	if d.TTL > 0 {
		deadline = c.now() + (d.TTL + time.Millisecond - 1).Truncate(time.Millisecond)
	}
	patient, packetBytes := d.Class.Mode() != codec.FireAndForget, c.settings.packetBytes
	d.Split = d.BodyBytes > packetBytes
	if d.Class.Persistent() {
		return c.publishPersistent(ctx, d, deadline)
	}

	c.mu.Lock()
	if patient {
		c.waitBriefly(ctx, func() bool { return c.link.room() > 0 || !c.backlog.empty() })
	}
	if err := c.admit(ctx, d); err != nil {
		c.mu.Unlock()
		return nil, err
	}
	var r *request
	if d.confirm {
		r = c.newRequest()
		r.isMessage, d.Token = true, r.token
	}
	switch {
	case c.sendsAtOnce() && c.fitsOneWrite(d) && (d.TTL == 0 || c.stillHasTTL(d, deadline)):
		out := d.appendFrames(c.link.out, packetBytes)
		if r != nil {
			c.markSent(r).sentBytes += uint64(len(out) - len(c.link.out))
		}
		c.putAndUnlock(out)
		return r.confirmation(), nil
	case d.Split:
		c.sendSplit(ctx, d, deadline, r, patient)
	default:
		c.backlog.add(d, deadline, r)
	}
	c.mu.Unlock()
	return r.confirmation(), nil
}

// fitsOneWrite reports whether there is credit for all of a message, and it is
// too short for another to gain by overtaking it.
func (c *Conn) fitsOneWrite(d *draft) bool {
	if !d.Split {
		return true
	}
	return codec.MaxEnvelopeBytes+codec.PacketsBytes(d.BodyBytes, c.settings.packetBytes) <= min(c.link.room(), writeBytes)
}

// stillHasTTL takes the time that a message has waited off its TTL, and reports
// whether any is left.
func (c *Conn) stillHasTTL(d *draft, deadline queue.Time) bool {
	left := deadline - c.now()
	if left > 0 {
		d.TTL = left
	}
	return left > 0
}

// sendSplit sends a large message straight from the caller's memory. The payload
// is copied only if the message has not left by the time Publish should return.
func (c *Conn) sendSplit(ctx context.Context, d *draft, deadline queue.Time, r *request, patient bool) {
	b := &c.backlog
	patient = patient && b.empty()
	payload := b.lend(d, deadline, r)
	defer b.meter.Release(payload)
	sent := func() bool {
		b.pump(c.link)
		return !payload.Shared()
	}
	if patient {
		c.waitBriefly(ctx, sent)
	}
	if sent() {
		return
	}
	c.mu.Unlock() // so that copying a large message holds up no other
	var meter queue.Meter
	owned := meter.Copy(d.payload)
	c.mu.Lock()
	payload.B, payload.Next = owned.B, owned // it is released with the chain, and never read as a link of it
}
