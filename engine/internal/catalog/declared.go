package catalog

import (
	"maps"
	"slices"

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

func (d *declared) apply(ch *change, news *News) {
	for _, key := range gone(d.topics, ch, ch.DeleteTopic, ch.Topics, (*Topic).Key) {
		delete(d.topics, key)
		news.Topics = append(news.Topics, key)
	}
	for _, key := range gone(d.links, ch, ch.RemoveLink, ch.Links, func(l *Link) Key { return l.Key }) {
		d.countLink(d.links[key], -1)
		delete(d.links, key)
		news.Links = append(news.Links, key)
	}
	for _, t := range ch.Topics {
		d.topics[t.Key()] = &t
		news.Topics = append(news.Topics, t.Key())
	}
	for _, l := range ch.Links {
		d.countLink(d.links[l.Key], -1)
		d.countLink(&l, 1)
		d.links[l.Key] = &l
		news.Links = append(news.Links, l.Key)
	}
}

func (d *declared) countLink(l *Link, n int) {
	if l == nil {
		return
	}
	if d.ownedLinks[l.Owner] += n; d.ownedLinks[l.Owner] == 0 {
		delete(d.ownedLinks, l.Owner)
	}
	if l.Remote != "" {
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

// Link returns a link, or nil.
func (c *Catalog) Link(key Key) *Link {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.links[key]
}

// Topics returns all, in no order.
func (c *Catalog) Topics() []*Topic { return valuesOf(c, c.topics) }

// Links returns all, in no order.
func (c *Catalog) Links() []*Link { return valuesOf(c, c.links) }

func valuesOf[T any](c *Catalog, all map[Key]*T) []*T {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Collect(maps.Values(all))
}

// TopicNames returns those of a namespace, in no order.
func (c *Catalog) TopicNames(namespace codec.Namespace) []string {
	return namesIn(c, c.topics, namespace)
}

// LinkNames returns those of a namespace, in no order.
func (c *Catalog) LinkNames(namespace codec.Namespace) []string {
	return namesIn(c, c.links, namespace)
}

func namesIn[T any](c *Catalog, all map[Key]*T, namespace codec.Namespace) (names []string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for key := range all {
		if key.Namespace == namespace {
			names = append(names, key.Name)
		}
	}
	return names
}

// PutTopic makes or replaces a checked topic.
func PutTopic(t *Topic) Request {
	return func(c *Catalog) (*change, error) {
		if c.topics[t.Key()] == nil && len(c.topics) >= maxTopics {
			return nil, codec.Errorf(codec.CodeOutOfRange, "a broker may have %d topics", maxTopics)
		}
		return &change{Topics: []Topic{*t}}, nil
	}
}

// PutLink makes or replaces a checked link, whose owner has a session.
func PutLink(l *Link, owner Session) Request {
	return func(c *Catalog) (ch *change, err error) {
		switch {
		case c.links[l.Key] != nil:
		case len(c.links) >= maxLinks || l.Remote != "" && c.remoteLinks >= maxRemoteLinks:
			err = codec.Errorf(codec.CodeOutOfRange, "a broker may have %d links, of which %d lead to others", maxLinks, maxRemoteLinks)
		default:
			err = owner.CheckSubscriptions("links", int64(c.ownedLinks[l.Owner]+1), 0)
		}
		return &change{Links: []Link{*l}}, err
	}
}

// DeleteTopic deletes a topic.
func DeleteTopic(key Key) Request { return always(change{DeleteTopic: &key}) }

// RemoveLink removes a link.
func RemoveLink(key Key) Request { return always(change{RemoveLink: &key}) }
