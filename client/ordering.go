package client

import (
	"slices"

	"github.com/gannetmq/gannet/codec"
)

// An ordered subscription gets messages in the order of publishing, so those that may reach one must
// not overtake each other in the backlog. Each waits at the lowest priority of any that waits before it.
// It still overtakes other messages of a priority below that, and the others overtake it as ever.

// orderNeed says how many of a message's addresses are ordered ones.
type orderNeed uint8

const (
	noneOrdered orderNeed = iota
	allOrdered
	someOrdered
)

// ordering is the part of the backlog that knows of ordered subscriptions.
type ordering struct {
	// ordered is what the broker last said. It stays while there is no link.
	ordered codec.Ordered
	// chained counts the messages that wait and need an order, and lowest is the priority at which the last of them does.
	chained, lowest int
}

func (o *ordering) needOf(d *draft) orderNeed {
	switch {
	case o.ordered.Empty() || !d.anyAddress(o.ordered.Covers):
		return noneOrdered
	case len(d.also) > 0 && d.anyAddress(func(a codec.Address) bool { return !o.ordered.Covers(a) }):
		return someOrdered
	}
	return allOrdered
}

// rank returns the priority at which a message waits, if it is the newest.
func (o *ordering) rank(class codec.Class, need orderNeed) int {
	if need == noneOrdered || o.chained == 0 {
		return class.Priority()
	}
	return min(class.Priority(), o.lowest)
}

// chain counts a message in, once all before it are in the outbox or in its run.
func (o *ordering) chain(d *draft) {
	if d.need != noneOrdered {
		o.lowest, o.chained = o.rank(d.Class, d.need), o.chained+1
	}
}

// setOrdered takes in a new list. If that changes what a waiting message
// needs, its rank no longer holds it in place, and nothing overtakes until it has left.
func (b *backlog) setOrdered(next codec.Ordered) {
	old := b.ordered
	if b.ordered = (codec.Ordered{All: next.All, Patterns: slices.Clone(next.Patterns)}); old.Empty() && next.Empty() {
		return
	}
	b.seal()
	changes := func(a codec.Address) bool { return old.Covers(a) != next.Covers(a) }
	for e := range b.All() {
		if hasAddress(e, changes) {
			b.KeepOrder()
			return
		}
	}
}

// hasAddress is draft.anyAddress for all messages of an entry.
func hasAddress(e *entry, test func(codec.Address) bool) bool {
	for rest := e.Frames; len(rest) > 0; rest = rest[len(codec.First(rest)):] {
		var d draft
		body, _ := d.Parse(codec.First(rest)) // which the client has made itself
		if d.Split {
			body = e.Buffer.Next.B
		}
		if d.also = body[:d.AlsoBytes]; d.anyAddress(test) {
			return true
		}
	}
	return false
}
