package store

// User is what a user has in the store. The anonymous one's name is "".
type User struct {
	Name string
	// OwedBytes is the size of the messages that it has published and that are still owed.
	OwedBytes int64
	Durables  int
}

// users gives each user a small number, which is what rows hold. Only an
// administrator makes names, so they are few, and none is ever forgotten.
type users struct {
	list []User
	ids  map[string]uint64
}

func newUsers() users { return users{list: []User{{}}, ids: map[string]uint64{"": 0}} }

// User returns what a user has, which may be nothing.
func (s *State) User(name []byte) User {
	if id, known := s.users.ids[string(name)]; known {
		return s.users.list[id]
	}
	return User{}
}

func (t *users) intern(name []byte) uint64 {
	id, known := t.ids[string(name)]
	if !known {
		id, t.list = uint64(len(t.list)), append(t.list, User{Name: string(name)})
		t.ids[t.list[id].Name] = id
	}
	return id
}

func (t *users) countDurable(d *Durable, n int) {
	id := t.intern([]byte(d.Owner))
	t.list[id].Durables += n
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
		size = -size
	}
	row.File().owedSize += size
	s.Subject(row).Space.OwedBytes += size
	s.users.list[row.field(userField)].OwedBytes += size
}
