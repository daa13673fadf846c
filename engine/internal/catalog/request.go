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

// AddUser makes a user, whose hash may be "". The first is an administrator.
func (c *Catalog) AddUser(u codec.User, hash string) error {
	c.changing.Lock()
	defer c.changing.Unlock()
	switch {
	case u.Name == codec.Anonymous:
		return codec.Errorf(codec.CodeConflict, "the name %q is kept for clients that give no user", u.Name)
	case c.users[u.Name] != nil:
		return codec.Errorf(codec.CodeConflict, "there is a user %q already", u.Name)
	case len(c.users) >= maxUsers:
		return codec.Errorf(codec.CodeOutOfRange, "a broker may have %d users", maxUsers)
	case len(c.users) > 0:
		return c.commitUser(&change{}, u, hash)
	}
	u.Admin = true
	return c.commitUser(&change{Heir: u.Name}, u, hash)
}

// SetUser replaces all of a user, but for its hash if that is "".
func (c *Catalog) SetUser(u codec.User, hash string) error {
	c.changing.Lock()
	defer c.changing.Unlock()
	a := c.Account(u.Name)
	if a == nil {
		return NotFound(u.Name)
	}
	switch g := a.Grant(); {
	case u.Revision != 0 && u.Revision != g.Revision:
		return codec.Errorf(codec.CodeConflict, "the user %q has been changed meanwhile; try again", u.Name)
	case a == c.anonymous && (u.Admin || u.Viewer || u.Certificate || hash != "" || len(u.Namespaces) > 0):
		return codec.Errorf(codec.CodeOutOfRange, "the user %q has only rules and limits, and is never an administrator or a viewer", u.Name)
	case g.Admin && !u.Admin && c.admins == 1:
		return lastAdmin(u.Name)
	default:
		return c.commitUser(&change{}, u, cmp.Or(hash, g.Hash))
	}
}

func (c *Catalog) commitUser(ch *change, u codec.User, hash string) error {
	if err := u.Check(); err != nil {
		return err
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
			return codec.Errorf(codec.CodeOutOfRange, "the user %q needs a password, unless it logs in by certificate", u.Name)
		}
		if len(u.Namespaces) == 0 {
			u.Namespaces = []codec.Namespace{{}}
		}
	}
	ch.Put = []record{{u, hash}}
	return c.commit(ch)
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
func (c *Catalog) RemoveUser(name string) error {
	c.changing.Lock()
	defer c.changing.Unlock()
	switch a := c.Account(name); {
	case a == nil:
		return NotFound(name)
	case a == c.anonymous:
		return codec.Errorf(codec.CodeConflict, "the user %q goes when the first other one is added", name)
	case a.Grant().Admin && c.admins == 1:
		return lastAdmin(name)
	}
	return c.commit(&change{Remove: name})
}

// SetNamespace replaces the limits of a namespace.
func (c *Catalog) SetNamespace(namespace codec.Namespace, limits codec.Limits) error {
	c.changing.Lock()
	defer c.changing.Unlock()
	c.mu.Lock()
	full := len(c.places) >= maxQuotas && c.places[namespace] == nil
	c.mu.Unlock()
	if full {
		return codec.Errorf(codec.CodeOutOfRange, "a broker may have %d namespaces", maxQuotas)
	}
	if err := cmp.Or(namespace.Check(), limits.Check()); err != nil {
		return err
	}
	return c.commit(&change{Namespaces: []quota{{namespace, limits}}})
}

// NotFound is the error for a name that has no account.
func NotFound(name string) error {
	return codec.Errorf(codec.CodeNotFound, "there is no user %.255q", name)
}

func lastAdmin(name string) error {
	return codec.Errorf(codec.CodeConflict, "%q is the last administrator; make another one first", name)
}
