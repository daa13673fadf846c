package catalog

import (
	"cmp"
	"strconv"
	"strings"

	"github.com/gannetmq/gannet/codec"
)

// The store and the links know a user by a stored name, which no later user gets. One
// entry of the log thus parts a removed user from all that it has left, wherever that is.

// storedName is that of the user who has a name after so many removals of it.
func storedName(name string, removals uint64) string {
	if removals == 0 {
		return name
	}
	return name + "\x00" + strconv.FormatUint(removals, 10)
}

func splitStoredName(stored string) (name string, removals uint64) {
	name, count, found := strings.Cut(stored, "\x00")
	if found {
		removals, _ = strconv.ParseUint(count, 10, 64) // LinkUser has none
	}
	return name, removals
}

// nameOf returns the name of the user who has, or had, a stored name.
func nameOf(stored string) string {
	name, _ := splitStoredName(stored)
	return cmp.Or(name, codec.Anonymous)
}

// inherited returns the stored name of the one who has taken over from another, or else that itself.
func (c *Catalog) inherited(stored string) string {
	if stored != "" {
		return stored
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.heir
}

// accountOf returns the one that has a stored name, or nil.
func (c *Catalog) accountOf(stored string) *Account {
	if a := c.Account(nameOf(stored)); a != nil && a.stored == stored {
		return a
	}
	return nil
}

// Owner returns the account that owns what was made under a stored name, or nil.
func (c *Catalog) Owner(stored string) *Account { return c.accountOf(c.inherited(stored)) }

// Owns reports whether an account, which may have been removed, owns that.
func (c *Catalog) Owns(a *Account, stored string) bool { return c.inherited(stored) == a.stored }

// OwnerName returns what to call that owner.
func (c *Catalog) OwnerName(stored string) string {
	name := nameOf(c.inherited(stored))
	if c.IsRemoved(stored) {
		return name + " (removed)"
	}
	return name
}

// IsRemoved reports whether that owner is known to have been removed. A catalog
// that is behind, or has been begun anew, may lack the owner without that.
func (c *Catalog) IsRemoved(stored string) bool {
	name, before := splitStoredName(c.inherited(stored))
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.removals[name] > before
}
