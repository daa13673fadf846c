package courier

import (
	"bytes"
	"encoding/binary"
	"math"
	"time"

	"github.com/gannetmq/gannet/codec"
	"github.com/gannetmq/gannet/engine/internal/partition"
	"github.com/gannetmq/gannet/engine/internal/store"
	"github.com/gannetmq/gannet/queue"
)

// A will is stored behind its delay, which is in seconds, in four bytes.
const delayBytes = 4

// WillPause is how long a will waits that the store has refused.
const WillPause = time.Second

// WillKey names a stored will. Home is the partition that has it.
type WillKey struct {
	store.SessionKey
	Home int
	ID   uint64
}

// NewWill returns a will as SessionTerms has it.
func NewWill(id uint64, delay time.Duration, packet []byte) store.Will {
	return store.Will{ID: id, Message: append(binary.LittleEndian.AppendUint32(nil, uint32(delay/time.Second)), packet...)}
}

// Testament is the will of a session whose connection cannot see to it.
type Testament struct {
	WillKey
	Owner  string
	Packet []byte
	// Delay is how much longer it has to wait, as far as that is known.
	Delay time.Duration
	// In a cluster the courier has it tried again. Any goroutine tells Tried whether it stays for that.
	Refusals int
	Tried    func(stays bool)
}

// Testaments returns those from before the start of a single broker. It is for the time before Start.
func (c *Courier) Testaments() (all []Testament) {
	c.partition.Lock()
	defer c.partition.Unlock()
	for d := range c.state.Durables() {
		if t := c.testamentOf(d, d.IdleSince); t != nil {
			all = append(all, *t)
		}
	}
	return all
}

// testamentOf returns nil if a durable has no will, or removes one that cannot be read.
func (c *Courier) testamentOf(d *store.Durable, idleSince int64) *Testament {
	if d.Session == nil || d.Session.Will.ID == 0 {
		return nil
	}
	t := &Testament{WillKey: WillKey{store.SessionKey{Space: d.Space.Key, Name: d.Name}, int(c.state.Partition), d.Session.Will.ID}, Owner: d.Owner}
	plain, buffer, err := c.partition.Packer().Unpack(new(queue.Meter), d.Session.Will.Message)
	defer buffer.Release()
	if err != nil || len(plain) <= delayBytes {
		c.config.Logger.Error("cannot read a will", "session", d.Name, "error", err)
		c.partition.Note(t.AppendWill(nil, store.Will{ID: t.ID}))
		return nil
	}
	t.Delay, t.Packet = time.Duration(binary.LittleEndian.Uint32(plain))*time.Second, bytes.Clone(plain[delayBytes:])
	if d.Expiry != 0 {
		t.Delay = min(t.Delay, d.Expiry.Truncate(time.Second))
	}
	if idleSince != 0 {
		t.Delay -= time.Since(time.UnixMilli(idleSince))
	}
	return t
}

// appendWill appends the note that gives a session a plain will, or none.
func (c *Courier) appendWill(notes []byte, s *Session, d *store.Durable, will store.Will) []byte {
	if len(will.Message) > 0 {
		return s.AppendWill(notes, store.Will{ID: will.ID, Message: c.partition.Packer().Pack(nil, will.Message)})
	} else if d.Session.Will.ID != 0 {
		return s.AppendWill(notes, store.Will{ID: d.Session.Will.ID})
	}
	return notes
}

// RemoveWill has a will removed with the next commit, unless another has taken its place.
func (p *Port) RemoveWill(w WillKey) {
	p.Ask(Request{Kind: ToNote, Details: &Details{Notes: w.AppendWill(nil, store.Will{ID: w.ID}), Home: w.Home}})
}

// In a cluster a connection publishes its own will only once the session's home has vouched for it.
// The home's leader sees to all others: those that are delayed or refused, or whose node is cut off or lost.

// Vouch has the client's loop told whether the session of a will is still the client's. It goes by a commit
// that changes nothing, as a node that has stood still believes in leaders who are long gone.
func (cl *Client) Vouch(w WillKey, done func(vouched bool)) {
	cl.Publish(&partition.Proposal{Publisher: voucher{cl, done}, Count: 1, Partition: w.Home, Notes: queue.Copy(w.AppendWill(nil, store.Will{}))})
}

type voucher struct {
	client *Client
	done   func(vouched bool)
}

func (v voucher) Confirm(codec.Confirm) { v.client.Tell(func(Peer) { v.done(true) }) }
func (v voucher) Refuse(codec.Refuse)   { v.client.Tell(func(Peer) { v.done(false) }) }

// execution is the publishing of a session's will.
type execution struct {
	// id is that of the will which a node has undertaken to publish.
	id uint64
	// running says that this node has, and is not done. Then waits for that.
	running bool
	then    []func()
	// After so many refusals the sweep leaves it alone until retryAt.
	refusals int
	retryAt  time.Time
}

func (x *execution) isOf(d *store.Durable) bool { return x.id != 0 && x.id == d.Session.Will.ID }

func (c *Courier) executeIfDue(d *store.Durable) {
	if !c.isInUse(d) && !c.isSpared(d) && time.Now().After(c.poolOf(d).will.retryAt) {
		c.executeWithin(d, 0)
	}
}

// awaitsWill reports whether an opening goes on only once the last connection's will is published,
// which must not come after what the new one says. The opening's own may be there from an earlier leader.
func (c *Courier) awaitsWill(o *opening, d *store.Durable, sessionEnds bool) bool {
	if c.config.Cluster == nil || o.triedWill || d.Session.Will.ID == o.Will.ID {
		return false
	}
	var within time.Duration
	if sessionEnds {
		within = math.MaxInt64
	}
	x := &c.poolOf(d).will
	if c.executeWithin(d, within); x.running {
		o.triedWill, x.then = true, append(x.then, func() { c.open(o) })
	}
	return x.running
}

// executeWithin has a session's will published, if it has one that is due within some time.
func (c *Courier) executeWithin(d *store.Durable, within time.Duration) {
	pl := c.poolOf(d)
	x := &pl.will
	if x.running || x.isOf(d) {
		return
	}
	if t := c.testamentOf(d, pl.marked.IdleSince); t != nil && t.Delay <= within {
		x.id, x.running, t.Delay, t.Refusals = t.ID, true, 0, x.refusals
		t.Tried = func(stays bool) { (*desk)(c).Take([]Request{{call: func() { x.tried(stays) }}}, nil) }
		c.config.Cluster.Execute(*t)
	}
}

func (x *execution) tried(stays bool) {
	if stays {
		x.id, x.refusals, x.retryAt = 0, x.refusals+1, time.Now().Add(WillPause)
	}
	waiting := x.then
	x.running, x.then = false, nil
	for _, then := range waiting {
		then()
	}
}
