package catalog

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"

	"github.com/gannetmq/gannet/codec"
)

// change is one entry of the log. Applying it needs no clock and no randomness.
type change struct {
	Revision uint64 `json:"revision"`
	// Whole says that it replaces all of the state.
	Whole      bool              `json:"whole,omitempty"`
	Heir       string            `json:"heir,omitempty"`
	Put        []record          `json:"put,omitempty"`
	Remove     string            `json:"remove,omitempty"`
	Removals   map[string]uint64 `json:"removals,omitempty"`
	Namespaces []quota           `json:"namespaces,omitempty"`

	Topics      []Topic `json:"topics,omitempty"`
	DeleteTopic *Key    `json:"delete_topic,omitempty"`
	Links       []Link  `json:"links,omitempty"`
	RemoveLink  *Key    `json:"remove_link,omitempty"`

	// Roster replaces all that a cluster keeps of itself.
	Roster json.RawMessage `json:"roster,omitempty"`
}

// record is a user as it is stored.
type record struct {
	codec.User
	// Hash is that of its password, or "" if it has none.
	Hash string `json:"hash,omitempty"`
}

type quota struct {
	codec.Namespace
	Limits codec.Limits `json:"limits"`
}

func (ch *change) check() (err error) {
	for i := range ch.Put {
		err = cmp.Or(err, ch.Put[i].Check())
	}
	for i := range ch.Topics {
		err = cmp.Or(err, ch.Topics[i].Check())
	}
	for i := range ch.Links {
		err = cmp.Or(err, ch.Links[i].Check())
	}
	return err
}

// apply fails only for a change that no request leads to.
func (c *Catalog) apply(ch *change) error {
	if err := ch.check(); err != nil {
		return err
	}
	added, changed := false, c.countRemovals(ch)
	for i := range ch.Put {
		if r, a := &ch.Put[i], c.known(ch.Put[i].Name); a == nil || a.Grant().Revision != r.Revision {
			added, changed = added || a == nil, changed || a != nil
			c.put(r)
		}
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.revision, c.heir = ch.Revision, cmp.Or(ch.Heir, c.heir)
	for _, name := range gone(c.users, ch, &ch.Remove, ch.Put, func(r *record) string { return r.Name }) {
		c.remove(c.users[name])
		changed = true
	}
	if len(c.users) > 0 && !c.anonymous.Grant().Revoked {
		c.anonymous.revoke()
		changed = true
	}
	c.news.UsersAdded, c.news.UsersChanged = c.news.UsersAdded || added, c.news.UsersChanged || changed
	for _, namespace := range gone(c.places, ch, nil, ch.Namespaces, func(q *quota) codec.Namespace { return q.Namespace }) {
		c.limit(namespace, unlimited)
	}
	for _, q := range ch.Namespaces {
		c.limit(q.Namespace, q.Limits)
	}
	if c.declared.apply(ch, &c.news); ch.Roster != nil {
		c.roster = ch.Roster
	}
	return nil
}

// countRemovals reports whether that has ended an account. A whole change may have a later user of its name.
func (c *Catalog) countRemovals(ch *change) (ended bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.users[ch.Remove] != nil {
		c.removals[ch.Remove]++
	}
	for name, count := range ch.Removals {
		if a := c.users[name]; a != nil && count != c.removals[name] {
			c.remove(a)
			ended = true
		}
		c.removals[name] = count
	}
	return ended
}

// remove is for one who holds mu.
func (c *Catalog) remove(a *Account) {
	c.countAdmin(a, -1)
	a.revoke()
	delete(c.users, a.Name)
}

// gone returns the keys that a change takes out of all: the one that it names, or if it is whole, those that it does not keep.
func gone[K comparable, V, T any](all map[K]*V, ch *change, named *K, kept []T, key func(*T) K) []K {
	if ch.Whole {
		rest := maps.Clone(all)
		for i := range kept {
			delete(rest, key(&kept[i]))
		}
		return slices.Collect(maps.Keys(rest))
	}
	if named != nil && all[*named] != nil {
		return []K{*named}
	}
	return nil
}

// known is Account for one who holds changing. It returns the anonymous user's even when that is revoked.
func (c *Catalog) known(name string) *Account {
	if name == codec.Anonymous {
		return c.anonymous
	}
	return c.users[name]
}

func (c *Catalog) limit(namespace codec.Namespace, limits codec.Limits) {
	c.place(namespace).limits.Store(&limits)
	c.dropIfUnused(namespace)
}

// put compiles the rules outside the lock, for which logins wait.
func (c *Catalog) put(r *record) {
	if r.Name == codec.Anonymous {
		c.anonymous.set(r)
		return
	}
	a := cmp.Or(c.users[r.Name], &Account{Name: r.Name, stored: storedName(r.Name, c.removals[r.Name])})
	c.countAdmin(a, -1)
	a.set(r)
	c.countAdmin(a, 1)
	c.mu.Lock()
	defer c.mu.Unlock()
	c.users[r.Name] = a
}

func (c *Catalog) countAdmin(a *Account, n int) {
	if g := a.Grant(); g != nil && g.Admin {
		c.admins += n
	}
}

// whole returns the state as one change.
func (c *Catalog) whole() *change {
	ch := &change{Revision: c.revision, Whole: true, Heir: c.heir, Removals: c.removals, Roster: c.roster, Put: []record{*c.anonymous.Grant().record}}
	for _, a := range c.users {
		ch.Put = append(ch.Put, *a.Grant().record)
	}
	for _, info := range c.Namespaces() {
		if info.Limits != (codec.Limits{}) {
			ch.Namespaces = append(ch.Namespaces, quota{info.Namespace, info.Limits})
		}
	}
	for _, t := range c.topics {
		ch.Topics = append(ch.Topics, *t)
	}
	for _, l := range c.links {
		ch.Links = append(ch.Links, *l)
	}
	return ch
}

// Make makes the change that a request leads to. It is for a catalog that is in no cluster.
func (c *Catalog) Make(r Request) error {
	c.changing.Lock()
	defer c.changing.Unlock()
	ch, err := c.plan(r)
	if err != nil {
		return err
	}
	return c.commit(ch)
}

// plan returns the next change. The caller holds changing.
func (c *Catalog) plan(r Request) (*change, error) {
	ch, err := r(c)
	if err != nil {
		return nil, err
	}
	ch.Revision = c.revision + 1
	for i := range ch.Put {
		ch.Put[i].Revision = ch.Revision
	}
	return ch, nil
}

// commit makes a change last, and applies it. The caller holds changing.
func (c *Catalog) commit(ch *change) error {
	if c.journal == nil {
		return c.apply(ch)
	}
	if err := c.journal.append(ch); err != nil {
		return err
	}
	defer c.journal.compactIfDue(c.whole)
	return c.apply(ch)
}
