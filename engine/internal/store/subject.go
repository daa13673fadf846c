package store

import (
	"bytes"
	"iter"
	"maps"
	"slices"

	"github.com/gannetmq/gannet/codec"
	"github.com/gannetmq/gannet/engine/internal/paging"
	"github.com/gannetmq/gannet/engine/internal/route"
)

// SpaceKey is the name of a namespace as records have it.
type SpaceKey []byte

// KeyOf returns the key of a namespace.
func KeyOf(name route.Name) SpaceKey {
	return SpaceKey(writer(nil).text(name.Group).text(name.Product))
}

// Name is the reverse of KeyOf.
func (k SpaceKey) Name() route.Name {
	r := reader{rest: k}
	return route.Name{Group: r.text(), Product: r.text()}
}

// Space is what a namespace has in the store. It exists while that is anything.
type Space struct {
	Key      SpaceKey
	Name     route.Name
	Durables map[string]*Durable
	// OwedBytes is the size of its messages that are owed.
	OwedBytes int64

	subjects map[string]*Subject // by key
	queues   queueIndex
	// These have the same by name: all subjects, those that have a ledger, and the Durables.
	subjectOrder, queueOrder paging.Index[*Subject]
	durableOrder             paging.Index[*Durable]
	// crossedQueues counts the subjects among those that have an Original.
	crossedQueues int
	values        values
	// shares counts the filters of sessions by their Share.
	shares map[string]int
}

// Subject exists while a stored message has it, or is to send a notice to it. Messages
// that have crossed a link have one for each original address, so that all who may read one
// message of a Subject may read the others.
type Subject struct {
	Space *Space
	// Address has room for no more than the original address, which follows it.
	Address codec.Address
	// Queue and Dead are nil until it has had such a message.
	Queue, Dead *Ledger

	// uses counts the rows that have it, and rows those whose subject it is.
	id, uses, rows uint32
	matched        matched
	// numbers covers those rows.
	numbers codec.Span
	// places is where it is in the lists of the queueIndex, by depth.
	places []uint32
}

// key returns the address, and after it the original one, if any.
func (s *Subject) key() []byte { return s.Address[:cap(s.Address)] }

// Original returns the original address of its messages, which is empty if they have none.
func (s *Subject) Original() codec.Address { return s.key()[len(s.Address):] }

// Compare orders the subjects of a namespace by name.
func (s *Subject) Compare(other *Subject) int {
	if order := bytes.Compare(s.Address.Subject(), other.Address.Subject()); order != 0 {
		return order
	}
	return bytes.Compare(s.key(), other.key())
}

// Local returns where its messages are as this broker's users see it. Those that wait for another broker are where they were published.
func (s *Subject) Local() (route.Name, codec.Address) {
	if name := s.Space.Name; route.IsLinkSpace(name) && len(s.Original()) > 0 {
		return route.Home(name), s.Original()
	}
	return s.Space.Name, s.Address
}

// subjects gives each subject a small number, which is what rows hold.
type subjects struct {
	spaces map[string]*Space
	byID   []*Subject // 0 is none
	free   []uint32
	key    []byte
	// linkSpaces has those among the spaces.
	linkSpaces map[*Space]struct{}
}

// Space returns a namespace, or nil if it has nothing stored.
func (t *subjects) Space(key SpaceKey) *Space { return t.spaces[string(key)] }

// Spaces yields the namespaces.
func (t *subjects) Spaces() iter.Seq[*Space] { return maps.Values(t.spaces) }

// SubjectsAfter yields in order those of a namespace that follow a name.
func (space *Space) SubjectsAfter(name string) iter.Seq[*Subject] {
	return space.subjectOrder.From(follows(name))
}

// QueuedAfter is the same for those that have, or have had, a queue or dead letters.
func (space *Space) QueuedAfter(name string) iter.Seq[*Subject] {
	return space.queueOrder.From(follows(name))
}

func follows(name string) func(*Subject) bool {
	return func(s *Subject) bool { return string(s.Address.Subject()) > name }
}

// Stored returns how many messages the subject has.
func (s *Subject) Stored() int { return int(s.rows) }

// Subjects returns how many subjects there are.
func (t *subjects) Subjects() int { return len(t.byID) - 1 - len(t.free) }

// Subject returns a row's subject.
func (t *subjects) Subject(row Row) *Subject { return t.byID[row.field(subjectField)] }

// openSpace makes a namespace if need be. The caller puts something into it.
func (t *subjects) openSpace(key SpaceKey) *Space {
	space := t.Space(key)
	if space == nil {
		space = &Space{
			Key: bytes.Clone(key), Name: key.Name(),
			Durables: map[string]*Durable{}, subjects: map[string]*Subject{}, queues: queueIndex{}, shares: map[string]int{},
		}
		if t.spaces[string(key)] = space; route.IsLinkSpace(space.Name) {
			t.linkSpaces[space] = struct{}{}
		}
	}
	return space
}

func (t *subjects) closeIfEmpty(space *Space) {
	if len(space.subjects)+len(space.Durables) == 0 {
		delete(t.spaces, string(space.Key))
		delete(t.linkSpaces, space)
	}
}

// intern makes a subject if need be. The caller uses it.
func (t *subjects) intern(space *Space, address, original codec.Address) *Subject {
	t.key = append(append(t.key[:0], address...), original...)
	subject := space.subjects[string(t.key)]
	if subject != nil {
		return subject
	}
	id := uint32(len(t.byID))
	if n := len(t.free); n > 0 {
		id, t.free = t.free[n-1], t.free[:n-1]
	} else {
		t.byID = append(t.byID, nil)
	}
	return t.place(space, t.key, id)
}

func (t *subjects) place(space *Space, key []byte, id uint32) *Subject {
	subject := &Subject{Space: space, Address: codec.NextAddress(slices.Clip(bytes.Clone(key))), id: id}
	t.byID[id], space.subjects[string(key)] = subject, subject
	space.subjectOrder.Add(subject)
	return subject
}

// dropIfUnused forgets a subject that no row has.
func (t *subjects) dropIfUnused(subject *Subject, fx *Effects) {
	if subject.uses > 0 {
		return
	}
	for _, ledger := range [...]*Ledger{subject.Queue, subject.Dead} {
		if ledger != nil {
			fx.Gone = append(fx.Gone, ledger.Lanes...)
		}
	}
	delete(subject.Space.subjects, string(subject.key()))
	if subject.Space.subjectOrder.Remove(subject); subject.places != nil {
		subject.Space.queueOrder.Remove(subject)
		subject.Space.queues.remove(subject)
		subject.Space.crossedQueues -= min(len(subject.Original()), 1)
	}
	t.byID[subject.id], t.free = nil, append(t.free, subject.id)
	t.closeIfEmpty(subject.Space)
}

// Ledger returns the subject's queue or its dead letters, or nil.
func (s *Subject) Ledger(dead bool) *Ledger {
	if dead {
		return s.Dead
	}
	return s.Queue
}

func (s *Subject) openLedger(dead bool) *Ledger {
	ledger := s.Ledger(dead)
	if ledger != nil {
		return ledger
	}
	ledger = &Ledger{Space: s.Space, Subject: s, Dead: dead}
	if dead {
		s.Dead = ledger
	} else {
		s.Queue = ledger
	}
	if s.places == nil {
		s.Space.queues.add(s)
		s.Space.queueOrder.Add(s)
		s.Space.crossedQueues += min(len(s.Original()), 1)
	}
	return ledger
}
