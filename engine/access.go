package engine

import (
	"time"

	"github.com/gannetmq/gannet/codec"
	"github.com/gannetmq/gannet/engine/internal/route"
)

// A connection's denials are logged in bursts of so many, and beyond that one in each period.
const (
	denialBurst  = 10
	denialPeriod = time.Second
)

// mayWrite asks the rules once for an address, as long as its publishers have the same user.
func (c *conn) mayWrite(address codec.Address, notes *route.Notes) bool {
	return notes.Writer == c.grant.Stamp || c.approve(address, notes)
}

func (c *conn) approve(address codec.Address, notes *route.Notes) bool {
	allowed := c.grant.Writes.Allows(address)
	if allowed {
		notes.Writer = c.grant.Stamp
	}
	return allowed
}

// checkBody is Envelope.CheckBody. It also applies the rules to the further
// addresses, and to the subject on which a failure notice would be published.
func (c *conn) checkBody(e *codec.Envelope, start []byte) error {
	if err := e.CheckBody(start); err != nil || c.grant.Writes.AllowsAll() {
		return err
	}
	for address := range codec.Addresses(start[:e.AlsoBytes]) {
		if err := c.checkWrite(address); err != nil {
			return err
		}
	}
	if len(e.Notify) == 0 {
		return nil
	}
	return c.checkWrite(e.NotifyAddress(&c.loop.notify))
}

// checkWhole is checkBody for a split message, since whose start the rules may have changed.
func (c *conn) checkWhole(e *codec.Envelope, start []byte) error {
	if err := c.checkWrite(e.Address); err != nil {
		return err
	}
	return c.checkBody(e, start)
}

func (c *conn) checkWrite(address codec.Address) error {
	if c.grant.Writes.Allows(address) {
		return nil
	}
	return c.deny("write", address)
}

// denied logs a publish that the client has refused by itself.
func (c *conn) denied(frame codec.Frame) error {
	denied, err := codec.ParseDenied(frame)
	if err == nil && denied.Address.Check() == nil {
		_ = c.checkWrite(denied.Address)
	}
	return err
}

// deny returns the refusal of an address.
func (c *conn) deny(verb string, address codec.Address) error {
	return c.logDenial(codec.Forbidden(c.session.Name, verb, address))
}

func (c *conn) logDenial(refusal error) error {
	if now := c.loop.now; c.quietUntil < now+denialBurst*denialPeriod {
		c.quietUntil = max(c.quietUntil, now) + denialPeriod
		c.log().Warn("denied", "error", refusal)
	}
	return refusal
}
