package catalog

import (
	"slices"
	"strings"

	"github.com/gannetmq/gannet/codec"
)

// The most topics and links.
const (
	maxTopics      = 1_000_000
	maxLinks       = 100_000
	maxRemoteLinks = 10_000
)

// Key is what a topic or a link is known by.
type Key struct {
	Namespace codec.Namespace `json:"namespace"`
	Name      string          `json:"name"`
}

// Topic is a topic as it is stored.
type Topic struct {
	Namespace codec.Namespace `json:"namespace"`
	codec.Topic
}

// Key returns what the topic is known by.
func (t *Topic) Key() Key { return Key{t.Namespace, t.Name} }

// Link is a link as it is stored, with its secrets.
type Link struct {
	Key
	// ID is random, and lasts through changes. The other broker knows the link by it and by
	// Renewal, which is set if a copy of the data directory has used the ID too.
	ID      string `json:"id"`
	Renewal string `json:"renewal,omitempty"`
	// Owner is a StoredName.
	Owner string `json:"owner"`
	codec.Link
}

// declared is the topics and links. What it holds is never changed, only replaced.
type declared struct {
	topics map[Key]*Topic
	links  map[Key]*Link
	// remoteLinks counts those to other brokers, and ownedLinks all by their Owner.
	remoteLinks int
	ownedLinks  map[string]int
}

func (d *declared) apply(ch *change) {
	if ch.DeleteTopic != nil {
		delete(d.topics, *ch.DeleteTopic)
	}
	if ch.RemoveLink != nil {
		d.countLink(d.links[*ch.RemoveLink], -1)
		delete(d.links, *ch.RemoveLink)
	}
	for _, t := range ch.Topics {
		d.topics[t.Key()] = &t
	}
	for _, l := range ch.Links {
		d.countLink(d.links[l.Key], -1)
		d.countLink(&l, 1)
		d.links[l.Key] = &l
	}
}

func (d *declared) countLink(l *Link, n int) {
	if l == nil {
		return
	}
	if d.ownedLinks[l.Owner] += n; l.Remote != "" {
		d.remoteLinks += n
	}
}

// Topic returns a topic, or the error that there is none.
func (c *Catalog) Topic(key Key) (*Topic, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if t := c.topics[key]; t != nil {
		return t, nil
	}
	return nil, codec.Errorf(codec.CodeNotFound, "there is no topic %.255q", key.Name)
}

// Topics returns, by name, those whose keys are wanted.
func (c *Catalog) Topics(wanted func(Key) bool) []*Topic {
	return sorted(c, c.topics, wanted, func(t *Topic) string { return t.Name })
}

// Links returns, by name, those whose keys are wanted.
func (c *Catalog) Links(wanted func(Key) bool) []*Link {
	return sorted(c, c.links, wanted, func(l *Link) string { return l.Name })
}

// AnyKey wants all.
func AnyKey(Key) bool { return true }

func sorted[T any](c *Catalog, all map[Key]*T, wanted func(Key) bool, name func(*T) string) (found []*T) {
	c.mu.Lock()
	for key, value := range all {
		if wanted(key) {
			found = append(found, value)
		}
	}
	c.mu.Unlock()
	slices.SortFunc(found, func(a, b *T) int { return strings.Compare(name(a), name(b)) })
	return found
}

// PutTopic makes or replaces a checked topic.
func (c *Catalog) PutTopic(t *Topic) error {
	c.changing.Lock()
	defer c.changing.Unlock()
	if c.topics[t.Key()] == nil && len(c.topics) >= maxTopics {
		return codec.Errorf(codec.CodeOutOfRange, "a broker may have %d topics", maxTopics)
	}
	return c.commit(&change{Topics: []Topic{*t}})
}

// PutLink makes or replaces a checked link, whose owner has a session.
func (c *Catalog) PutLink(l *Link, owner Session) error {
	c.changing.Lock()
	defer c.changing.Unlock()
	switch {
	case c.links[l.Key] != nil:
	case len(c.links) >= maxLinks || l.Remote != "" && c.remoteLinks >= maxRemoteLinks:
		return codec.Errorf(codec.CodeOutOfRange, "a broker may have %d links, of which %d lead to others", maxLinks, maxRemoteLinks)
	default:
		if err := owner.CheckSubscriptions("links", int64(c.ownedLinks[l.Owner]+1), 0); err != nil {
			return err
		}
	}
	return c.commit(&change{Links: []Link{*l}})
}

// DeleteTopic deletes a topic.
func (c *Catalog) DeleteTopic(key Key) error {
	c.changing.Lock()
	defer c.changing.Unlock()
	return c.commit(&change{DeleteTopic: &key})
}

// RemoveLink removes a link.
func (c *Catalog) RemoveLink(key Key) error {
	c.changing.Lock()
	defer c.changing.Unlock()
	return c.commit(&change{RemoveLink: &key})
}
