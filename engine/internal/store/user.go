package store

import (
	"iter"
	"slices"

	"github.com/gannetmq/gannet/codec"
)

// User is what a user has in the store. The anonymous one's name is "".
type User struct {
	Name string
	// OwedBytes is the size of the messages that it has published and that are still owed.
	OwedBytes int64
	// SessionBytes is its part of the State's.
	SessionBytes int64
	Durables     int
	// Reads is a copy of its rules, so that its durables are not owed what it could never be sent.
	Reads *codec.Filter
}

// users gives each user a small number, which is what rows hold. Only an
// administrator makes names, so they are few, and none is ever forgotten.
type users struct {
	list []User
	ids  map[string]uint64
}

func newUsers() users {
	return users{list: []User{{Reads: codec.AllFilter}}, ids: map[string]uint64{"": 0}}
}

// User returns what a user has, which may be nothing.
func (s *State) User(name []byte) User {
	if id, known := s.users.ids[string(name)]; known {
		return s.users.list[id]
	}
	return User{Name: string(name), Reads: codec.AllFilter}
}

// Users yields those that the store has met.
func (s *State) Users() iter.Seq[User] { return slices.Values(s.users.list) }

// applyRules reads a user and its rules, and returns its number.
func (s *State) applyRules(r *reader) uint64 {
	name := r.blob()
	reads, err := codec.Rules{Allow: r.texts(), Deny: r.texts()}.Compile()
	if !r.require(err == nil) {
		return 0
	}
	id := s.users.intern(name)
	s.users.list[id].Reads = reads
	s.filterVersion++
	return id
}

func (s *State) mayRead(d *Durable, subject *Subject) bool {
	return s.users.list[d.user].Reads.AllowsMessage(subject.Address, subject.Original())
}

func (t *users) intern(name []byte) uint64 {
	id, known := t.ids[string(name)]
	if !known {
		id, t.list = uint64(len(t.list)), append(t.list, User{Name: string(name), Reads: codec.AllFilter})
		t.ids[t.list[id].Name] = id
	}
	return id
}

// claim changes how many ledgers are owed a row.
func (s *State) claim(row Row, change int) {
	before := row.claims()
	after := before + uint32(change)
	if row.setClaims(after); (before > 1) == (after > 1) {
		return
	}
	size := int64(row.Size())
	if after == 1 {
		if size = -size; row.lasts() {
			row.page.due = min(row.page.due, s.Deadline(row))
		}
	}
	row.File().owedSize += size
	s.Subject(row).Space.OwedBytes += size
	s.users.list[row.field(userField)].OwedBytes += size
}
