package client

import (
	"time"

	"github.com/gannetmq/gannet/codec"
)

// denialPeriod is how often the broker is told of publishes to the same address that the rules refuse.
const denialPeriod = time.Second

// rules is what the user may publish, as the broker last said. The broker enforces
// them; knowing them lets a publish that does not wait return its error.
type rules struct {
	user   string
	writes *codec.Filter // nil allows all
	// denied is what the broker was last told of, at deniedAt.
	denied   codec.Address
	deniedAt time.Duration
}

func (r *rules) allows(a codec.Address) bool { return r.writes == nil || r.writes.Allows(a) }

func (c *Conn) setRules(user string, writes *codec.Filter) {
	c.rules, c.address = rules{user: user, writes: writes}, c.address[:0]
}

// checkRules returns the refusal of a message that the user may not publish.
func (c *Conn) checkRules(d *draft) (refusal error) {
	if c.rules.writes == nil {
		return nil
	}
	forbidden := func(a codec.Address) bool {
		if !c.rules.allows(a) {
			refusal = c.deny(a)
		}
		return refusal != nil
	}
	if !d.anyAddress(forbidden) && len(d.Notify) > 0 {
		forbidden(d.NotifyAddress(new([1 + codec.MaxNameBytes]byte)))
	}
	return refusal
}

func (c *Conn) deny(a codec.Address) error {
	r, now := &c.rules, c.now()
	if l := c.link; l != nil && len(l.out) < maxOutBytes && (string(a) != string(r.denied) || now-r.deniedAt >= denialPeriod) {
		r.denied, r.deniedAt, l.toldOfDenial = append(r.denied[:0], a...), now, true
		l.put(codec.Denied{Address: a}.Append(l.out))
	}
	return codec.Forbidden(r.user, "write", a)
}
