package catalog

import (
	"slices"
	"sync/atomic"

	"github.com/gannetmq/gannet/codec"
)

// Account is a user, from its making to its removal. Any goroutine may use it.
type Account struct {
	Name   string
	stored string
	grant  atomic.Pointer[Grant]
	tally
}

// Grant is all that a user may do at one time. A change makes a new one.
type Grant struct {
	*record
	// Reads and Writes stay the very same as long as their rules do.
	Reads, Writes *codec.Filter
	// Stamp is not 0, and tells this grant from all others.
	Stamp uint32
	// Revoked says that the user can no longer log in.
	Revoked bool
}

var stamps atomic.Uint32

// Grant returns what the user may do now.
func (a *Account) Grant() *Grant { return a.grant.Load() }

// StoredName returns the name under which the store has what the user makes. The anonymous one's is "".
func (a *Account) StoredName() string { return a.stored }

// Info describes the account, without its stored bytes.
func (a *Account) Info() codec.UserInfo {
	g := a.Grant()
	return codec.UserInfo{User: cloned(g.User), HasPassword: g.Hash != "", Usage: a.usage()}
}

// set gives the account the grant of a checked record.
func (a *Account) set(r *record) {
	var old Grant
	if g := a.Grant(); g != nil {
		old = *g
	}
	a.grant.Store(&Grant{record: r, Reads: filterOf(r.Read, old.Reads), Writes: filterOf(r.Write, old.Writes), Stamp: stamps.Add(1)})
}

func (a *Account) revoke() {
	g := *a.Grant()
	g.Revoked = true
	a.grant.Store(&g)
}

func filterOf(rules codec.Rules, old *codec.Filter) *codec.Filter {
	if old != nil && old.Rules().Equal(rules) {
		return old
	}
	filter, _ := rules.Compile() // they are checked
	return filter
}

// Admits reports whether the user may log in to a namespace.
func (g *Grant) Admits(namespace codec.Namespace) bool {
	return g.Admin || g.Viewer || g.Name == codec.Anonymous || slices.Contains(g.Namespaces, namespace)
}

// cloned returns a user that shares no list with u, and has none that is nil.
func cloned(u codec.User) codec.User {
	u.Namespaces = append([]codec.Namespace{}, u.Namespaces...)
	for _, list := range ruleLists(&u) {
		*list = append([]string{}, *list...)
	}
	return u
}

func ruleLists(u *codec.User) [4]*[]string {
	return [...]*[]string{&u.Read.Allow, &u.Read.Deny, &u.Write.Allow, &u.Write.Deny}
}
