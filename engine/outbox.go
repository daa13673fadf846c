package engine

import (
	"github.com/gannetmq/gannet/codec"
	"github.com/gannetmq/gannet/queue"
)

// outboxOwner is a connection as its outbox sees it.
type outboxOwner conn

func (o *outboxOwner) Wanted(e *entry) bool {
	switch t := &e.Tag; {
	case t.subscription.ended:
		return false
	case e.Class.Persistent():
		return t.revocations == t.subscription.revocations
	}
	return !o.rulesChanged(e) || e.Count > 1 || o.grant.Reads.Allows(codec.Frame(e.Frames).Address())
}

// rulesChanged reports whether a non-persistent entry may hold messages that are forbidden by now.
func (o *outboxOwner) rulesChanged(e *entry) bool {
	return e.Tag.grant != o.grant.Stamp && e.Tag.subscription.screened()
}

func (o *outboxOwner) Encode(dst []byte, e *entry, frames []byte, count int32) []byte {
	switch c, t := (*conn)(o), &e.Tag; {
	case e.Class.Persistent():
		return c.appendStored(dst, t, frames, count)
	case o.rulesChanged(e):
		return c.appendReadable(dst, t, frames, count)
	default:
		return c.appendRun(dst, originOf(t.subscription, t.source, t.id), frames, count)
	}
}

func (o *outboxOwner) Retire(e *entry, count int32, fate queue.Fate) {
	if e.Tag.id += uint64(count); e.Class.Persistent() {
		(*conn)(o).retireStored(e, count, fate)
	} else {
		(*conn)(o).retire(e.Tag.subscription, count, fate)
	}
}
