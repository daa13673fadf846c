package store

import (
	"math"

	"github.com/gannetmq/gannet/codec"
	"github.com/gannetmq/gannet/engine/internal/disk"
	"github.com/gannetmq/gannet/queue"
)

// Restoration is a state that has been read from a checkpoint, and lacks its
// index. Each of its Files is given one by ParseIndex or Describe, before Finish.
type Restoration struct {
	Position
	state    *State
	live     []queue.Set // of each file
	retained queue.Set
}

// Restore reads what AppendCheckpoint wrote.
func Restore(checkpoint []byte) (*Restoration, error) {
	r, s := &reader{rest: checkpoint}, New()
	restoration := &Restoration{Position: Position{r.number(), disk.KeyID(r.number())}, state: s}
	s.Partition, s.FirstSlot, s.EndSlot = uint8(r.number()), uint16(r.atMost(Slots)), uint16(r.atMost(Slots))
	s.NextNumber, s.NextID = r.atMost(codec.MaxPersistentID), r.atMost(codec.MaxPersistentID)

	var users uint64
	r.each(func() {
		r.require(s.applyRules(r) == users)
		users++
	})
	spaces := []*Space{nil}
	r.each(func() { spaces = append(spaces, s.restoreSpace(r)) })
	r.each(func() { s.restoreSubject(r, spaces[r.atMost(uint64(len(spaces)-1))]) })
	r.each(func() {
		s.files = append(s.files, &File{Name: r.file(), Key: disk.KeyID(r.number()), Index: r.number(), recordBytes: r.int(), totalSize: r.int()})
		restoration.live = append(restoration.live, r.set())
	})
	r.each(func() { s.deadlines[r.number()] = r.int() })
	restoration.retained, s.unreached = r.set(), r.set()
	r.each(func() {
		s.Notices = append(s.Notices, Notice{Space: SpaceKey(r.text()), To: codec.Address(string(r.address())),
			Notice: codec.Notice{ID: r.number(), Subject: r.text(), Reason: codec.Reason(r.text())}, User: r.text()})
	})
	r.each(func() { s.senders.restore(r) })
	r.each(func() { s.links.restore(r) })
	r.each(func() {
		var hash keyHash
		copy(hash[:], r.blob())
		s.keys.ids[hash], s.keys.order = r.number(), append(s.keys.order, hash)
	})
	return restoration, r.done()
}

// each reads a count, and calls read that often.
func (r *reader) each(read func()) {
	for left := r.count(); left > 0 && !r.bad; left-- {
		read()
	}
}

func (r *reader) address() codec.Address {
	address := r.blob()
	r.require(len(address) > 0 && len(codec.NextAddress(address)) == len(address))
	return address
}

func (r *reader) subjectKey() []byte {
	key := r.blob()
	original := key[len(codec.NextAddress(key)):]
	r.require(len(original) < len(key) && len(codec.NextAddress(original)) == len(original))
	return key
}

func (s *State) restoreSpace(r *reader) *Space {
	space := s.openSpace(r.blob())
	r.each(func() {
		if config := r.durable(); r.require(space.Durables[config.Name] == nil) {
			d := s.newDurable(space, config, r.text())
			d.Mark, d.Lost = r.mark(), r.losses()
			s.restoreSession(r, d)
			r.each(func() { r.lane(&d.Ledger) })
		}
	})
	return space
}

// restoreSubject reads the subject that has the next number. Without a namespace, that number is free.
func (s *State) restoreSubject(r *reader, space *Space) {
	id := uint32(len(s.byID))
	if s.byID = append(s.byID, nil); space == nil {
		s.free = append(s.free, id)
	} else if key := r.subjectKey(); r.require(space.subjects[string(key)] == nil) {
		subject := s.place(space, key, id)
		r.each(func() { r.lane(subject.openLedger(false)) })
		r.each(func() { r.lane(subject.openLedger(true)) })
	}
}

func (r *reader) lane(l *Ledger) {
	priority := int(r.atMost(codec.MaxPriority))
	r.require(priority > 0)
	lane := l.openLane(priority)
	lane.Lease, lane.Owed = r.number(), r.set()
	r.each(func() {
		if lane.failures == nil {
			lane.failures = map[uint64]uint32{}
		}
		lane.failures[r.number()] = uint32(r.atMost(math.MaxUint32))
	})
}

func (t *senders) restore(r *reader) {
	var instance codec.Instance
	copy(instance[:], r.blob())
	from := &sender{floor: r.number()}
	r.each(func() {
		from.receipts = append(from.receipts, Receipt{r.number(), r.number(), uint32(r.number()), r.flag()})
	})
	r.require(!t.Contains(instance))
	t.Add(instance, from)
	t.receipts += len(from.receipts)
}
