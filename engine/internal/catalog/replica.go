package catalog

import (
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
)

// In a cluster, any node checks a request against its own catalog, and proposes the change as an entry
// of the cluster's log. That names the revision which it makes, so it takes effect only if no other has come
// first. An entry can thus be proposed or applied any number of times.

// Prepare returns the entry that a request leads to, and the revision that this would make.
func (c *Catalog) Prepare(r Request) (entry []byte, revision uint64, err error) {
	c.changing.Lock()
	defer c.changing.Unlock()
	ch, err := c.plan(r)
	if err != nil {
		return nil, 0, err
	}
	entry, err = json.Marshal(ch)
	return entry, ch.Revision, err
}

// Whole returns an entry that brings any older catalog to the state of this one.
func (c *Catalog) Whole() []byte {
	c.changing.Lock()
	defer c.changing.Unlock()
	entry, _ := json.Marshal(c.whole()) // which has nothing that JSON lacks
	return entry
}

// CopyTo gives a data directory the catalog as it is now.
func (c *Catalog) CopyTo(dataDir string) error {
	stored, err := Open(dataDir, slog.New(slog.DiscardHandler))
	if err != nil {
		return err
	}
	_, err = stored.Apply(c.Whole())
	return errors.Join(err, stored.Close())
}

// Apply makes the change of an entry last, unless that is stale, and reports which.
func (c *Catalog) Apply(entry []byte) (applied bool, err error) {
	ch := new(change)
	if err = json.Unmarshal(entry, ch); err == nil {
		err = ch.check() // or the journal would be left with what cannot be read back
	}
	if err != nil {
		return false, fmt.Errorf("an entry is no change of the catalog: %w", err)
	}
	c.changing.Lock()
	defer c.changing.Unlock()
	if ch.Revision <= c.revision || ch.Revision > c.revision+1 && !ch.Whole {
		return false, nil
	}
	return true, c.commit(ch)
}

// Roster returns what a cluster keeps of itself, or nil, and the revision of all the catalog.
func (c *Catalog) Roster() (roster json.RawMessage, revision uint64) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.roster, c.revision
}

// SetRoster replaces that by what edit makes of it.
func SetRoster(edit func(old json.RawMessage) (json.RawMessage, error)) Request {
	return func(c *Catalog) (*change, error) {
		roster, err := edit(c.roster)
		return &change{Roster: roster}, err
	}
}
