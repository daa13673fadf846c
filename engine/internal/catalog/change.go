package catalog

import (
	"cmp"

	"github.com/gannetmq/gannet/codec"
)

// change is one entry of the log. Applying it needs no clock and no randomness.
type change struct {
	Revision uint64 `json:"revision"`
	// Whole says that it makes all of the state out of none.
	Whole      bool     `json:"whole,omitempty"`
	Heir       string   `json:"heir,omitempty"`
	Put        []record `json:"put,omitempty"`
	Remove     string   `json:"remove,omitempty"`
	Namespaces []quota  `json:"namespaces,omitempty"`

	Topics      []Topic `json:"topics,omitempty"`
	DeleteTopic *Key    `json:"delete_topic,omitempty"`
	Links       []Link  `json:"links,omitempty"`
	RemoveLink  *Key    `json:"remove_link,omitempty"`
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
	for i := range ch.Put {
		c.put(&ch.Put[i])
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.revision, c.heir = ch.Revision, cmp.Or(ch.Heir, c.heir)
	if a := c.users[ch.Remove]; a != nil {
		c.countAdmin(a, -1)
		a.revoke()
		delete(c.users, a.Name)
	}
	for _, q := range ch.Namespaces {
		c.place(q.Namespace).limits.Store(&q.Limits)
		c.dropIfUnused(q.Namespace)
	}
	if c.declared.apply(ch); len(c.users) > 0 {
		c.anonymous.revoke()
	}
	return nil
}

// put compiles the rules outside the lock, for which logins wait.
func (c *Catalog) put(r *record) {
	if r.Name == codec.Anonymous {
		c.anonymous.set(r)
		return
	}
	a := cmp.Or(c.users[r.Name], &Account{Name: r.Name})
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
	ch := &change{Revision: c.revision, Whole: true, Heir: c.heir, Put: []record{*c.anonymous.Grant().record}}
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

// commit makes a change last, and applies it. The caller holds changing.
func (c *Catalog) commit(ch *change) error {
	ch.Revision = c.revision + 1
	for i := range ch.Put {
		ch.Put[i].Revision = ch.Revision
	}
	if c.journal == nil {
		return c.apply(ch)
	}
	if err := c.journal.append(ch); err != nil {
		return err
	}
	defer c.journal.compactIfDue(c.whole)
	return c.apply(ch)
}
