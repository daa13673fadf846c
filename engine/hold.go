package engine

import (
	"slices"

	"github.com/gannetmq/gannet/codec"
)

// firstAdopted is the first sequence number of the messages that a topic has made persistent. No client can use it.
const firstAdopted = 1 << 63

// maxHeldPings is how many of a connection's PINGs may wait for such messages. Each word from the store looks at all of them.
const maxHeldPings = 1 << 14

// adoptions is a connection's messages that a topic has made persistent. Their publisher
// expects no CONFIRM, but a token or a PING is answered only once they are stored.
type adoptions struct {
	count, concluded uint64
	// claims has, by sequence number, those that have more of an answer than the rest.
	claims map[uint64]claim
	pings  []heldPing
}

type heldPing struct {
	token uint32
	// Of the messages below the sequence number end, so many are left. Partitions answer in any order.
	end, left uint64
}

// holdsAny reports whether a topic holds a checked message, whose first is t or nil, and whose body has a start.
func (c *conn) holdsAny(t *codec.Topic, e *codec.Envelope, start []byte) bool {
	for address := range codec.Addresses(start[:e.AlsoBytes]) {
		if c.topicOf(address).Hold {
			return true
		}
	}
	return t != nil && t.Hold
}

// hold makes a message one that is held, and so persistent. If it has several subjects, its proposal will say on which.
func (c *conn) hold(e *codec.Envelope, m *claim) {
	if e.Hold = e.Hold || e.AlsoBytes == 0; m.persistent {
		return
	}
	a := &c.keep().adoptions
	sequence := firstAdopted + a.count
	if a.count++; m.token != 0 || m.request != 0 || m.via != nil {
		if a.claims == nil {
			a.claims = map[uint64]claim{}
		}
		a.claims[sequence] = *m
	}
	e.Class, e.Token = codec.NewClass(codec.Persistent, e.Class.QoS(), e.Class.Priority()), 0
	if c.mqtt != nil {
		e.Assurance = codec.AtMostOnce
	}
	m.sequence, m.token, m.persistent = codec.Sequence{Next: sequence}, 0, true
}

// holdPing has a PING answered once the messages before it are stored.
func (c *conn) holdPing(token uint32) {
	a := &c.custody.adoptions
	if len(a.pings) == maxHeldPings {
		c.fail(codec.Errorf(codec.CodeProtocol, "more than %d PINGs wait for held messages to be stored", maxHeldPings))
		return
	}
	c.ask()
	a.pings = append(a.pings, heldPing{token, firstAdopted + a.count, a.count - a.concluded})
}

// concludeAdopted tells the publisher what the store has said of such messages.
func (c *conn) concludeAdopted(first uint64, count uint32, refusal error) {
	a, untold := &c.custody.adoptions, count
	for i := uint32(0); i < count && len(a.claims) > 0; i++ {
		m, found := a.claims[first+uint64(i)]
		if !found {
			continue
		}
		delete(a.claims, first+uint64(i))
		if untold--; m.token != 0 {
			c.answer(m.token, refusal)
		}
		if c.refuseRequest(m, refusal); m.via != nil && refusal != nil {
			m.via.Lost.Add(1)
		}
	}
	if refusal != nil && untold > 0 {
		c.answer(0, refusal)
	}
	a.concluded += uint64(count)
	for i := range a.pings {
		a.pings[i].left -= min(uint64(count), max(a.pings[i].end, first)-first)
	}
	n := 0
	for ; n < len(a.pings) && a.pings[n].left == 0; n++ {
		c.asClient().Barrier(a.pings[n].token)
	}
	a.pings = slices.Delete(a.pings, 0, n)
}
