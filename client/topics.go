package client

import (
	"cmp"
	"context"

	"github.com/gannetmq/gannet/codec"
)

type (
	// Topic is the settings of the subjects that match its name. Of several that match, the
	// one counts that is the first to have the narrower level: a word, then "*", then ">".
	Topic = codec.Topic
	// Overflow says what a full outbox does about a topic's messages.
	Overflow = codec.Overflow
	// Eviction says whose messages a full store evicts first.
	Eviction = codec.Eviction

	// Link has the messages of some subjects published again, on others or at another broker.
	Link = codec.Link
	// LinkTLS holds a link's certificates, as PEM text.
	LinkTLS = codec.LinkTLS
	// LinkInfo is the state of a link.
	LinkInfo = codec.LinkInfo
	// LinkState says whether messages cross a link.
	LinkState = codec.LinkState
)

// The values of Overflow, Eviction and LinkState.
const (
	OverflowDrop       = codec.OverflowDrop
	OverflowDisconnect = codec.OverflowDisconnect
	OverflowBlock      = codec.OverflowBlock

	EvictionLow    = codec.EvictionLow
	EvictionNormal = codec.EvictionNormal
	EvictionHigh   = codec.EvictionHigh

	LinkUp        = codec.LinkUp
	LinkDown      = codec.LinkDown
	LinkRefused   = codec.LinkRefused
	LinkForbidden = codec.LinkForbidden
)

// CreateTopic declares a topic in the namespace, or fails with ErrConflict if there is
// one of that name. Only an administrator may change topics.
func (c *Conn) CreateTopic(ctx context.Context, t Topic) error {
	_, err := c.ask(ctx, codec.Admin{Operation: codec.CreateTopic, Topic: t}, t.Check())
	return err
}

// SetTopic replaces all settings of a topic, or fails with ErrNotFound.
func (c *Conn) SetTopic(ctx context.Context, t Topic) error {
	_, err := c.ask(ctx, codec.Admin{Operation: codec.SetTopic, Topic: t}, t.Check())
	return err
}

// Topic returns the topic of this very name, or fails with ErrNotFound.
func (c *Conn) Topic(ctx context.Context, name string) (Topic, error) {
	item, err := c.askOne(ctx, codec.Admin{Operation: codec.DescribeTopic, Topic: Topic{Name: name}}, codec.CheckDeclarable(name))
	return *cmp.Or(item.Topic, &Topic{}), err
}

// Topics lists by name those under which the user may read or write, or for an administrator, all.
func (c *Conn) Topics(ctx context.Context) ([]Topic, error) {
	return list(ctx, c, codec.ListTopics, func(i codec.Item) *Topic { return i.Topic }, func(t *Topic) string { return t.Name })
}

// DeleteTopic deletes a topic, or fails with ErrNotFound. With purge it removes the topic's
// stored messages, and without, it fails with ErrInUse if any are owed. Subscriptions and
// links go on, and the subscribers' OnError is told with ErrTopicDeleted.
func (c *Conn) DeleteTopic(ctx context.Context, name string, purge bool) error {
	_, err := c.ask(ctx, codec.Admin{Operation: codec.DeleteTopic, Topic: Topic{Name: name}, Purge: purge}, codec.CheckDeclarable(name))
	return err
}

// AddLink makes a link, or fails with ErrConflict if there is one with the same ends. The
// user must be allowed to read From, and to write To. A link to another broker needs an
// administrator, and a login there that may write To. If that broker cannot be reached,
// the link is made all the same, and is down until it can.
func (c *Conn) AddLink(ctx context.Context, l Link) (LinkInfo, error) {
	return c.putLink(ctx, codec.AddLink, l)
}

// SetLink replaces the cost of the link that has the same ends, and the login and certificates
// that are given, or fails with ErrNotFound. It keeps its backlog, and belongs to this user from then on.
func (c *Conn) SetLink(ctx context.Context, l Link) (LinkInfo, error) {
	return c.putLink(ctx, codec.SetLink, l)
}

func (c *Conn) putLink(ctx context.Context, operation codec.Operation, l Link) (LinkInfo, error) {
	item, err := c.askOne(ctx, codec.Admin{Operation: operation, Link: l}, l.Check())
	return *cmp.Or(item.Link, &LinkInfo{}), err
}

// RemoveLink removes the link that has the same ends, with its backlog, or fails with
// ErrNotFound. Remote needs no login.
func (c *Conn) RemoveLink(ctx context.Context, l Link) error {
	_, err := c.ask(ctx, codec.Admin{Operation: codec.RemoveLink, Link: l}, l.Check())
	return err
}

// Links lists the user's links in the namespace by name, or for an administrator, all.
func (c *Conn) Links(ctx context.Context) ([]LinkInfo, error) {
	return list(ctx, c, codec.ListLinks, func(i codec.Item) *LinkInfo { return i.Link }, func(l *LinkInfo) string { return l.Name })
}
