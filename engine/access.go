package engine

import (
	"time"

	"github.com/gannetmq/gannet/codec"
)

// A connection's denials are logged in bursts of so many, and beyond that one in each period.
const (
	denialBurst  = 10
	denialPeriod = time.Second
)

// mayWrite asks the rules once for an address, as long as its publishers have the same user
// and its messages are routed as they come.
func (c *conn) mayWrite(address codec.Address, found matches) bool {
	if found.Writer == c.grant.Stamp {
		return true
	}
	allowed := c.grant.Writes.Allows(address)
	if allowed && !address.IsPrivate() && !found.Shapes() {
		found.Writer = c.grant.Stamp
	}
	return allowed
}

// passesAsItIs reports whether a bare message is both allowed and routed as it comes.
func (c *conn) passesAsItIs(address codec.Address, found matches) bool {
	return found.Writer == c.grant.Stamp || c.mayWrite(address, found) && found.Writer == c.grant.Stamp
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

// deny returns the refusal of an address. New rules go out before it, so that a link can tell why it is refused.
func (c *conn) deny(verb string, address codec.Address) error {
	if c.uninformed {
		c.sendRules()
	}
	return c.logDenial(codec.Forbidden(c.session.Name, verb, address))
}

func (c *conn) logDenial(refusal error) error {
	if c.mayLog() {
		c.log().Warn("denied", "error", refusal)
	}
	return refusal
}

// mayLog keeps a connection from flooding the log.
func (c *conn) mayLog() bool {
	now := c.loop.now
	may := c.quietUntil < now+denialBurst*denialPeriod
	if may {
		c.quietUntil = max(c.quietUntil, now) + denialPeriod
	}
	return may
}
