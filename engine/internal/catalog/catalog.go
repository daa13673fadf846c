// Package catalog holds a broker's users, namespaces, topics and links, and counts what they use.
// It is a state machine over a log of its own.
//
//	request.go   what an administrator may ask for
//	declared.go  the same for topics and links
//	change.go    the records that this leads to, and what each does
//	replica.go   the same, when a cluster puts them in order
//	journal.go   the log, which check.go can verify
//	account.go   what the rest of the broker sees of a user
//	owner.go     whose something is, and stays when a name is used again
//	session.go   logins, and their limits
package catalog

import (
	"encoding/json"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"weak"

	"github.com/gannetmq/gannet/codec"
)

// Catalog is safe for concurrent use. Only a change waits for the disk.
type Catalog struct {
	// changing is held from checking a request until it has been applied.
	changing sync.Mutex
	journal  *journal // nil if all is in memory

	// held is apart from the catalog, which its cleanups would otherwise keep alive.
	held *heldPlaces

	// mu guards the rest. It is written only under changing, but for the places.
	mu        sync.Mutex
	users     map[string]*Account
	anonymous *Account
	admins    int
	// heir is the first user, who owns what the anonymous one has made.
	heir string
	// removals counts how often a user of each name has been removed.
	removals map[string]uint64
	revision uint64
	places   map[codec.Namespace]*place
	roster   json.RawMessage
	news     News
	declared
}

// InMemory returns an empty catalog that has no log.
func InMemory() *Catalog {
	c := &Catalog{users: map[string]*Account{}, anonymous: &Account{Name: codec.Anonymous}, places: map[codec.Namespace]*place{}}
	c.removals = map[string]uint64{}
	c.held = &heldPlaces{all: map[codec.Namespace]weak.Pointer[place]{}}
	c.declared = declared{topics: map[Key]*Topic{}, links: map[Key]*Link{}, ownedLinks: map[string]int{}}
	c.anonymous.set(&record{User: codec.User{Name: codec.Anonymous, Read: codec.AllowAll(), Write: codec.AllowAll()}})
	return c
}

// Open opens the catalog of a data directory, and locks it. Without a directory it is in memory.
func Open(dataDir string, logger *slog.Logger) (c *Catalog, err error) {
	if c = InMemory(); dataDir != "" {
		c.journal, err = openJournal(dataDir, logger, c.apply)
		c.news = News{}
	}
	return c, err
}

// Close unlocks the catalog. Changes fail from then on.
func (c *Catalog) Close() error {
	c.changing.Lock()
	defer c.changing.Unlock()
	if c.journal == nil {
		return nil
	}
	return c.journal.log.Close()
}

// News is what changes have touched. A key may be there more than once.
type News struct {
	// UsersChanged says that a user who may be connected has been changed or removed.
	UsersAdded, UsersChanged bool
	Topics, Links            []Key
}

// TakeNews returns what has been touched since the last call.
func (c *Catalog) TakeNews() (news News) {
	c.mu.Lock()
	defer c.mu.Unlock()
	news, c.news = c.news, News{}
	return news
}

// HasUsers reports whether there is any user but the anonymous one.
func (c *Catalog) HasUsers() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return len(c.users) > 0
}

// Account returns a user's account, or nil. The anonymous user has one while there is no other.
func (c *Catalog) Account(name string) *Account {
	c.mu.Lock()
	defer c.mu.Unlock()
	if name == codec.Anonymous && len(c.users) == 0 {
		return c.anonymous
	}
	return c.users[name]
}

// Names returns, in no order, those for which Account returns an account.
func (c *Catalog) Names() []string {
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(c.users) == 0 {
		return []string{codec.Anonymous}
	}
	return slices.Collect(maps.Keys(c.users))
}

// Namespaces describes those that have limits or connections, in no order and without their stored bytes.
func (c *Catalog) Namespaces() (all []codec.NamespaceInfo) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for namespace, p := range c.places {
		all = append(all, codec.NamespaceInfo{Namespace: namespace, Limits: *p.limits.Load(), Usage: p.usage()})
	}
	return all
}
