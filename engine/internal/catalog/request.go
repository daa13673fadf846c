package catalog

import (
	"cmp"
	"slices"

	"github.com/gannetmq/gannet/codec"
)

// The most users, and namespaces with limits.
const (
	maxUsers  = 1_000_000
	maxQuotas = 1_000_000
)

// Request checks what is asked for against a catalog, which stands still meanwhile, and returns
// the change that this takes. In a cluster it runs again if another change has come first.
type Request func(*Catalog) (*change, error)

// If returns a request that must pass a check of the caller's too.
func (r Request) If(check func() error) Request {
	return func(c *Catalog) (*change, error) {
		if err := check(); err != nil {
			return nil, err
		}
		return r(c)
	}
}

// always returns a request for a change that needs no check.
func always(ch change) Request { return func(*Catalog) (*change, error) { return new(ch), nil } }

// AddUser makes a user, whose hash may be "". The first is an administrator.
func AddUser(u codec.User, hash string) Request {
	return func(c *Catalog) (*change, error) {
		switch {
		case u.Name == codec.Anonymous:
			return nil, codec.Errorf(codec.CodeConflict, "the name %q is kept for clients that give no user", u.Name)
		case c.users[u.Name] != nil:
			return nil, codec.Errorf(codec.CodeConflict, "there is a user %q already", u.Name)
		case len(c.users) >= maxUsers:
			return nil, codec.Errorf(codec.CodeOutOfRange, "a broker may have %d users", maxUsers)
		case len(c.users) > 0:
			return withUser(&change{}, u, hash)
		}
		first := u
		first.Admin = true
		return withUser(&change{Heir: u.Name}, first, hash)
	}
}

// SetUser replaces all of a user, but for its hash if that is "".
func SetUser(u codec.User, hash string) Request {
	return func(c *Catalog) (*change, error) {
		a := c.Account(u.Name)
		if a == nil {
			return nil, NotFound(u.Name)
		}
		switch g := a.Grant(); {
		case u.Revision != 0 && u.Revision != g.Revision:
			return nil, codec.Errorf(codec.CodeConflict, "the user %q has been changed meanwhile; try again", u.Name)
		case a == c.anonymous && (u.Admin || u.Viewer || u.Certificate || hash != "" || len(u.Namespaces) > 0):
			return nil, codec.Errorf(codec.CodeOutOfRange, "the user %q has only rules and limits, and is never an administrator or a viewer", u.Name)
		case g.Admin && !u.Admin && c.admins == 1:
			return nil, lastAdmin(u.Name)
		default:
			return withUser(&change{}, u, cmp.Or(hash, g.Hash))
		}
	}
}

func withUser(ch *change, u codec.User, hash string) (*change, error) {
	if err := u.Check(); err != nil {
		return nil, err
	}
	u = cloned(u)
	for _, list := range ruleLists(&u) {
		for i, rule := range *list {
			(*list)[i], _ = codec.ParseRule(rule)
		}
		*list = distinct(*list)
	}
	if u.Namespaces = distinct(u.Namespaces); u.Name != codec.Anonymous {
		if hash == "" && !u.Certificate {
			return nil, codec.Errorf(codec.CodeOutOfRange, "the user %q needs a password, unless it logs in by certificate", u.Name)
		}
		if len(u.Namespaces) == 0 {
			u.Namespaces = []codec.Namespace{{}}
		}
	}
	ch.Put = []record{{u, hash}}
	return ch, nil
}

func distinct[T comparable](list []T) []T {
	seen := map[T]bool{}
	return slices.DeleteFunc(list, func(value T) bool {
		again := seen[value]
		seen[value] = true
		return again
	})
}

// RemoveUser removes a user, unless it is the last administrator.
func RemoveUser(name string) Request {
	return func(c *Catalog) (*change, error) {
		switch a := c.Account(name); {
		case a == nil:
			return nil, NotFound(name)
		case a == c.anonymous:
			return nil, codec.Errorf(codec.CodeConflict, "the user %q goes when the first other one is added", name)
		case a.Grant().Admin && c.admins == 1:
			return nil, lastAdmin(name)
		}
		return &change{Remove: name}, nil
	}
}

// SetNamespace replaces the limits of a namespace.
func SetNamespace(namespace codec.Namespace, limits codec.Limits) Request {
	return func(c *Catalog) (*change, error) {
		c.mu.Lock()
		defer c.mu.Unlock()
		if len(c.places) >= maxQuotas && c.places[namespace] == nil {
			return nil, codec.Errorf(codec.CodeOutOfRange, "a broker may have %d namespaces", maxQuotas)
		}
		return &change{Namespaces: []quota{{namespace, limits}}}, cmp.Or(namespace.Check(), limits.Check())
	}
}

// NotFound is the error for a name that has no account.
func NotFound(name string) error {
	return codec.Errorf(codec.CodeNotFound, "there is no user %.255q", name)
}

func lastAdmin(name string) error {
	return codec.Errorf(codec.CodeConflict, "%q is the last administrator; make another one first", name)
}
