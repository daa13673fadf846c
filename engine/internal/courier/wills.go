package courier

import (
	"bytes"
	"encoding/binary"
	"time"

	"github.com/gannetmq/gannet/engine/internal/store"
	"github.com/gannetmq/gannet/queue"
)

// A will is stored behind its delay, which is in seconds, in four bytes.
const delayBytes = 4

// NewWill returns a will as SessionTerms has it.
func NewWill(id uint64, delay time.Duration, packet []byte) store.Will {
	return store.Will{ID: id, Message: append(binary.LittleEndian.AppendUint32(nil, uint32(delay/time.Second)), packet...)}
}

// Testament is the will of a session whose connection cannot see to it.
type Testament struct {
	store.SessionKey
	ID     uint64
	Owner  string
	Packet []byte
	// Delay is how much longer it has to wait, as far as that is known.
	Delay time.Duration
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
	t := &Testament{SessionKey: store.SessionKey{Space: d.Space.Key, Name: d.Name}, ID: d.Session.Will.ID, Owner: d.Owner}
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

// In a cluster the leader sees to each will that is delayed, or whose node is lost.

func (c *Courier) executeIfDue(d *store.Durable) {
	if !c.isInUse(d) && !c.isSpared(d) {
		c.executeWithin(d, 0)
	}
}

// executeWithin has a session's will published, if it has one that is due within some time.
func (c *Courier) executeWithin(d *store.Durable, within time.Duration) {
	pl := c.poolOf(d)
	if c.config.Cluster == nil || pl.executed == d.Session.Will.ID {
		return
	}
	if t := c.testamentOf(d, pl.marked.IdleSince); t != nil && t.Delay <= within {
		pl.executed, t.Delay = t.ID, 0
		c.config.Cluster.Execute(*t)
	}
}
